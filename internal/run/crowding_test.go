package run

import (
	"runtime"
	"testing"
	"time"
)

func TestOnlyACrowdThatKeepsAProcessorBusyIsAStall(t *testing.T) {
	const samples = 10
	for name, c := range map[string]struct {
		threads func(sample int) int
		// rests are the seconds that each processor is idle between two samples.
		rests  [2]float64
		stalls int
	}{
		"a crowd on both processors":       {func(int) int { return 30 }, [2]float64{0, 0}, samples - 2},
		"a crowd that is kept to one":      {func(int) int { return 30 }, [2]float64{0, 0.1}, samples - 2},
		"threads that only wake together":  {func(int) int { return 30 }, [2]float64{0.02, 0.03}, 0},
		"nodes that spin":                  {func(int) int { return 7 }, [2]float64{0, 0}, 0},
		"a crowd for an instant, and gone": {func(i int) int { return map[bool]int{true: 30}[i == 4] }, [2]float64{0, 0}, 0},
	} {
		crowd, stalls := &crowding{nodes: 3, latest: processors{idle: []float64{0, 0}}}, 0
		for i := 1; i <= samples; i++ {
			if crowd.sample(time.Duration(i)*10*tick, processors{c.threads(i), []float64{float64(i) * c.rests[0], float64(i) * c.rests[1]}}) {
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
	if p := readProcessors(); p.threads < 1 || len(p.idle) < 1 {
		t.Errorf("got %+v", p)
	}
}
