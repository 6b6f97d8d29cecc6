package run

import (
	"runtime"
	"testing"
	"time"
)

func TestOnlyACrowdThatNeverClearsIsAStall(t *testing.T) {
	const samples, ms = 10, time.Millisecond
	for name, c := range map[string]struct {
		threads func(sample int) int
		// waits is for how long some thread waits between two samples.
		waits  time.Duration
		stalls int
	}{
		"a crowd":                          {func(int) int { return 30 }, 98 * ms, samples - 2},
		"a crowd, if the kernel is silent": {func(int) int { return 30 }, 0, samples - 2},
		"threads that only wake together":  {func(int) int { return 30 }, 55 * ms, 0},
		"nodes that spin":                  {func(int) int { return 7 }, 100 * ms, 0},
		"a crowd for an instant, and gone": {func(i int) int { return map[bool]int{true: 30}[i == 4] }, 100 * ms, 0},
	} {
		crowd, stalls := &crowding{nodes: 3}, 0
		for i := range samples {
			if n := time.Duration(i + 1); crowd.sample(n*100*ms, processors{count: 2, threads: c.threads(i), waited: n * c.waits}) {
				stalls++
			}
		}
		if stalls != c.stalls {
			t.Errorf("%s: %d stalls, not %d", name, stalls, c.stalls)
		}
	}
}

func TestLinuxTellsOfItsProcessors(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is sampled")
	}
	if p := readProcessors(); p.threads < 1 || p.count < 1 {
		t.Errorf("got %+v", p)
	}
}
