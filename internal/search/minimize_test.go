package search

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nemesis/nemesis/nemesis"
)

var quickModel = nemesis.Model{Scale: 100 * time.Millisecond}

// shrinkWith shrinks a seeded schedule against a made-up bug, which gives the chance
// that one round of some faults fails. It returns the best, and the first schedule tried.
func shrinkWith(t *testing.T, budget int, chance func([]nemesis.Fault) float64) (best *candidate, first nemesis.Schedule) {
	t.Helper()
	r := nemesis.Recipe{
		Seed: 11, Nodes: []string{"n0", "n1", "n2", "n3", "n4"}, Kinds: nemesis.Asynchronous(), Model: quickModel, Interval: 140 * time.Millisecond, Length: 10 * time.Second,
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rng := rand.New(rand.NewPCG(1, 2))
	trials := func(_ context.Context, schedules []nemesis.Schedule, done func(int, *failure) bool) {
		for i, s := range schedules {
			if err := s.Validate(r.Nodes, r.Kinds, time.Duration(s.TimeLimit)); err != nil {
				t.Fatal(err)
			}
			if first.TimeLimit == 0 {
				first = s
			}
			if budget--; budget < 0 {
				cancel()
				return
			}
			var failed *failure
			for round := 0; round < max(s.Rounds, 1) && failed == nil; round++ {
				if rng.Float64() < chance(s.Faults) {
					failed = &failure{Faults: s.Unrolled(), At: nemesis.End(s.Faults) + time.Duration(round)*time.Duration(s.Period)}
				}
			}
			if done(i, failed) {
				return
			}
		}
	}
	return minimize(ctx, failure{Faults: nemesis.Generate(r), At: 8 * time.Second}, r.Model, trials, func(candidate) {}), first
}

func count(faults []nemesis.Fault, kind nemesis.Kind) (n float64) {
	for _, f := range faults {
		if f.Kind == kind {
			n++
		}
	}
	return n
}

func killAndPause(faults []nemesis.Fault) float64 {
	return min(1, count(faults, nemesis.Kill)*count(faults, nemesis.Pause))
}

func TestShrinkKeepsOnlyTheFaultsThatMatter(t *testing.T) {
	best, first := shrinkWith(t, 200, killAndPause)
	if len(best.Faults) != 2 || killAndPause(best.Faults) != 1 {
		t.Errorf("want a kill and a pause, got %+v", best.Faults)
	}
	if s := best.reliable(quickModel); s.Rounds > 1 || time.Duration(s.TimeLimit) > 2*time.Second {
		t.Errorf("faults that always fail got %d rounds in %s", s.Rounds, s.TimeLimit)
	}
	if end := nemesis.End(first.Faults); len(first.Faults) < 20 || end < 7*time.Second || end > 9*time.Second {
		t.Errorf("the first trial must be the original, cut after its violation at 8s: it has %d faults until %s", len(first.Faults), end)
	}
}

func TestShrinkFindsThatNoFaultIsNeeded(t *testing.T) {
	if best, _ := shrinkWith(t, 200, func([]nemesis.Fault) float64 { return 1 }); len(best.Faults) != 0 {
		t.Errorf("got %+v", best.Faults)
	}
}

func TestShrinkDoesNotSettleForALuckyFailure(t *testing.T) {
	lucky := true
	chance := func(faults []nemesis.Fault) float64 {
		if killAndPause(faults) == 0 && lucky {
			lucky = false
			return 1
		}
		return killAndPause(faults)
	}
	if best, _ := shrinkWith(t, 200, chance); lucky || len(best.Faults) != 2 || killAndPause(best.Faults) != 1 {
		t.Errorf("want a kill and a pause, got %+v", best.Faults)
	}
}

func TestShrinkRepeatsAFailureThatStaysRare(t *testing.T) {
	chance := func(faults []nemesis.Fault) float64 { return 1 - math.Pow(0.8, count(faults, nemesis.Kill)) }
	best, _ := shrinkWith(t, 200, chance)
	if s := best.reliable(quickModel); len(s.Faults) > few || chance(s.Unrolled()) < 0.9 {
		t.Errorf("got %d rounds of %+v", s.Rounds, s.Faults)
	}
}

func TestShrinkFindsAStrongerForm(t *testing.T) {
	chance := func(faults []nemesis.Fault) float64 {
		if slices.ContainsFunc(faults, func(f nemesis.Fault) bool { return f.Kind == nemesis.Pause && f.Aim == nemesis.All }) {
			return 1
		}
		return 0.15 * min(1, count(faults, nemesis.Pause))
	}
	if best, _ := shrinkWith(t, 200, chance); len(best.Faults) > few || chance(best.Faults) < 1 {
		t.Errorf("got %+v", best.Faults)
	}
}

func TestShrinkKeepsItsBestWhenItMustStop(t *testing.T) {
	if best, _ := shrinkWith(t, 4, killAndPause); best == nil || killAndPause(best.Faults) == 0 {
		t.Errorf("want a schedule that fails, got %+v", best)
	}
}

func TestShrinkClaimsNothingIfNothingFails(t *testing.T) {
	if best, _ := shrinkWith(t, 50, func([]nemesis.Fault) float64 { return 0 }); best != nil {
		t.Errorf("got %+v", best)
	}
}

func TestAFailureIsPutInTheRoundThatItCameIn(t *testing.T) {
	const s = time.Second
	at := func(starts ...time.Duration) (faults []nemesis.Fault) {
		for _, start := range starts {
			faults = append(faults, nemesis.Fault{Start: nemesis.Duration(start)})
		}
		return faults
	}
	// The rounds came early, and the last one not at all.
	pinned := at(s, 3*s, 4*s)
	pinned[2].OnceSettled = true
	if got := (failure{At: 5 * s, Moments: []time.Duration{2 * s}}).asPlanned(at(2*s, 12*s, 22*s), pinned); got.At != 14*s || got.Moments[0] != 3*s {
		t.Errorf("got %+v", got)
	}
}
