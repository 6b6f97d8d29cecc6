package reports

import (
	"cmp"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/verdict"
)

// witness is the text about one violation. Its table has every mark.
type witness struct {
	verdict.Check
	Index    int
	Leading  bool
	Headline string
	Untimed  bool
	// InForce are the faults at the moment of the violation, and Earlier the last that ended before it.
	InForce, Earlier []suspect
	// More is how many faults in force are left out.
	More int
	// LastWords are the last output of a node whose exit is the violation.
	LastWords []string
	// Porcupine says that the page holds porcupine's view. One too large for that is in PorcupineFile.
	Porcupine     bool
	PorcupineFile string
}

// suspect is a fault near a violation.
type suspect struct {
	history.Fault
	Family, When string
}

func newWitness(c verdict.Check, h *history.History) witness {
	const most = 4
	e := *c.Evidence
	w := witness{Check: c, Headline: anomaly(c), Untimed: h.Untimed, LastWords: lastWords(e, h)}
	for _, f := range suspects(e, h, 0) {
		s := suspect{Fault: f, Family: family(f)}
		switch {
		case f.End < e.At && len(w.InForce)+len(w.Earlier) < most && f.Confirmed:
			s.When = "lasted " + length(f.End-f.Start) + ", ended " + length(e.At-f.End) + " before"
			w.Earlier = append(w.Earlier, s)
		case f.End >= e.At && len(w.InForce) < most:
			s.When = "began " + length(e.At-f.Start) + " before"
			w.InForce = append(w.InForce, s)
		case f.End >= e.At:
			w.More++
		}
	}
	return w
}

// suspects returns the faults between a time and the violation: first those
// still in force, with those on a culprit's node ahead, and then the latest to end.
func suspects(e verdict.Evidence, h *history.History, since time.Duration) []history.Fault {
	blamed := map[string]bool{}
	for _, m := range e.Marks {
		if m.Culprit {
			blamed[cmp.Or(m.Node, m.Lane)] = true
		}
	}
	weight := func(f history.Fault) int {
		switch {
		case !f.Confirmed:
			return 0
		case slices.ContainsFunc(victims(f), func(node string) bool { return blamed[node] }):
			return 2
		}
		return 1
	}
	var found []history.Fault
	for _, f := range h.Faults {
		if f.Overlaps(since, e.At) {
			found = append(found, f)
		}
	}
	slices.SortStableFunc(found, func(a, b history.Fault) int {
		if order := cmp.Compare(min(b.End, e.At), min(a.End, e.At)); order != 0 {
			return order
		}
		return weight(b) - weight(a)
	})
	return found
}

func lastWords(e verdict.Evidence, h *history.History) []string {
	if e.Picture != verdict.Nodes {
		return nil
	}
	for _, o := range h.Observed(history.Exited) {
		blamed := func(m verdict.Mark) bool { return m.Culprit && cmp.Or(m.Node, m.Lane) == o.Node && m.Start == o.Time }
		if exit, err := history.Decode[history.Exit](o.Value); err == nil && slices.ContainsFunc(e.Marks, blamed) {
			return exit.Log[max(0, len(exit.Log)-40):]
		}
	}
	return nil
}

// drawing is what the script needs to draw a witness.
type drawing struct {
	Picture verdict.Picture `json:"picture"`
	At      time.Duration   `json:"at"`
	Marks   []verdict.Mark  `json:"marks"`
	// Omitted is how many marks only the table has.
	Omitted   int            `json:"omitted"`
	Faults    []drawingFault `json:"faults"`
	Porcupine string         `json:"porcupine,omitempty"`
}

type drawingFault struct {
	Summary string        `json:"summary"`
	Family  string        `json:"family"`
	Start   time.Duration `json:"start"`
	End     time.Duration `json:"end"`
}

func draw(e verdict.Evidence, h *history.History) drawing {
	const mostMarks, mostFaults = 24, 4
	d := drawing{Picture: e.Picture, At: e.At, Marks: chief(e.Marks, mostMarks), Faults: []drawingFault{}}
	d.Omitted = len(e.Marks) - len(d.Marks)
	since := e.At
	for i := range d.Marks {
		m := &d.Marks[i]
		m.Lane, m.Node, m.Label, m.Note = clip(m.Lane, 60), clip(m.Node, 60), clip(m.Label, 200), clip(m.Note, 300)
		since = min(since, m.Start)
	}
	for _, f := range suspects(e, h, since) {
		if f.Confirmed && len(d.Faults) < mostFaults {
			d.Faults = append(d.Faults, drawingFault{clip(f.Summary, 200), family(f), f.Start, f.End})
		}
	}
	slices.SortStableFunc(d.Faults, func(a, b drawingFault) int { return cmp.Compare(a.Start, b.Start) })
	return d
}

// chief picks at most limit marks, in the order of time. Culprits come before
// others, and of too many culprits both ends stay: the last is often the read that shows the rest lost.
func chief(marks []verdict.Mark, limit int) []verdict.Mark {
	picked := []verdict.Mark{}
	for _, m := range marks {
		if m.Culprit {
			picked = append(picked, m)
		}
	}
	byStart := func(a, b verdict.Mark) int { return cmp.Compare(a.Start, b.Start) }
	if len(picked) > limit {
		slices.SortStableFunc(picked, byStart)
		picked = slices.Delete(picked, limit/2, len(picked)-(limit-limit/2))
	}
	for _, m := range marks {
		if !m.Culprit && len(picked) < limit {
			picked = append(picked, m)
		}
	}
	slices.SortStableFunc(picked, byStart)
	return picked
}
