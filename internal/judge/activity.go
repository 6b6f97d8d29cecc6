package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/internal/suggest"
	"github.com/nemesis/nemesis/verdict"
)

// enoughCalls is how many calls must succeed in a stretch of the load for a pass:
// four a second and at least 30, or a tenth of what a low rate allows, but never under 10.
func enoughCalls(length time.Duration, rate float64) int {
	enough := max(30, 4*length.Seconds())
	if rate > 0 {
		enough = min(enough, rate*length.Seconds()/10)
	}
	return max(10, int(enough))
}

// firstFault is when the first fault that took effect began, or the history's end.
func firstFault(h *history.History) time.Duration {
	first := h.End
	for _, f := range h.Faults {
		if f.Confirmed {
			first = min(first, f.Start)
		}
	}
	return first
}

// endOfLoad is when the calm phase began, or the history's end.
func endOfLoad(h *history.History) time.Duration {
	if calm, ok := h.Phase(history.Calm); ok {
		return calm.Start
	}
	return h.End
}

// checkActivity holds if the run did enough for a pass to mean something.
func checkActivity(h *history.History, o store.Choices) verdict.Check {
	load, _ := h.Phase(history.Load)
	from, to := firstFault(h), endOfLoad(h)
	succeeded, underFaults := 0, 0
	for i := range h.Ops {
		if op := &h.Ops[i]; op.Outcome == history.OK && op.Call < to {
			succeeded++
			if op.Return > from {
				underFaults++
			}
		}
	}
	check, faults := verdict.Check{Name: "activity"}, countFaults(h)
	interrupted, stopped := h.Phase(history.Interrupted)
	_, done := h.Phase(history.Done)
	switch enough := enoughCalls(to-load.Start, o.Rate); {
	case stopped:
		check.Summary = fmt.Sprintf("The run stopped early, at %.1fs: %s.", interrupted.Start.Seconds(), interrupted.Reason)
	case !done:
		check.Summary = "The history stops before the end of the run."
	case len(h.Observed(observed.Unsettled)) > 0:
		check.Summary = fmt.Sprintf("The cluster took so long to settle after a fault that the load ended early, with %s faults still to come.", h.Observed(observed.Unsettled)[0].Value)
	case succeeded < enough:
		check.Summary = fmt.Sprintf("Only %d calls succeeded under load, and a pass needs %d.", succeeded, enough)
	case len(o.Faults) == 0:
		check.Verdict, check.Summary = verdict.Valid, fmt.Sprintf("%s calls succeeded under load, and no faults were asked for.", prose.Number(succeeded))
	case o.Scheduled == 0:
		check.Summary = "No fault fitted this run: it is too short, or the cluster is too small to spare a node."
	case faults.Confirmed == 0:
		check.Summary = fmt.Sprintf("None of the %s faults took effect.", prose.Number(o.Scheduled))
	case underFaults < enoughCalls(to-from, o.Rate):
		check.Summary = fmt.Sprintf("Only %d calls succeeded between the first fault and the calm phase, and a pass needs %d.", underFaults, enoughCalls(to-from, o.Rate))
	default:
		check.Verdict = verdict.Valid
		check.Summary = fmt.Sprintf("%s calls succeeded under load, and %s of %s faults took effect.", prose.Number(succeeded), prose.Number(faults.Confirmed), prose.Number(faults.Injected))
	}
	return check
}

// checkCalls has a check for each kind of call that never succeeded. The other
// kinds could pass a run by themselves, as when only the request for a cas is wrong.
func checkCalls(h *history.History) (checks []verdict.Check) {
	calls, last, worked := map[string]int{}, map[string]*history.Op{}, map[string]bool{}
	for i := range h.Ops {
		op := &h.Ops[i]
		calls[op.F]++
		last[op.F], worked[op.F] = op, worked[op.F] || op.Outcome == history.OK && !op.Mismatch
	}
	for _, f := range slices.Sorted(maps.Keys(calls)) {
		if worked[f] {
			continue
		}
		ending := last[f].Error
		if last[f].Mismatch {
			ending = "a mismatch"
		}
		check := verdict.Check{Name: "calls", Summary: fmt.Sprintf("No %s succeeded in %s, so it was not tested. The last ended with: %s.", f, prose.Count(calls[f], "call"), ending)}
		if f == history.CAS {
			check.Notes = []string{`If the system has no compare-and-set, say so: "no-cas: true" in a target file, --set no-cas=true with --bin, or NoCAS in Go.`}
		}
		checks = append(checks, check)
	}
	return checks
}

// goalsOf lists the kinds of fault, the types of message and the probes that a run was asked to use.
func goalsOf(h *history.History, o store.Choices) (goals []store.Goal) {
	for _, kind := range o.Faults {
		tried := slices.DeleteFunc(slices.Clone(h.Faults), func(f history.Fault) bool { return f.Kind != string(kind) })
		goal := store.Goal{Name: "fault " + string(kind)}
		if slices.Contains(o.Drawn, kind) {
			goal.Optional = true
		} else if o.Scenario != "" {
			goal.Draws = 1
		}
		if len(tried) == 0 {
			goal.Missed = fmt.Sprintf("No %s fault fitted: the time is too short for the fault interval, or the cluster too small.", kind)
		} else if !slices.ContainsFunc(tried, func(f history.Fault) bool { return f.Confirmed }) {
			goal.Missed = strings.TrimSpace(fmt.Sprintf("No %s fault took effect. %s", kind, tried[len(tried)-1].Effect))
		}
		goals = append(goals, goal)
	}
	for _, kind := range o.Undrawn {
		goals = append(goals, store.Goal{Name: "fault " + string(kind), Missed: fmt.Sprintf("No run had a %s fault.", kind), Optional: true})
	}
	sent := map[string]uint64{}
	for _, counts := range h.Observed(observed.Messages) {
		types, _ := history.Decode[map[string]uint64](counts.Value)
		maps.Copy(sent, types)
	}
	for _, name := range o.MessageTypes {
		goal := store.Goal{Name: "message " + name}
		if sent[name] == 0 {
			hint := suggest.Choice(name, slices.Sorted(maps.Keys(sent)))
			goal.Missed = fmt.Sprintf("A fault waits for messages of the type %q, and no node sent one (%s).", name, hint)
		}
		goals = append(goals, goal)
	}
	for _, report := range h.Observed(observed.Probed) {
		probe, _ := history.Decode[observed.Probe](report.Value)
		goal := store.Goal{Name: "probe " + probe.Name}
		if probe.Failure != "" {
			goal.Missed = fmt.Sprintf("The %s probe never worked: %s.", probe.Name, probe.Failure)
		}
		goals = append(goals, goal)
	}
	return goals
}

// checkGoals returns a check if the run missed something that it was asked to test.
func checkGoals(goals []store.Goal) []verdict.Check {
	if missed := store.Missed(goals); missed != "" {
		return []verdict.Check{{Name: "coverage", Summary: missed}}
	}
	return nil
}

// checkAnswers returns an inconclusive check if any answer was unreadable, and else none.
func checkAnswers(h *history.History) []verdict.Check {
	var first string
	count := 0
	for i := range h.Ops {
		op := &h.Ops[i]
		if op.Unreadable {
			why := strings.TrimPrefix(op.Error, "unreadable answer: ")
			if count++; count == 1 {
				first = fmt.Sprintf("%s's to a %s at %.3fs: %s", op.Answerer(), op.F, op.Call.Seconds(), why)
			}
		}
	}
	if count == 0 {
		return nil
	}
	summary := fmt.Sprintf("The client could not read %d of the answers, so they were not judged. The first was %s.", count, first)
	return []verdict.Check{{Name: "answers", Verdict: verdict.Inconclusive, Summary: summary, Suspect: true}}
}
