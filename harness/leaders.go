package harness

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/targets"
	"github.com/nemesis/nemesis/workload"
)

// leaders follows who leads, so that faults can aim at it.
type leaders struct {
	mu     sync.Mutex
	newest history.Leadership
}

// update takes a node's view. The highest term wins. Without terms, the latest
// view does, unless it only repeats hearsay against a node's word for itself.
func (l *leaders) update(node string, view history.Leadership) {
	l.mu.Lock()
	defer l.mu.Unlock()
	newer := view.Term > l.newest.Term || view.Term == l.newest.Term && (view.Leader == node || l.newest.Leader == "")
	if view.Leader != "" && newer {
		l.newest = view
	}
}

func (l *leaders) current() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newest.Leader
}

// probeLeaders asks servers who leads until ctx ends, and records each change.
// It returns once each has been asked, so that the first fault can find the leader.
func (u *run) probeLeaders(ctx context.Context, probes *sync.WaitGroup) {
	prober, ok := u.target.(targets.LeaderProber)
	if !ok {
		return
	}
	var first sync.WaitGroup
	for name, node := range u.nodes {
		first.Add(1)
		asked := sync.OnceFunc(first.Done)
		probes.Go(func() {
			defer asked()
			var last history.Leadership
			var answered bool
			var failure error
			for live := true; live; live = workload.Sleep(ctx, min(max(u.Scale/4, 20*time.Millisecond), 250*time.Millisecond)) {
				limited, cancel := context.WithTimeout(ctx, time.Duration(u.Timeout))
				view, err := prober.Leader(limited, u.live, node)
				cancel()
				if errors.Is(err, errors.ErrUnsupported) {
					return
				}
				if err == nil && view != last {
					last = view
					u.leaders.update(name, view)
					u.recorder.Observe(name, history.Leader, history.ValueOf(view))
				}
				if answered = answered || err == nil; ctx.Err() == nil {
					failure = err
				}
				asked()
			}
			if !answered && failure != nil {
				u.note(name, "leader", fmt.Sprintf("never answered the leader probe: %v.", failure))
			}
		})
	}
	first.Wait()
}
