package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/consensus"
	"github.com/nemesis/nemesis/internal/crashlog"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/verdict"
)

// checkRecovery holds if the cluster worked again in the calm phase, and served
// the final calls. Progress is demanded nowhere else, and not of a machine that stalled.
func checkRecovery(h *history.History, o store.Choices) verdict.Check {
	check := verdict.Check{Name: "recovery"}
	calm, _ := h.Phase(history.Calm)
	done, ended := h.Phase(history.Done)
	// The phase that follows the calm one says what was still missing at the deadline.
	deadline, waited := h.Phase(history.Final)
	if !waited {
		deadline = done
	}
	switch {
	case !waited && !ended:
		check.Summary = "The run stopped before the cluster had its chance to recover."
		return check
	case deadline.Reason != "":
		check = calmPhase{h, o, calm.Start, deadline.Start}.explain(deadline.Reason)
	case done.Reason != "":
		check.Suspect, check.Summary = true, fmt.Sprintf("The cluster recovered, but %s.%s", done.Reason, lastFailure(h, deadline.Start))
	default:
		check.Verdict = verdict.Valid
		check.Summary = fmt.Sprintf("Every node answered and the cluster made progress %.3fs into the calm phase.", (deadline.Start - calm.Start).Seconds())
	}
	for _, crash := range h.Observed(observed.Crashed) {
		lines, _ := history.Decode[[]string](crash.Value)
		check.Notes = append(check.Notes, crash.Node+" logged:"+crashlog.Indent(lines))
	}
	return check
}

// lastFailure is a sentence on the last call since a time that the node did not answer, if there is one.
func lastFailure(h *history.History, since time.Duration) string {
	for _, op := range slices.Backward(h.Ops) {
		if op.Call >= since && op.Outcome != history.OK {
			return fmt.Sprintf(" The last to fail was a %s on %s: %s.", op.F, op.Node, op.Error)
		}
	}
	return ""
}

// calmPhase is the time in which a cluster failed to recover.
type calmPhase struct {
	h        *history.History
	o        store.Choices
	from, to time.Duration
}

// explain blames the cluster, unless something else may be the cause.
func (c calmPhase) explain(missing string) verdict.Check {
	check := verdict.Check{Name: "recovery", Suspect: true}
	calls := slices.DeleteFunc(slices.Clone(c.h.Ops), func(op history.Op) bool { return op.Call < c.from || op.Call >= c.to })
	var last history.Op
	if len(calls) > 0 {
		last = calls[len(calls)-1]
	}
	succeeded := func(op history.Op) bool { return op.F == last.F && op.Outcome == history.OK }
	mute, abandoned := c.mute(last.F), c.backlog()
	switch {
	case !observed.Steady(c.h, c.from, c.to, time.Duration(c.o.Recovery)):
		check.Suspect, check.Summary = false, fmt.Sprintf("The machine stalled too much in the calm phase to tell why %s.", missing)
	case len(calls) > 0 && !slices.ContainsFunc(c.h.Ops, succeeded):
		// That is as likely a wrong request as a broken system.
		check.Summary = fmt.Sprintf("No %s succeeded in the whole run, so there was nothing to recover. The last, on %s, ended with: %s.", last.F, last.Node, last.Error)
	case len(mute) > 0 && slices.ContainsFunc(calls, succeeded):
		check.Summary = fmt.Sprintf("At the deadline %s, but %s never answered a %s even before the faults, with a success or a definite refusal. "+
			`If its error proves that nothing happened, mark it so: under "not-applied" in a target file, or with error code 11.`, missing, prose.List(mute), last.F)
	case abandoned > 0:
		check.Summary = fmt.Sprintf("At the deadline %s, but the nodes may still have been working through %s that clients had given up on. Lower --rate or --concurrency.",
			missing, prose.Count(abandoned, "call"))
	default:
		check.Verdict, check.Anomaly, check.Suspect = verdict.Violation, verdict.Liveness, false
		check.Summary = fmt.Sprintf("The cluster did not recover: %.1fs after every fault had healed, %s.", (c.to - c.from).Seconds(), missing)
		check.Evidence = &verdict.Evidence{Picture: verdict.Nodes, At: c.to, Marks: c.marks(calls)}
		if len(mute) > 0 {
			check.Notes = []string{fmt.Sprintf("%s never answered a %s even before the faults.", prose.List(mute), last.F)}
		}
	}
	return check
}

// mute returns the nodes that gave no answer to a kind of call while the cluster
// was healthy: from its first success to the first fault, or if they got no call
// then, at any time. In such a system a node that does not answer need not be broken.
func (c calmPhase) mute(f string) []string {
	healthy, faulty := c.h.End, min(c.from, firstFault(c.h))
	for _, op := range c.h.Ops {
		if op.Outcome == history.OK && op.F == f {
			healthy = min(healthy, op.Return)
		}
	}
	return slices.DeleteFunc(slices.Clone(c.o.Served()), func(node string) bool {
		calls := slices.DeleteFunc(slices.Clone(c.h.Ops), func(op history.Op) bool { return op.Node != node || op.F != f || op.Call >= c.from })
		if early := slices.DeleteFunc(slices.Clone(calls), func(op history.Op) bool { return op.Return < healthy || op.Return > faulty }); len(early) > 0 {
			calls = early
		}
		return len(calls) == 0 || slices.ContainsFunc(calls, func(op history.Op) bool { return op.Outcome != history.Unknown })
	})
}

// backlog returns how many abandoned calls may still have been queued halfway
// through the calm phase, had the nodes served them at half their best speed.
func (c calmPhase) backlog() int {
	service, perSecond := c.h.End, map[time.Duration]time.Duration{}
	for _, op := range c.h.Ops {
		if second := op.Return.Truncate(time.Second); op.Outcome == history.OK {
			perSecond[second]++
			service = min(service, op.Return-op.Call, time.Second/perSecond[second])
		}
	}
	cost := max(2*service, 1)
	var drained time.Duration
	for _, op := range c.h.Ops {
		if op.Outcome == history.Unknown && op.Call < c.from && op.Return-op.Call > cost {
			drained = max(drained, op.Call) + cost
		}
	}
	return int(max(0, drained-(c.from+c.to)/2) / cost)
}

// marks shows for each node the best that it did in the calm phase.
func (c calmPhase) marks(calls []history.Op) []verdict.Mark {
	nodes := c.o.Served()
	marks := make([]verdict.Mark, len(nodes))
	for i, node := range nodes {
		marks[i] = verdict.Mark{Lane: node, Node: node, Label: "never ready", Start: c.from, End: c.to, Culprit: true}
	}
	for _, op := range calls {
		// The last call of all was cut short by the deadline, and says less than the one before.
		if i := slices.Index(nodes, op.Node); i >= 0 && marks[i].Culprit && (marks[i].Line == 0 || !op.TimedOut) {
			marks[i].Label, marks[i].Line = fmt.Sprintf("%s: %s", op.F, cmp.Or(op.Error, "ok")), op.Line
			marks[i].Culprit = op.Outcome != history.OK
		}
	}
	for _, f := range c.h.Faults {
		for _, node := range f.Nodes {
			if i := slices.Index(nodes, node); i >= 0 && f.Trait == history.Damaged && f.Confirmed {
				marks[i].Culprit, marks[i].Note = false, "damaged, so it need not recover"
			}
		}
	}
	return marks
}

// checkConverged reports nodes that a probe found different for good, unless the machine kept them from catching up.
func checkConverged(h *history.History, o store.Choices) []verdict.Check {
	checks := consensus.Converged(h)
	calm, _ := h.Phase(history.Calm)
	for i, c := range checks {
		if !observed.Steady(h, calm.Start, c.Evidence.At, time.Duration(o.Recovery)) {
			checks[i] = verdict.Check{Name: c.Name, Suspect: true, Summary: "The machine stalled too much to tell whether the nodes would have caught up. " + c.Summary}
		}
	}
	return checks
}
