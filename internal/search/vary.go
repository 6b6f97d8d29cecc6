package search

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nemesis/nemesis/internal/event"
	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/nemesis"
)

// compact orders faults by their starts, and closes the idle time before and
// between them down to what the cluster needs to settle.
func compact(faults []nemesis.Fault, model nemesis.Model) []nemesis.Fault {
	faults = slices.SortedStableFunc(slices.Values(clip(faults, model)), func(a, b nemesis.Fault) int { return cmp.Compare(a.Start, b.Start) })
	// The first has none left to follow.
	if i := slices.IndexFunc(faults, func(f nemesis.Fault) bool { return !mild(f) }); i >= 0 {
		if faults[i].At.Follows = false; faults[i].At.Event == string(event.InForce) {
			faults[i].At = nemesis.Trigger{}
		}
	}
	var busyUntil, saved time.Duration
	for i := range faults {
		f := &faults[i]
		saved += max(0, time.Duration(f.Start)-saved-busyUntil-model.Settle())
		f.Start -= nemesis.Duration(saved.Truncate(time.Millisecond))
		busyUntil = max(busyUntil, f.End())
	}
	return faults
}

// clip cuts the faults that only change timing down to the time around those that take nodes out.
func clip(faults []nemesis.Fault, model nemesis.Model) []nemesis.Fault {
	outages := slices.DeleteFunc(slices.Clone(faults), func(f nemesis.Fault) bool { return !f.Kind.TakesOut() })
	if len(outages) == 0 {
		return faults
	}
	margin := ms(model.Settle())
	from := slices.MinFunc(outages, func(a, b nemesis.Fault) int { return cmp.Compare(a.Start, b.Start) }).Start - margin
	to := nemesis.Duration(nemesis.End(outages)) + margin
	faults = slices.Clone(faults)
	for i, f := range faults {
		if start, end := max(f.Start, from), min(f.Start+f.Duration, to); !f.Kind.TakesOut() && f.At.Event == "" && start < end {
			faults[i].Start, faults[i].Duration = start, end-start
		}
	}
	return faults
}

// varied returns a neighbour of a schedule that may fail more often. It has no kind of fault
// and no faulty node that the schedule lacks, so it stays within whatever model that kept to.
func varied(rng *rand.Rand, original []nemesis.Fault, model nemesis.Model) []nemesis.Fault {
	faults := slices.Clone(original)
	// Faults that are repetitions of each other change together.
	chosen := faults[rng.IntN(len(faults))]
	changes := chosen.Variations(model)
	change := changes[rng.IntN(len(changes))]
	var later nemesis.Duration
	for i := range faults {
		f := &faults[i]
		if f.Kind == chosen.Kind && f.Duration == chosen.Duration {
			before := f.End()
			change(f)
			grown := nemesis.Duration(f.End() - before)
			// A fault that follows another is timed by that one already.
			if !slices.ContainsFunc(faults, follows) {
				f.Start += later
				later += max(0, grown)
			}
		}
	}
	return faults
}

// nearest returns the faults that began in time to matter, the closest to the contradiction first.
func (f failure) nearest() []nemesis.Fault {
	faults := slices.DeleteFunc(slices.Clone(f.Faults), func(fault nemesis.Fault) bool { return time.Duration(fault.Start) > f.At })
	distance := func(fault nemesis.Fault) time.Duration {
		least := f.At
		for _, moment := range append(slices.Clone(f.Moments), f.At) {
			least = min(least, max(time.Duration(fault.Start)-moment, moment-fault.End(), 0))
		}
		return least
	}
	// Among faults that were all in force, those that take a node out are the likelier causes.
	staying := func(fault nemesis.Fault) int { return map[bool]int{false: 1}[fault.Kind.TakesOut()] }
	slices.SortStableFunc(faults, func(a, b nemesis.Fault) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(staying(a), staying(b)), cmp.Compare(b.Start, a.Start))
	})
	return faults
}

// follows reports whether a fault waits for the one before it.
func follows(f nemesis.Fault) bool { return f.At.Follows || f.At.Event == string(event.InForce) }

// mild reports whether a fault only changes timing, and harsh counts the others.
func mild(f nemesis.Fault) bool { return f.Kind.About().Trait.OnlyTiming() }

func harsh(faults []nemesis.Fault) int { return len(slices.DeleteFunc(slices.Clone(faults), mild)) }

// around returns so many of the nearest faults, and beside them those that changed the timing meanwhile.
func (f failure) around(n int) []nemesis.Fault {
	near := f.nearest()
	core := slices.DeleteFunc(slices.Clone(near), mild)
	if core = core[:min(n, len(core))]; len(core) == 0 {
		return near[:min(n, len(near))]
	}
	return append(slices.DeleteFunc(near, func(other nemesis.Fault) bool {
		return !mild(other) || !slices.ContainsFunc(core, func(c nemesis.Fault) bool {
			return time.Duration(c.Start) < other.End() && other.Start < c.Start+c.Duration
		})
	}), core...)
}

// stretches returns the last, the first and the middle half of many faults, by their starts.
func stretches(faults []nemesis.Fault) [][]nemesis.Fault {
	n := len(faults)
	if n <= 2*few {
		return nil
	}
	faults = slices.SortedStableFunc(slices.Values(faults), func(a, b nemesis.Fault) int { return cmp.Compare(a.Start, b.Start) })
	return [][]nemesis.Fault{faults[n/2:], faults[:n/2], faults[n/4:][:n/2]}
}

// roundsBefore returns the rounds of a schedule that had begun by a time, as they were planned and the latest first. A round begins
// with a fault that is OnceSettled. pinned has the same faults with the starts that they had.
func roundsBefore(at time.Duration, planned, pinned []nemesis.Fault) (rounds [][]nemesis.Fault) {
	if len(planned) != len(pinned) || !slices.ContainsFunc(planned, func(f nemesis.Fault) bool { return f.OnceSettled }) {
		return nil
	}
	for i, f := range planned {
		if i == 0 || f.OnceSettled {
			if pinned[i].OnceSettled || time.Duration(pinned[i].Start) > at {
				break
			}
			rounds = append(rounds, nil)
		}
		f.OnceSettled = false
		rounds[len(rounds)-1] = append(rounds[len(rounds)-1], f)
	}
	slices.Reverse(rounds)
	return rounds
}

// started returns a run's pinned faults, without those whose time or whose event never came.
func started(o run.Outcome) (faults []nemesis.Fault) {
	for _, f := range o.History.Faults {
		if f.ID >= 1 && f.ID <= len(o.Pinned) && (f.Event == "" || len(f.Nodes)+len(f.Links) > 0) {
			faults = append(faults, o.Pinned[f.ID-1])
		}
	}
	slices.SortStableFunc(faults, func(a, b nemesis.Fault) int { return cmp.Compare(a.Start, b.Start) })
	return faults
}

// ms rounds down to whole milliseconds, to keep schedules readable.
func ms(d time.Duration) nemesis.Duration { return nemesis.Duration(d.Truncate(time.Millisecond)) }
