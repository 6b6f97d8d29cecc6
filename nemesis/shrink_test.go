package nemesis

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// shrinkWith shrinks a seeded schedule against a made-up bug, which gives the
// chance that a schedule fails. The shrinker gets so many trials.
func shrinkWith(t *testing.T, trials int, chance func([]Fault) float64) *Candidate {
	t.Helper()
	r := recipe(11, Asynchronous()...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rng := rand.New(rand.NewPCG(1, 2))
	trial := func(_ context.Context, faults []Fault) *Failure {
		if err := (&Schedule{Faults: faults}).Validate(r.Nodes, r.Kinds, time.Minute); err != nil {
			t.Fatal(err)
		}
		if trials--; trials == 0 {
			cancel()
		}
		if rng.Float64() >= chance(faults) {
			return nil
		}
		return &Failure{Faults: faults, At: End(faults)}
	}
	return Shrink(ctx, Failure{Faults: Generate(r), At: r.Length}, r.Model, trial, func(Candidate) {})
}

func count(faults []Fault, kind Kind) (n float64) {
	for _, f := range faults {
		if f.Kind == kind {
			n++
		}
	}
	return n
}

func TestShrinkKeepsOnlyTheFaultsThatMatter(t *testing.T) {
	best := shrinkWith(t, 200, func(faults []Fault) float64 { return min(1, count(faults, Kill)*count(faults, Pause)) })
	if len(best.Faults) != 2 || count(best.Faults, Kill) != 1 || count(best.Faults, Pause) != 1 {
		t.Errorf("want a kill and a pause, got %+v", best.Faults)
	}
	if end := End(best.Faults); end > 2*time.Second {
		t.Errorf("the idle time was not closed: it ends at %s", end)
	}
}

func TestShrinkFindsThatNoFaultIsNeeded(t *testing.T) {
	if best := shrinkWith(t, 200, func([]Fault) float64 { return 1 }); len(best.Faults) != 0 {
		t.Errorf("got %+v", best.Faults)
	}
}

func TestShrinkMakesAFlakyFailureReliable(t *testing.T) {
	chance := func(faults []Fault) float64 {
		if slices.ContainsFunc(faults, func(f Fault) bool { return f.Kind == Pause && f.Aim == All }) {
			return 1
		}
		return 0.4 * min(1, count(faults, Pause))
	}
	if best := shrinkWith(t, 200, chance); len(best.Faults) > few || chance(best.Faults) < 1 {
		t.Errorf("got %+v", best.Faults)
	}
}

func TestShrinkKeepsItsBestWhenItMustStop(t *testing.T) {
	best := shrinkWith(t, 12, func(faults []Fault) float64 { return min(1, count(faults, Kill)*count(faults, Pause)) })
	if best == nil || count(best.Faults, Kill)*count(best.Faults, Pause) == 0 {
		t.Errorf("want a schedule that fails, got %+v", best)
	}
}

func TestShrinkClaimsNothingIfNothingFails(t *testing.T) {
	if best := shrinkWith(t, 50, func([]Fault) float64 { return 0 }); best != nil {
		t.Errorf("got %+v", best)
	}
}
