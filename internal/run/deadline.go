package run

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/workload"
)

// stalls are those of a run so far.
type stalls struct {
	mu  sync.Mutex
	all []history.Stall
}

func (s *stalls) add(stall history.Stall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, stall)
}

func (s *stalls) list() []history.Stall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.all)
}

// longestDrain is about how long the other runs of a campaign may go on after a hush.
const longestDrain = 20 * time.Second

// deadline is a cluster's time to recover. Stalls do not count, and a third of it must come in one stretch, as observed.Steady demands.
type deadline struct {
	from, due time.Duration
	// grace is how much longer than twice its due it may take to get that.
	grace time.Duration
}

// at returns the least time that is left, and whether the other runs should make way. They do so
// late and only for the one stretch, since a system with a bug may have a run waiting here most of the time.
func (d deadline) at(now time.Duration, stalls []history.Stall) (left time.Duration, hush bool) {
	free, longest := observed.Unstalled(stalls, d.from, now)
	elapsed, stretched := now-d.from, longest >= d.due/3
	if left = d.due - free; !stretched {
		left = max(left, d.due/3-longest)
	}
	return min(left, 2*d.due+d.grace-elapsed), elapsed >= d.due/2 && !stretched || elapsed >= d.due*5/4
}

// recoveryDeadline returns a context that ends when the cluster has had its time to recover.
func (u *run) recoveryDeadline() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(u.ctx)
	d, hush := deadline{from: u.recorder.Now(), due: time.Duration(u.Recovery), grace: min(time.Duration(u.TimeLimit), longestDrain)}, u.chosen.hush
	if hush == nil {
		d.grace, hush = 0, func(bool) {}
	}
	go func() {
		defer cancel()
		hushed := false
		for left := d.due; left > 0 && workload.Sleep(ctx, min(max(left, tick), d.due/20)); {
			var wanted bool
			if left, wanted = d.at(u.recorder.Now(), u.stalls.list()); wanted != hushed {
				hushed = wanted
				hush(hushed)
			}
		}
		if hushed {
			hush(false)
		}
	}()
	return ctx, cancel
}
