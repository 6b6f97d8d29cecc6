package nemesis

import (
	"cmp"
	"reflect"
	"slices"
	"time"
)

// compact orders faults by their starts, and closes the idle time before and
// between them down to what the cluster needs to settle.
func (s *shrinker) compact(faults []Fault) []Fault {
	faults = slices.SortedStableFunc(slices.Values(s.clip(faults)), func(a, b Fault) int { return cmp.Compare(a.Start, b.Start) })
	var busyUntil, saved time.Duration
	for i := range faults {
		f := &faults[i]
		saved += max(0, time.Duration(f.Start)-saved-busyUntil-s.model.Settle())
		f.Start -= Duration(saved).floor()
		busyUntil = max(busyUntil, f.End())
	}
	return faults
}

// sharp reports whether a fault takes a node out. The others only set the scene.
func (f Fault) sharp() bool { return f.Kind.Disrupts() || f.Kind.triggered() }

// clip cuts the faults that set the scene down to the time around the sharp ones.
func (s *shrinker) clip(faults []Fault) []Fault {
	sharp := slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return !f.sharp() })
	if len(sharp) == 0 {
		return faults
	}
	margin := ms(s.model.Settle())
	from := slices.MinFunc(sharp, func(a, b Fault) int { return cmp.Compare(a.Start, b.Start) }).Start - margin
	to := Duration(End(sharp)) + margin
	faults = slices.Clone(faults)
	for i, f := range faults {
		if start, end := max(f.Start, from), min(f.Start+f.Duration, to); !f.sharp() && start < end {
			faults[i].Start, faults[i].Duration = start, end-start
		}
	}
	return faults
}

// repeat does a schedule's last sharp fault again, until there are a few in all.
// What fails one time in two fails seven times in eight when it is done three times.
func (s *shrinker) repeat(faults []Fault) []Fault {
	again := faults[len(faults)-1]
	for _, f := range faults {
		if f.sharp() {
			again = f
		}
	}
	period := ms(again.End() - time.Duration(again.Start) + s.model.Settle())
	for len(faults) < few {
		for i, f := range faults {
			if again.sharp() && !f.sharp() {
				faults[i].Duration += period
			}
		}
		again.Start += period
		faults = append(faults, again)
	}
	return faults
}

func sameFaults(a, b []Fault) bool { return reflect.DeepEqual(a, b) }

// vary returns a neighbour of a schedule that may fail more often. It has no
// kind of fault and no faulty node that the schedule lacks, so it stays within
// whatever model that kept to.
func (s *shrinker) vary(original []Fault) []Fault {
	faults := slices.Clone(original)
	switch drop := s.rng.IntN(len(faults)); {
	case len(faults) < few && s.rng.IntN(4) == 0:
		return s.repeat(faults)
	case len(faults) > few || len(faults) > 1 && s.rng.IntN(3) == 0:
		// One fault that bites harder may do the work of two.
		faults = slices.Delete(faults, drop, drop+1)
	}
	// Faults that are repetitions of each other change together.
	chosen := faults[s.rng.IntN(len(faults))]
	changes := s.changes(chosen)
	change := changes[s.rng.IntN(len(changes))]
	var later Duration
	for i := range faults {
		f := &faults[i]
		if f.Kind == chosen.Kind && f.Duration == chosen.Duration {
			before := f.End()
			change(f)
			grown := Duration(f.End() - before)
			f.Start += later
			later += max(0, grown)
		}
	}
	return faults
}

// changes lists the ways to make a fault bite harder, or differently.
func (s *shrinker) changes(f Fault) []func(*Fault) {
	longest := ms(max(8*s.model.Scale, 2*s.model.Quiet))
	changes := []func(*Fault){func(f *Fault) { f.Duration = max(f.Duration, min(2*f.Duration, longest), ms(3*s.model.Scale)) }}
	add := func(applies bool, change func(*Fault)) {
		if applies {
			changes = append(changes, change)
		}
	}
	aimed := f.Aim != ""
	add(aimed && f.Aim != Leader, func(f *Fault) { f.Aim, f.LeaderFirst = Leader, false })
	add(aimed && f.Aim != All && !f.Kind.cuts(), func(f *Fault) { f.Aim, f.LeaderFirst = All, false })
	add((f.Aim == Minority || f.Aim == Majority) && !f.LeaderFirst, func(f *Fault) { f.LeaderFirst = true })
	add(f.Kind.cuts() || f.Kind == Pause, func(f *Fault) { f.ReadsOnly = !f.ReadsOnly })
	for _, shape := range []Shape{Isolate, Halves, OneWay, Deaf} {
		add(f.Kind.cuts() && f.Shape != shape && (aimed || len(f.Nodes) > 0), func(f *Fault) { f.Shape = shape })
	}
	add(f.Kind == Kill, func(f *Fault) { f.Duration = ms(max(s.model.Shortest, s.model.Scale/10)) })
	add(f.Type != "" && !f.sharp(), func(f *Fault) { f.Type = "" })
	add(f.Share > 0 && f.Share < 0.5, func(f *Fault) { f.Share = 0.5 })
	add(f.Share > 0, func(f *Fault) { f.Share = 0 })
	add(f.Skip > 0, func(f *Fault) { f.Skip = 0 })
	add(len(f.To) > 0, func(f *Fault) { f.To = nil })
	add(f.Delay > 0, func(f *Fault) { f.Delay = max(f.Delay, min(2*f.Delay, longest), ms(s.model.Scale)) })
	return changes
}
