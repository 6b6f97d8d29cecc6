package linearizability

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/verdict"
)

func (j *judge) result() verdict.Check {
	c := verdict.Check{Name: Name, Figures: []verdict.Figure{
		{Name: "operations judged", Value: float64(j.operations)},
		{Name: "keys", Value: float64(j.keys)},
	}}
	switch idle := cmp.Or(j.idle(), j.untested); {
	case j.first != nil:
		if err := j.explain(&c); err != nil {
			return verdict.Check{Name: Name, Verdict: verdict.Error, Summary: sentence(err.Error())}
		}
	case len(j.pending) > 0:
		c.Summary = j.undecided()
	case idle != "":
		c.Summary = sentence(idle)
	default:
		c.Verdict = verdict.Valid
		keys := ""
		if j.keys > 1 {
			keys = " on " + prose.Count(j.keys, "key")
		}
		c.Summary = fmt.Sprintf("One order that respects real time explains the %s%s.", prose.Count(j.operations, "operation"), keys)
	}
	if j.Model == Set && c.Verdict != verdict.Inconclusive {
		c.Figures = append(c.Figures, verdict.Figure{Name: "lost writes", Value: float64(j.lost)})
	}
	return c
}

// idle says why nothing in the history could have shown a violation.
func (j *judge) idle() string {
	answered := false
	for i := range j.h.Ops {
		if op := &j.h.Ops[i]; op.Outcome == history.OK {
			if k := kindOf(op.F); j.Custom != nil || k != write && k != extend && k != add {
				return ""
			}
			answered = true
		}
	}
	if answered {
		return "no read succeeded, so nothing tested the writes"
	}
	return "no operation succeeded, so nothing was tested"
}

func (j *judge) undecided() string {
	var names []string
	for _, a := range j.pending[:min(len(j.pending), 5)] {
		names = append(names, cmp.Or(a.base().subject, "the history"))
	}
	if more := len(j.pending) - len(names); more > 0 {
		names = append(names, prose.Count(more, "other key"))
	}
	why := fmt.Sprintf("the time budget of %v ran out", j.Time)
	if j.ctx.Err() != nil {
		why = "the check was stopped"
	} else if !slices.ContainsFunc(j.pending, func(a *attempt) bool { return a.limit != outOfMemory }) {
		why = fmt.Sprintf("the memory budget of %.4g MiB ran out", float64(j.Memory)/(1<<20))
	}
	text := why + " with no verdict on " + prose.List(names)
	if rest := j.keys - len(j.pending); rest > 0 {
		text += "; " + prose.Count(rest, "other key") + " passed"
	}
	return sentence(text)
}

// evidenceTime is the time for one step of making evidence. Finding the witness
// and confirming it each get one.
func (j *judge) evidenceTime() time.Duration {
	return min(max(time.Until(j.deadline)/2, 300*time.Millisecond), 3*time.Second)
}

func (j *judge) explain(c *verdict.Check) error {
	a := j.first
	if j.Porcupine && j.Custom == nil {
		// Porcupine says only where it got stuck. The fast procedures can say why.
		fast := a.shortcut()
		if fast.verdict == verdict.Inconclusive {
			fast = a.search(j.budget(j.evidenceTime()))
		}
		if fast.verdict == verdict.Valid {
			return a.base().contradiction("porcupine finds a violation, but the fast procedure finds none")
		}
		if fast.verdict == verdict.Violation {
			a.witness, j.lost = fast.witness, fast.lost
		}
	}
	w := a.witness(j.budget(j.evidenceTime()))
	confirmed, page := w.confirm(j.budget(j.evidenceTime()))
	if confirmed == verdict.Valid {
		return w.contradiction("the fast procedure found a violation, but porcupine accepts its witness")
	}
	c.Verdict, c.Anomaly, c.Summary = verdict.Violation, w.anomaly, w.summary
	if w.subject != "" {
		c.Summary = "on " + w.subject + ", " + c.Summary
	}
	c.Summary = sentence(c.Summary)
	c.Evidence = w.evidence(page)
	c.Figures = append(c.Figures, verdict.Figure{Name: "operations in the witness", Value: float64(len(w.ops))})
	if len(w.ops) > maxMarks {
		c.Notes = append(c.Notes, fmt.Sprintf("The witness has %s. The %s nearest to the failure are shown.", prose.Count(len(w.ops), "operation"), prose.Number(maxMarks)))
	}
	if confirmed != verdict.Violation && !a.porcupine {
		c.Notes = append(c.Notes, "Porcupine did not confirm the witness within its budget. The violation rests on the fast procedure alone.")
	}
	if j.broken > 1 {
		c.Notes = append(c.Notes, fmt.Sprintf("At least %d of the %s have a violation. This is the earliest found.", j.broken, prose.Count(j.keys, "key")))
	}
	if initial, ok := j.betterInitial(); ok {
		c.Notes = append(c.Notes, fmt.Sprintf("The history is valid if registers start at %s. If they do, pass --initial %[1]s.", brief(initial)))
	}
	return nil
}

// betterInitial looks for a first value under which another tool's history would pass.
func (j *judge) betterInitial() (history.Value, bool) {
	r, ok := j.first.object.(*register)
	if !ok || j.Model != Register || j.Initial != "" || j.h.Run != "" {
		return "", false
	}
	initial, ok := r.seenBeforeWritten()
	if !ok {
		return "", false
	}
	again := Options{Model: Register, Initial: initial, Time: j.evidenceTime(), Memory: j.Memory}
	return initial, Check(j.ctx, j.h, again).Verdict == verdict.Valid
}
