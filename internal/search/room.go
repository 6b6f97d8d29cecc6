package search

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/nemesis/nemesis/history"
)

// The machine has room for another cluster while its processors are less busy than roomy, and it has spareMemory.
// A run whose nodes were stalled for more than the share tooStalled of their time shows that it had none.
const (
	roomy, full = 0.72, 0.9
	spareMemory = 2 << 30
	tooStalled  = 0.02
	// calmAfterStalls is how long the number of clusters then stays down.
	calmAfterStalls = 5 * time.Second
	mostSamples     = 6
)

// room decides how many clusters run at once. It starts with one, adds more
// whenever the machine has been idle enough, and takes one away at stalls.
type room struct {
	mu            sync.Mutex
	limit, active int
	// launching counts the clusters that are starting, whose load is yet to come.
	launching int
	// hushed counts the runs that need a quiet machine. No other starts meanwhile.
	hushed int
	// fewest and most bound the limit. It does not grow before steady.
	fewest, most int
	steady       time.Time
	// samples say how busy the processors were of late, while every turn was taken.
	samples []float64
	freed   chan struct{}
}

// newRoom returns room for so many jobs, or with 0 for as many as fit. It watches the machine until ctx ends.
func newRoom(ctx context.Context, jobs int) *room {
	r := &room{limit: jobs, fewest: jobs, most: jobs, freed: make(chan struct{})}
	if jobs == 0 {
		r.limit, r.fewest, r.most = 1, 1, min(4*runtime.GOMAXPROCS(0), 32)
		go r.watch(ctx)
	}
	return r
}

func (r *room) watch(ctx context.Context) {
	for ctx.Err() == nil {
		percent, err := cpu.PercentWithContext(ctx, 400*time.Millisecond, false)
		memory, memoryErr := mem.VirtualMemoryWithContext(ctx)
		if err != nil || memoryErr != nil || len(percent) == 0 {
			return // one cluster at a time is always safe
		}
		r.grow(percent[0]/100, memory.Available, time.Now())
	}
}

// grow takes a sample of the machine. A cluster is idle while it waits for an election or is reset, so one
// quiet moment says little, and the more clusters there are, the more samples it takes to add another.
func (r *room) grow(busy float64, memory uint64, now time.Time) {
	r.change(func() {
		if r.active < r.limit || r.launching+r.hushed > 0 {
			return
		}
		wanted := min(3*r.limit+1, mostSamples)
		r.samples = append(r.samples[max(0, len(r.samples)+1-wanted):], busy)
		var sum float64
		for _, sample := range r.samples {
			sum += sample
		}
		if len(r.samples) == wanted && sum < roomFor(r.limit)*float64(wanted) && memory > spareMemory && r.limit < r.most && now.After(r.steady) {
			r.limit, r.samples = min(grown(r.limit, sum/float64(wanted)), r.limit+int(memory/spareMemory), r.most), nil
		}
	})
}

// grown is how many clusters to run, after so many have kept the processors so busy. The runs so far may have been light ones, so it at most triples.
func grown(clusters int, busy float64) int {
	return max(clusters+1, int(float64(clusters)*min(3, roomy/busy)))
}

// roomFor is how busy so many clusters may keep the processors, if one more is to fit. On a full machine faults land
// late, and so miss their moments. A second cluster pays in any case, since a single one leaves the machine idle between its runs.
func roomFor(clusters int) float64 {
	if clusters == 1 {
		return roomy
	}
	return min(roomy, full*float64(clusters)/float64(clusters+1))
}

// change acts under the lock, and wakes those who wait.
func (r *room) change(act func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	act()
	close(r.freed)
	r.freed = make(chan struct{})
}

// enter waits for a turn, and reports whether it came before ctx ended. Each turn ends with leave.
func (r *room) enter(ctx context.Context) bool {
	for ctx.Err() == nil {
		r.mu.Lock()
		free, freed := r.active < r.limit && r.hushed == 0, r.freed
		if free {
			r.active++
		}
		r.mu.Unlock()
		if free {
			return true
		}
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
	return false
}

func (r *room) hush(quiet bool) {
	r.change(func() { r.hushed += map[bool]int{true: 1, false: -1}[quiet] })
}

// whileLaunching keeps the limit from growing while a cluster is launched for a turn.
func (r *room) whileLaunching(launch func()) {
	r.change(func() { r.launching++ })
	defer r.change(func() { r.launching-- })
	launch()
}

// leave ends a turn. h is the history of its run, or nil.
func (r *room) leave(h *history.History) {
	r.change(func() {
		if h != nil && stalledShare(h) > tooStalled {
			r.limit, r.steady = max(r.fewest, min(r.limit, r.active)-1), time.Now().Add(calmAfterStalls)
		}
		r.active--
	})
}

// stalledShare is the part of a run, from its load on, in which the worst hit of the harness and its agents did not get to run.
func stalledShare(h *history.History) float64 {
	load, _ := h.Phase(history.Load)
	var worst time.Duration
	stalled := map[string]time.Duration{}
	for _, s := range h.Stalls {
		stalled[s.Node] += max(0, s.End-max(s.Start, load.Start))
		worst = max(worst, stalled[s.Node])
	}
	// In a short run, a single stall is no sign of a crowded machine.
	return float64(worst) / float64(max(h.End-load.Start, 5*time.Second))
}
