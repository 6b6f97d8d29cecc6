package reports

import (
	"math"
	"time"

	"github.com/nemesis/nemesis/history"
)

// traffic is the clients' latency and throughput, in a size that does not grow with the history.
// Its arrays are indexed by history.Outcome.
type traffic struct {
	// Bins counts the operations that ended in each Step from the timeline's start.
	Step time.Duration `json:"step"`
	Bins [3][]int      `json:"bins"`
	// Dots has pairs of a call's time and its latency.
	Dots [3][][2]time.Duration `json:"dots"`
}

func measure(ops []history.Op, start, end time.Duration) traffic {
	const bins, mostDots = 2000, 16_000
	span := max(end-start, 0) + 1
	t := traffic{Step: span/bins + 1}
	for outcome := range t.Bins {
		t.Bins[outcome] = make([]int, bins)
	}
	for _, op := range ops {
		t.Bins[op.Outcome][min(max((op.Return-start)/t.Step, 0), bins-1)]++
	}

	// Of the dots that would cover each other only one is kept. Unlike a sample,
	// that loses no outlier and no rare outcome.
	type cell struct {
		column, row int32
		outcome     history.Outcome
	}
	for columns := time.Duration(2048); ; columns /= 2 {
		t.Dots = [3][][2]time.Duration{}
		taken := map[cell]bool{}
		for _, op := range ops {
			latency := max(op.Return-op.Call, 1)
			if len(ops) > mostDots {
				c := cell{int32((op.Call - start) / (span/columns + 1)), int32(3 * math.Log2(float64(latency))), op.Outcome}
				if taken[c] {
					continue
				}
				if taken[c] = true; len(taken) > mostDots {
					break
				}
			}
			t.Dots[op.Outcome] = append(t.Dots[op.Outcome], [2]time.Duration{op.Call, latency})
		}
		if len(taken) <= mostDots || columns == 1 {
			return t
		}
	}
}
