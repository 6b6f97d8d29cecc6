package nemesis

import (
	"cmp"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
)

// Generate returns the recipe's faults, in the order of their starts. It is a pure function.
//
// Chance alone leaves whole kinds out of a short run. So the schedule is drawn
// again while it lacks one, and unless the pace is fixed it then gets a fault that
// is sure to take effect for every kind that has none.
func Generate(r Recipe) []Fault {
	r.Kinds = only(r.Kinds, func(k Kind) bool { return r.Model.Fits(k, len(r.Nodes)) })
	var faults []Fault
	switch {
	case r.Pattern.settles():
		return drawEvery(only(r.Kinds, Kind.Disrupts), func(i uint64) []Fault { return r.generator(i).patterned() })
	case r.Pattern != "":
		return r.generator(0).patterned()
	case r.FixedPace:
		faults = drawEvery(r.Kinds, r.draw)
	case r.Limited || r.Model.Quiet > 0:
		// There is no room for more faults, but the last trigger can wait for any message.
		faults = drawEvery(r.Kinds, r.draw)
		for i, f := range slices.Backward(faults) {
			if f.Kind.triggered() {
				faults[i].TypeIndex, faults[i].Skip = 0, 0
				if f.Aim != "" {
					faults[i].Aim = Leader
				}
				break
			}
		}
	default:
		faults = r.cover()
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.Start, b.Start) })
	return faults
}

// drawEvery returns the first of some draws that lacks the fewest of the kinds.
func drawEvery(kinds []Kind, draw func(number uint64) []Fault) (best []Fault) {
	const draws = 32
	fewest := len(kinds) + 1
	for i := 0; i < draws && fewest > 0; i++ {
		faults := draw(uint64(i))
		absent := slices.DeleteFunc(slices.Clone(kinds), func(k Kind) bool {
			return slices.ContainsFunc(faults, func(f Fault) bool { return f.Kind == k })
		})
		if len(absent) < fewest {
			best, fewest = faults, len(absent)
		}
	}
	return best
}

// cover adds the sure faults. Those that take nodes out come last, one after
// another, in time that is taken from the drawn part. That may cost the drawn
// part a kind that it had, so it is drawn again until nothing more is missing.
func (r Recipe) cover() []Fault {
	g := r.generator(1 << 20)
	var sure []Fault
	for {
		drawn := r
		g.faults = nil
		drawn.Length = g.placeSure(sure)
		faults, before := drawn.draw(0), len(sure)
		for _, kind := range r.Kinds {
			covered := func(f Fault) bool { return f.Kind == kind }
			if !slices.ContainsFunc(sure, covered) && !slices.ContainsFunc(faults, func(f Fault) bool { return covered(f) && r.isSure(f, faults) }) {
				sure = append(sure, g.sure(kind))
			}
		}
		if len(sure) == before {
			return append(faults, g.faults...)
		}
	}
}

// isSure reports whether a fault of a schedule will take effect on any working system.
func (r Recipe) isSure(f Fault, schedule []Fault) bool {
	meetsDeadNodes := slices.ContainsFunc(schedule, func(other Fault) bool {
		stops := other.Kind.is(history.Down, history.Paused) || other.Kind.triggered()
		return stops && other.Start < f.Start && time.Duration(f.Start) < other.End()+r.Model.Scale/2
	})
	switch {
	case f.Kind.triggered() || !f.Kind.TakesOut() && !f.Kind.is(history.Disturbed):
		return false
	case f.Kind.is(history.Down):
		return f.Aim == All && cmp.Or(f.Takes, control.TakesAll) == control.TakesAll // every node must show that it keeps its data
	case f.Kind.Disrupts():
		return !meetsDeadNodes
	}
	return !meetsDeadNodes && f.Aim == All && f.TypeIndex == 0 && f.To == nil && (f.Share == 0 || f.Share >= 0.1)
}

// sure returns a short fault of a kind that acts on whatever there is.
func (g *generator) sure(kind Kind) Fault {
	f, scale := g.draw(kind), g.Model.Scale
	f.Aim, f.LeaderFirst, f.TypeIndex, f.To, f.Skip, f.Duration = All, false, 0, nil, 0, ms(2*scale)
	switch {
	case kind.triggered():
		f.Duration, f.Delay = ms(scale), ms(max(g.Model.Shortest, scale/2))
	case kind.is(history.Down):
		f.Duration = ms(max(g.Model.Shortest, scale/10))
	case !kind.is(history.Disturbed):
		f.Aim, f.Duration = Leader, ms(max(g.Model.Shortest, scale*3/2))
	case kind.About().action == control.Drop:
		f.Share = 0.2
	}
	if s, ok := kind.About().family.(surer); ok {
		s.sure(g, &f)
	}
	return f
}

// placeSure puts sure faults in the schedule, and returns the time that is left before those at its end.
func (g *generator) placeSure(sure []Fault) time.Duration {
	var last []Fault
	var needed time.Duration
	for _, f := range sure {
		if f.Kind.TakesOut() || f.Kind.is(history.Failing, history.Damaged) {
			last, needed = append(last, f), needed+f.End()+g.Model.Scale
		} else {
			// A fresh cluster has traffic to disturb, and a leader to run a command.
			g.add(g.warmUp()/2+time.Duration(f.Start), f)
		}
	}
	// The kill of all nodes comes last, since a cluster may take long to work again after it.
	// A power loss comes before whatever else stops them all, while they still have writes to lose.
	rank := func(f Fault) int {
		if f.Kind == Kill {
			return 3
		}
		return slices.Index([]history.Trait{history.Paused, history.Down, history.Failing}, f.Kind.About().Trait)
	}
	slices.SortStableFunc(last, func(a, b Fault) int { return rank(a) - rank(b) })
	// In a short run they overlap, so as to take no more than half of it.
	squeeze := min(1, float64(g.Length/2)/float64(max(needed, 1)))
	at := g.Length
	for _, f := range slices.Backward(last) {
		slot := time.Duration(squeeze * float64(f.End()+g.Model.Scale))
		f.Duration = max(min(f.Duration, ms(slot*2/3)), Duration(g.Model.Shortest))
		at = max(min(at-slot, g.Length-g.margin()-time.Duration(f.Duration)), at/2)
		g.add(at, f)
	}
	return at
}
