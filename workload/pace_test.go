package workload

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSurgesAndSpareClientsGetCallsEarlyButKeepTheRate(t *testing.T) {
	for _, rate := range []float64{2, 100} {
		synctest.Test(t, func(t *testing.T) {
			const length, every, surge = 10 * time.Minute, 5 * time.Second, 10 * time.Millisecond
			env, began := &Env{Params: Params{Scale: 200 * time.Millisecond}, Concurrency: 8, Rate: rate, Timeout: time.Second}, time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), length)
			defer cancel()
			var calls, inSurges atomic.Int64
			go func() {
				for Sleep(ctx, every) {
					env.Surge(surge)
					for range 1000 {
						if env.hurry(checkLead) {
							calls.Add(1)
						}
					}
				}
			}()
			env.Clients(func(int) {
				for env.Pace(ctx) {
					if calls.Add(1); time.Since(began)%every < surge {
						inSurges.Add(1)
					}
				}
			})
			if got := float64(calls.Load()) / length.Seconds(); got < 0.85*rate || got > 1.15*rate {
				t.Errorf("asked for %g calls a second, got %g", rate, got)
			}
			if each := inSurges.Load() / int64(length/every); each < 3 {
				t.Errorf("at the rate %g, a surge had %d calls", rate, each)
			}
		})
	}
}
