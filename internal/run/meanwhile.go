package run

import (
	"context"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/judge"
	"github.com/nemesis/nemesis/verdict"
	"github.com/nemesis/nemesis/workload"
)

const violated = interruption("a violation had shown")

// checkMeanwhile judges the history as far as it is written, again and again, and stops the run at a violation.
// That only saves time: the verdict comes from the whole file. A user's own check may expect a whole history, and is left out.
func (u *run) checkMeanwhile(ctx context.Context) {
	// As the history grows, the checks come further apart, so that they take a tenth of one processor at most.
	const shortest, restPerWork = 100 * time.Millisecond, 9
	for rest := shortest; u.chosen.FailFast && !u.OwnWorkload && workload.Sleep(ctx, rest); {
		if *u.step.Load() == Starting {
			continue
		}
		began := time.Now()
		h, err := history.ReadFile(u.file.Name())
		if err != nil {
			return // the last reading reports it
		} else if _, final := h.Phase(history.Final); final {
			return // the final reads say most when they are all in
		}
		found := judge.Violations(ctx, h, u.Choices, u.workload)
		if len(found) > 0 && (u.chosen.stopAt == nil || slices.ContainsFunc(found, u.chosen.stopAt)) {
			// A write that seems lost may only be missing from one stale read, which the final reads will tell.
			u.finishing.Store(slices.ContainsFunc(found, func(c verdict.Check) bool { return c.Anomaly == verdict.LostWrite }))
			if u.endLoad(violated); !u.finishing.Load() && workload.Sleep(ctx, 400*time.Millisecond) { // faults are confirmed as they are repaired, which takes a moment
				u.stop(violated)
			}
			return
		}
		rest = max(shortest, restPerWork*time.Since(began))
	}
}
