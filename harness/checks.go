package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/reports"
	"github.com/nemesis/nemesis/verdict"
)

// checkExits holds if no program ended by itself, other than as its target expects.
func checkExits(h *history.History) verdict.Check {
	check := verdict.Check{Name: "exits", Verdict: verdict.Valid, Summary: "No node exited by itself."}
	for i, o := range h.Observed(history.Exited) {
		exit, _ := history.Decode[history.Exit](o.Value)
		if exit.Expected {
			check.Summary = fmt.Sprintf("The only exits (%d) were ones that the target expects.", i+1)
			continue
		}
		check.Verdict, check.Anomaly, check.Notes = verdict.Violation, "node exited", []string{strings.TrimSpace(quoteLog(exit.Log))}
		check.Summary = fmt.Sprintf("%s exited by itself at %.3fs: %s ended with %s.", o.Node, o.Time.Seconds(), exit.Program, exit.Status)
		check.Evidence = &verdict.Evidence{Picture: verdict.Nodes, Subject: o.Node, At: o.Time, Marks: []verdict.Mark{{
			Lane: o.Node, Node: o.Node, Label: exit.Status, Start: o.Time, End: o.Time, Culprit: true, Note: "nobody asked it to", Line: o.Line,
		}}}
		break
	}
	return check
}

// checkRecovery holds if the cluster worked again in the calm phase. Progress
// is demanded nowhere else, and not of a machine that stalled.
func checkRecovery(h *history.History, o reports.Options) verdict.Check {
	check := verdict.Check{Name: "recovery"}
	calm, _ := h.Phase(history.Calm)
	final, recovered := h.Phase(history.Final)
	done, ended := h.Phase(history.Done)
	futile := futileCall(h, calm.Start)
	switch {
	case recovered && done.Reason != "":
		check.Summary = fmt.Sprintf("The cluster recovered, but at the deadline %s.", done.Reason)
	case recovered:
		check.Verdict = verdict.Valid
		check.Summary = fmt.Sprintf("Every node answered and the cluster made progress %.3fs into the calm phase.", (final.Start - calm.Start).Seconds())
	case !ended:
		check.Summary = "The run stopped before the cluster had its chance to recover."
	case !steady(h, calm.Start, done.Start, time.Duration(o.Recovery)):
		check.Summary = fmt.Sprintf("The machine stalled too much in the calm phase to tell why %s.", done.Reason)
	case futile != nil:
		check.Summary = fmt.Sprintf("No %s succeeded in the whole run, so there was nothing to recover. The last, on %s, ended with: %s.", futile.F, futile.Node, futile.Error)
	default:
		check.Verdict, check.Anomaly = verdict.Violation, "liveness"
		check.Summary = fmt.Sprintf("The cluster did not recover: %.1fs after every fault had healed, %s.", (done.Start - calm.Start).Seconds(), done.Reason)
		check.Evidence = &verdict.Evidence{Picture: verdict.Nodes, At: done.Start, Marks: calmMarks(h, o.Nodes, calm.Start, done.Start)}
	}
	return check
}

// futileCall returns the last call of the calm phase if none of its kind ever
// succeeded. That is as likely a wrong request as a broken system.
func futileCall(h *history.History, calm time.Duration) *history.Op {
	if len(h.Ops) == 0 {
		return nil
	}
	last := &h.Ops[len(h.Ops)-1]
	if last.Call < calm || slices.ContainsFunc(h.Ops, func(op history.Op) bool { return op.F == last.F && op.Outcome == history.OK }) {
		return nil
	}
	return last
}

// calmMarks shows for each node the best that it did in the calm phase.
func calmMarks(h *history.History, nodes []string, from, to time.Duration) []verdict.Mark {
	marks := make([]verdict.Mark, len(nodes))
	for i, node := range nodes {
		marks[i] = verdict.Mark{Lane: node, Node: node, Label: "never ready", Start: from, End: to, Culprit: true}
	}
	for _, op := range h.Ops {
		if i := slices.Index(nodes, op.Node); op.Call >= from && i >= 0 && marks[i].Culprit {
			marks[i].Label, marks[i].Line = fmt.Sprintf("%s: %s", op.F, cmp.Or(op.Error, "ok")), op.Line
			marks[i].Culprit = op.Outcome != history.OK
		}
	}
	return marks
}

// steady reports whether a span gave the cluster its due time to recover: nearly
// all of it free of stalls, and a third in one stretch. Stalls that are short but
// frequent can break every election, and are the mark of a starved machine.
func steady(h *history.History, from, to, due time.Duration) bool {
	var free, longest time.Duration
	stalls := append(slices.Clone(h.Stalls), history.Stall{Start: to, End: to})
	slices.SortFunc(stalls, func(a, b history.Stall) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range stalls {
		stretch := max(0, min(s.Start, to)-from)
		free, longest, from = free+stretch, max(longest, stretch), max(from, s.End)
	}
	return free >= due*9/10 && longest >= due/3
}

// enoughCalls is the least number of successful calls under load that makes a pass.
const enoughCalls = 10

// checkActivity holds if the run did enough for a pass to mean something.
func checkActivity(h *history.History, o reports.Options) verdict.Check {
	loadEnd := h.End
	if calm, ok := h.Phase(history.Calm); ok {
		loadEnd = calm.Start
	}
	firstFault := h.End
	for _, f := range h.Faults {
		if f.Confirmed {
			firstFault = min(firstFault, f.Start)
		}
	}
	succeeded, since := 0, 0
	for i := range h.Ops {
		if op := &h.Ops[i]; op.Outcome == history.OK && op.Call < loadEnd {
			succeeded++
			if op.Return > firstFault {
				since++
			}
		}
	}
	check, faults := verdict.Check{Name: "activity"}, countFaults(h)
	interrupted, stopped := h.Phase(history.Interrupted)
	_, done := h.Phase(history.Done)
	switch {
	case stopped:
		check.Summary = fmt.Sprintf("The run stopped early, at %.1fs: %s.", interrupted.Start.Seconds(), interrupted.Reason)
	case !done:
		check.Summary = "The history stops before the end of the run."
	case succeeded < enoughCalls:
		check.Summary = fmt.Sprintf("Only %d calls succeeded under load, and a pass needs %d.", succeeded, enoughCalls)
	case len(o.Faults) == 0:
		check.Verdict, check.Summary = verdict.Valid, fmt.Sprintf("%s calls succeeded under load, and no faults were asked for.", prose.Number(succeeded))
	case o.Scheduled == 0:
		check.Summary = "No fault fitted this run: it is too short, or the cluster is too small to spare a node."
	case faults.Confirmed == 0:
		check.Summary = fmt.Sprintf("None of the %s faults took effect.", prose.Number(o.Scheduled))
	case since == 0:
		check.Summary = "No call succeeded between the first fault and the calm phase."
	default:
		check.Verdict = verdict.Valid
		check.Summary = fmt.Sprintf("%s calls succeeded under load, and %s of %s faults took effect.", prose.Number(succeeded), prose.Number(faults.Confirmed), prose.Number(faults.Injected))
	}
	return check
}
