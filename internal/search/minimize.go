package search

import (
	"context"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/nemesis"
)

// failure is a run that had the anomaly being shrunk for.
type failure struct {
	// Faults are its schedule, pinned. At is when the contradiction was
	// complete, and Moments are the times of its sides, on the schedule's clock.
	Faults  []nemesis.Fault
	At      time.Duration
	Moments []time.Duration
	// Length is the time limit of its load.
	Length time.Duration
	// Rounds are those that had begun by then, the latest first, if the schedule had any.
	Rounds [][]nemesis.Fault
}

// trials runs schedules, several at once and the first ones first. It calls done, one call at a time, with the
// place of each that ran to its end and with its failure, or nil. Once done returns true, it drops the rest.
type trials func(ctx context.Context, schedules []nemesis.Schedule, done func(i int, failed *failure) (enough bool))

// candidate is some faults, with how often they have failed. A schedule fixes the faults but not the
// interleaving, so a trial repeats them in rounds, which gives each many chances for the price of one cluster.
type candidate struct {
	Faults []nemesis.Fault
	// Failed and Tries count trials, and rounds counts the rounds of them all, each up to its failure.
	Failed, Tries, rounds int
	// longest is the most rounds that one of its trials had.
	longest int
	// last is the latest failure, on the clock of the round in which it came.
	last *failure
	// once, if set, says that the faults are tried as they are and for this long, and not in rounds.
	once time.Duration
}

// chance estimates, on the low side, the chance that one round fails.
func (c *candidate) chance() float64 { return float64(c.Failed) / float64(c.rounds+1) }

// few is the number of faults that a reader takes in at once.
const few = 3

// minimize looks for a few faults that fail as the given run did. It calls found with each new best,
// and returns the last, which is nil if nothing failed again. It ends when it is content, or when ctx does.
func minimize(ctx context.Context, original failure, model nemesis.Model, trials trials, found func(candidate)) *candidate {
	s := &shrinker{ctx: ctx, model: model, trials: trials, found: found, rng: rand.New(rand.NewPCG(1, 1)), waitsAlone: onlyWaits(original.Faults)}
	if s.reproduce(original); s.best == nil {
		return nil
	}
	s.remove()
	s.strengthen()
	return s.best
}

type shrinker struct {
	ctx    context.Context
	model  nemesis.Model
	trials trials
	found  func(candidate)
	rng    *rand.Rand
	best   *candidate
	// patience multiplies the length of a trial, for a failure that has proved to be rare.
	patience int
	// seen are the candidates so far, and waitsAlone says that the original's events came by themselves.
	seen       []*candidate
	waitsAlone bool
}

func (s *shrinker) live() bool { return s.ctx.Err() == nil }

// period is the time from one round of some faults to the next. The cluster settles in between.
func period(faults []nemesis.Fault, model nemesis.Model) time.Duration {
	if len(faults) == 0 {
		return max(time.Second, model.Settle())
	}
	return time.Duration(ms(nemesis.End(faults) - time.Duration(faults[0].Start) + max(model.Settle(), 400*time.Millisecond)))
}

// inRounds returns the schedule that has some faults so many times.
func inRounds(faults []nemesis.Fault, rounds int, model nemesis.Model) nemesis.Schedule {
	s, each := nemesis.Schedule{Faults: faults}, period(faults, model)
	s.TimeLimit = ms(max(nemesis.End(faults)+model.Settle(), each) + time.Duration(rounds-1)*each)
	if rounds > 1 && len(faults) > 0 {
		s.Rounds, s.Period = rounds, nemesis.Duration(each)
	}
	return s
}

// trialLength is how long the rounds of a trial may last, unless the failure has proved to be rare.
func trialLength(model nemesis.Model) time.Duration {
	return max(2500*time.Millisecond, 12*model.Scale)
}

// rounds is how many a trial has: enough for the best so far to fail most of the time, but no more than is quick.
func (s *shrinker) rounds(c *candidate) int {
	if c.once > 0 {
		return 1
	}
	each := period(c.Faults, s.model)
	wanted := 3
	if s.best != nil {
		wanted = int(math.Ceil(1.5 / s.best.chance()))
	}
	return max(1, min(wanted<<s.patience, int(trialLength(s.model)<<s.patience/each)))
}

// try runs a trial of each candidate, and stops early if enough says so of one that has just been tried.
func (s *shrinker) try(candidates []*candidate, enough func(c *candidate, failed bool) bool) {
	schedules, rounds := make([]nemesis.Schedule, len(candidates)), make([]int, len(candidates))
	for i, c := range candidates {
		rounds[i] = s.rounds(c)
		schedules[i] = inRounds(c.Faults, rounds[i], s.model)
		schedules[i].TimeLimit = max(schedules[i].TimeLimit, ms(c.once))
	}
	s.trials(s.ctx, schedules, func(i int, failed *failure) bool {
		c := candidates[i]
		if c.Tries, c.longest = c.Tries+1, max(c.longest, rounds[i]); failed == nil {
			c.rounds += rounds[i]
			return enough(c, false)
		}
		round := 0
		if each := period(c.Faults, s.model); len(c.Faults) > 0 {
			round = min(max(0, int((failed.At-time.Duration(c.Faults[0].Start))/each)), rounds[i]-1)
			earlier := time.Duration(round) * each
			failed = &failure{Faults: c.Faults, At: failed.At - earlier, Moments: slices.Clone(failed.Moments)}
			for m := range failed.Moments {
				failed.Moments[m] -= earlier
			}
			// What shows only after the load may have come from any round.
			if failed.At+earlier > time.Duration(schedules[i].TimeLimit) {
				round /= 2
			}
			// A later round may build on what all the faults of an earlier one did.
			if round > 0 {
				failed.At = max(failed.At, nemesis.End(c.Faults))
			}
		}
		c.Failed, c.rounds, c.last = c.Failed+1, c.rounds+round+1, failed
		return enough(c, true)
	})
}

func (s *shrinker) adopt(c *candidate) {
	s.best = c
	s.found(*c)
}

// candidates leaves out the sets that have had their trial at this patience, and those that only wait for each other.
func (s *shrinker) candidates(sets ...[]nemesis.Fault) (all []*candidate) {
	for _, faults := range sets {
		c := &candidate{Faults: compact(faults, s.model)}
		same := func(other *candidate) bool { return reflect.DeepEqual(other.Faults, c.Faults) }
		tried := func(other *candidate) bool { return same(other) && other.rounds >= s.rounds(c) }
		if !slices.ContainsFunc(all, same) && !slices.ContainsFunc(s.seen, tried) && (s.waitsAlone || !onlyWaits(faults)) {
			all = append(all, c)
		}
	}
	s.seen = append(s.seen, all...)
	return all
}

// onlyWaits reports whether faults wait for events that none of them would bring about.
func onlyWaits(faults []nemesis.Fault) bool {
	waits := func(f nemesis.Fault) bool { return f.At.Event != "" }
	return slices.ContainsFunc(faults, waits) && !slices.ContainsFunc(faults, func(f nemesis.Fault) bool { return !waits(f) && !mild(f) })
}

// adoptFirst adopts the first of some candidates that fails, and fails again, and reports whether there was one.
// One failure alone is only better than none: of many weak candidates some will be lucky, and no number of rounds makes those reliable.
func (s *shrinker) adoptFirst(candidates []*candidate) bool {
	for s.live() {
		var first *candidate
		s.try(candidates, func(c *candidate, failed bool) bool {
			if failed {
				first = c
			}
			return failed
		})
		if first == nil {
			break
		} else if s.best == nil {
			s.adopt(first)
		}
		if first.once > 0 || s.failsAgain(first) {
			if s.best != first {
				s.adopt(first)
			}
			return true
		}
		candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c.Tries > 0 })
	}
	return false
}

// failsAgain gives a candidate two more trials, which may be longer than its first.
func (s *shrinker) failsAgain(c *candidate) (again bool) {
	s.patience++
	defer func() { s.patience-- }()
	s.try([]*candidate{c, c}, func(_ *candidate, failed bool) bool {
		again = failed
		return failed
	})
	return again
}

// reproduce first replays the original, cut just after its violation. Beside that it tries the last
// rounds and the few faults nearest to the violation, from which most failures come, and which are quick to try.
func (s *shrinker) reproduce(original failure) {
	cut := slices.DeleteFunc(slices.Clone(original.Faults), func(f nemesis.Fault) bool { return time.Duration(f.Start) > original.At })
	for i, f := range cut {
		cut[i].Duration = min(f.Duration, max(ms(original.At+s.model.Scale)-f.Start, ms(s.model.Shortest)))
	}
	near := failure{Faults: cut, At: original.At, Moments: original.Moments}
	for round := 0; s.live() && s.best == nil; round++ {
		s.patience, s.seen = min(round, 2), nil
		last, earlier := original.Rounds[:min(len(original.Rounds), 2)], original.Rounds[min(len(original.Rounds), 2):]
		guesses := slices.Concat(last, [][]nemesis.Fault{near.around(2), near.around(4), near.around(1), near.around(8)}, stretches(cut), earlier[:min(len(earlier), 4)])
		s.adoptFirst(append([]*candidate{{Faults: cut, once: max(1, min(original.Length, original.At+s.model.Settle()))}}, s.candidates(guesses...)...))
	}
}

// remove drops faults while the rest still fail: all but the nearest, all that only change timing, all but a stretch of time, whole kinds, and then chunks.
func (s *shrinker) remove() {
	for s.live() && len(s.best.Faults) > 0 {
		all, near := s.best.Faults, s.best.last.nearest()
		smaller := [][]nemesis.Fault{s.best.last.around(1), s.best.last.around(2), s.best.last.around(4), slices.DeleteFunc(slices.Clone(near), mild)}
		smaller = append(smaller, stretches(near)...)
		for _, kind := range slices.Backward(run.KindsOf(near)) {
			smaller = append(smaller, slices.DeleteFunc(slices.Clone(near), func(f nemesis.Fault) bool { return f.Kind == kind }))
		}
		size := (len(near) + 5) / 6
		for end := len(near); end > 0; end -= size {
			smaller = append(smaller, slices.Delete(slices.Clone(near), max(0, end-size), end))
		}
		smaller = slices.DeleteFunc(smaller, func(faults []nemesis.Fault) bool { return len(faults) == 0 || len(faults) == len(all) })
		// Wrong clocks and delays seldom do harm by themselves.
		slices.SortStableFunc(smaller, func(a, b []nemesis.Fault) int { return min(1, harsh(b)) - min(1, harsh(a)) })
		if len(all) == 1 {
			smaller = append(smaller, nil)
		}
		// A trial that passes proves little, so a schedule that is still long gets a second and longer look.
		if !s.adoptFirst(s.candidates(smaller...)) {
			if len(all) <= few || s.patience >= 2 {
				break
			}
			s.patience++
		}
	}
}

// strengthen measures the best faults, and varies them for as long as a round seldom fails.
func (s *shrinker) strengthen() {
	const often, measures, attempts = 0.3, 3, 6
	measure := func(c *candidate) {
		s.try(slices.Repeat([]*candidate{c}, max(0, measures-c.Tries)), func(*candidate, bool) bool { return false })
	}
	s.best.once = 0
	measure(s.best)
	for range attempts {
		if !s.live() || s.best.chance() >= often || len(s.best.Faults) == 0 {
			break
		}
		var neighbours [][]nemesis.Fault
		for range 4 {
			neighbours = append(neighbours, varied(s.rng, s.best.Faults, s.model))
		}
		var promising *candidate
		s.try(s.candidates(neighbours...), func(c *candidate, _ bool) bool {
			if c.chance() > s.best.chance() {
				promising = c
			}
			return promising != nil
		})
		if promising == nil {
			continue
		}
		if measure(promising); promising.Failed > 1 && promising.chance()/period(promising.Faults, s.model).Seconds() > s.best.chance()/period(s.best.Faults, s.model).Seconds() {
			s.adopt(promising)
		}
	}
}

// reliable returns the candidate in enough rounds that nearly every replay fails, within a time that one can wait for.
func (c *candidate) reliable(model nemesis.Model) nemesis.Schedule {
	// An estimate from a few trials may well be twice too high.
	rounds := int(math.Ceil(math.Log(0.02) / math.Log(1-c.chance()/2)))
	if c.Failed == c.rounds && c.Failed > 2 {
		rounds = 1
	} else if c.Failed == c.Tries && c.Failed > 2 {
		rounds = min(rounds, 4*c.longest)
	}
	return inRounds(c.Faults, min(rounds, mostRounds(c.Faults, model)), model)
}

func mostRounds(faults []nemesis.Fault, model nemesis.Model) int {
	return max(1, int(max(45*time.Second, 60*model.Scale)/period(faults, model)))
}
