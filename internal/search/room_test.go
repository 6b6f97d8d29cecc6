package search

import (
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
)

func TestRoomGrowsWhileTheMachineIsIdleAndShrinksAtStalls(t *testing.T) {
	r, later := &room{limit: 1, fewest: 1, most: 3, freed: make(chan struct{})}, time.Now()
	sample := func(busy float64, now time.Time) {
		for range 20 {
			for r.active < r.limit {
				r.enter(t.Context())
			}
			r.grow(busy, 2*spareMemory, now)
		}
	}
	if sample(0.1, later); r.limit != 3 {
		t.Errorf("an idle machine has %d clusters", r.limit)
	}
	r.leave(&history.History{End: 10 * time.Second, Stalls: []history.Stall{{Node: "n1", Start: time.Second, End: 2 * time.Second}}})
	if sample(0.1, time.Now()); r.limit != 2 {
		t.Errorf("after a stall it has %d", r.limit)
	}
	sample(0.95, time.Now())
	if r.grow(0.1, 2*spareMemory, later.Add(time.Minute)); r.limit != 2 {
		t.Errorf("a busy machine with one quiet moment has %d", r.limit)
	}
}

func TestRoomGrowsAtOnceByWhatWouldFit(t *testing.T) {
	for _, c := range []struct {
		busy       float64
		memory     uint64
		from, want int
	}{
		{0.02, 32 * spareMemory, 4, 12},
		{0, 32 * spareMemory, 1, 3},
		{0.35, 32 * spareMemory, 4, 8},
		{0.65, 32 * spareMemory, 4, 5},
		{0.02, 2 * spareMemory, 4, 6},
		{0.02, spareMemory / 2, 4, 4},
	} {
		r := &room{limit: c.from, active: c.from, fewest: 1, most: 32, freed: make(chan struct{})}
		for range mostSamples {
			r.grow(c.busy, c.memory, time.Now())
		}
		if r.limit != c.want {
			t.Errorf("%+v: it has %d", c, r.limit)
		}
	}
}
