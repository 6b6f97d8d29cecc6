package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/targets"
	"github.com/nemesis/nemesis/workload"
)

// probeLeaders asks servers who leads, and records each change. It returns once
// each has been asked, so that the first fault can find the leader. The function
// that it returns ends the asking, and records whether the probe ever worked.
func (u *run) probeLeaders() (stop func()) {
	prober, ok := u.target.(targets.LeaderProber)
	if !ok {
		return func() {}
	}
	ctx, cancel := context.WithCancel(u.ctx)
	var first, probes sync.WaitGroup
	failures := make([]error, len(u.all))
	for i, node := range u.all {
		first.Add(1)
		asked := sync.OnceFunc(first.Done)
		probes.Go(func() {
			defer asked()
			failures[i] = u.follow(ctx, prober, node, asked)
		})
	}
	first.Wait()
	return func() {
		cancel()
		probes.Wait()
		if errors.Is(failures[0], errors.ErrUnsupported) {
			return
		}
		for i, failure := range failures {
			if errors.Is(failure, errors.ErrUnsupported) {
				failures[i] = nil // its role has no leader
			}
		}
		probe := observed.Probe{Name: "leader"}
		if u.leaders.Current() == "" {
			probe.Failure = fmt.Sprintf("no fault could aim at the leader (%v)", cmp.Or(cmp.Or(failures...), errors.New("no node named one")))
		}
		u.recorder.Observe("", observed.Probed, history.ValueOf(probe))
		for i, failure := range failures {
			if failure != nil && probe.Failure == "" {
				u.note(u.Nodes[i], "leader", fmt.Sprintf("never answered the leader probe: %v.", failure))
			}
		}
	}
}

// follow asks one node until ctx ends. If the node never answered, it returns the last failure.
func (u *run) follow(ctx context.Context, prober targets.LeaderProber, node control.Node, asked func()) (failure error) {
	var last history.Leadership
	answered := false
	for live := true; live && !errors.Is(failure, errors.ErrUnsupported); live = u.awaitProbe(ctx, node.Member().Name) {
		limited, cancel := context.WithTimeout(ctx, time.Duration(u.Timeout))
		view, err := prober.Leader(limited, u.live, node)
		cancel()
		if err == nil && view != last {
			last = view
			u.learnLeader(node.Member().Name, view)
			u.recorder.Observe(node.Member().Name, history.Leader, history.ValueOf(view))
		}
		if name := node.Member().Name; u.leaders.Current() == name {
			u.led.Store(err == nil && view.Leader == name)
		}
		if answered = answered || err == nil; answered || ctx.Err() == nil {
			failure = err
		}
		asked()
	}
	if answered {
		return nil
	}
	return failure
}

// awaitProbe waits until a node is to be asked again, and reports whether ctx is still live. Probes cost as much as calls, so they
// come at once only when the node has news, and at every beat only while the leader is in doubt and the node could be the next.
func (u *run) awaitProbe(ctx context.Context, node string) bool {
	const leaderBeats, otherBeats = 2, 6
	beat := min(max(min(u.Scale, u.Failover())/4, 20*time.Millisecond), 250*time.Millisecond)
	troubled := func(node string) bool {
		trouble := u.injector.Trouble(node)
		return trouble.Down || trouble.Fault != 0
	}
	began := time.Now()
	for beats := 1; ; beats++ {
		select {
		case <-ctx.Done():
			return false
		case <-u.news.of[node]:
			return workload.Sleep(ctx, beat/8-time.Since(began))
		case <-time.After(beat):
		}
		leader := u.leaders.Current()
		doubt := u.nodes[leader] == nil || !u.led.Load() || troubled(leader)
		if beats == otherBeats || !troubled(node) && (doubt || node == leader && beats >= leaderBeats) {
			return true
		}
	}
}
