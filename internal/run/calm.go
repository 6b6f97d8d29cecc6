package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/targets"
	"github.com/nemesis/nemesis/workload"
)

// recover waits for the healed cluster to work again, and then makes the final
// calls. It makes them even if the cluster has not recovered, since they may show
// lost data. It returns what was missing of those calls, if anything.
func (u *run) recover() (missing string) {
	u.recorder.Phase(history.Calm, "")
	u.enter(Recovering)
	u.live.Damaged = u.injector.Damaged()
	if u.finishing.Load() && !u.recoversSoon() {
		// The reads may yet tell a lost write from a stale read. They are no final phase, which would judge the recovery.
		ctx, cancel := u.patience(u.briefLimit())
		defer cancel()
		u.driver.Final(ctx)
		return ""
	}
	ctx, cancel := u.recoveryDeadline()
	defer cancel()
	unrecovered, silent := u.converge(ctx)
	if ctx.Err() != nil && silent == "" {
		ctx, cancel = u.recoveryDeadline()
		defer cancel()
	}
	if ctx.Err() == nil {
		silent = u.probe(ctx)
	}
	unrecovered = cmp.Or(silent, unrecovered)
	limit := u.finalLimit()
	if u.ctx.Err() != nil {
		return ""
	} else if unrecovered != "" {
		limit = min(limit, u.briefLimit())
	}
	u.recorder.Phase(history.Final, unrecovered)
	ctx, cancel = u.patience(limit)
	defer cancel()
	if !u.driver.Final(ctx) {
		missing = "some of the final calls had not succeeded"
	}
	if unrecovered != "" || missing != "" {
		for node, lines := range u.logs.crashes() {
			u.recorder.Observe(node, observed.Crashed, history.ValueOf(lines))
		}
	}
	return missing
}

// recoversSoon is for a run that has its violation already, and so does not wait out the deadline. It judges nothing.
func (u *run) recoversSoon() bool {
	ctx, cancel := u.patience(min(time.Duration(u.Recovery), max(time.Second, 8*u.Scale)))
	defer cancel()
	return u.probe(ctx) == "" && u.awaitConverged(ctx) == nil
}

// briefLimit is for the final calls of a cluster that has not recovered.
func (u *run) briefLimit() time.Duration { return time.Duration(u.Timeout) + 3*u.Scale }

// finalLimit grows with the run and the cluster, since every key is read through every node.
func (u *run) finalLimit() time.Duration {
	return time.Duration(u.Recovery) + time.Duration(u.TimeLimit)*time.Duration(len(u.Nodes))/16
}

// converge waits until the target's own probes find the nodes alike, and returns
// what was missing when ctx ended. Nodes that answer, differ and have long stopped
// changing are not slow to recover: they have diverged, which the history is told.
// silent is what the calls that were made meanwhile still lacked at the end.
func (u *run) converge(ctx context.Context) (missing, silent string) {
	converger, ok := u.target.(targets.Converger)
	if !ok {
		return "", ""
	}
	var last *targets.Difference
	var since time.Duration
	// Some systems bring a node up to date only with the next write.
	nudging, stopNudging := context.WithCancel(ctx)
	var nudge sync.WaitGroup
	nudge.Go(func() {
		if workload.Sleep(nudging, min(2*u.Scale, time.Duration(u.Recovery)/8)) {
			silent = u.probe(nudging)
		}
	})
	err := u.until(ctx, func(ctx context.Context) error {
		err := converger.Converged(ctx, u.live)
		if now, ok := errors.AsType[*targets.Difference](err); ok {
			if last == nil || !maps.Equal(now.Values, last.Values) {
				since = u.recorder.Now()
			}
			last = now
		}
		return err
	})
	stopNudging()
	nudge.Wait()
	switch {
	case err == nil || u.ctx.Err() != nil:
	case errors.As(err, &last) && u.recorder.Now()-since >= time.Duration(u.Recovery)/2:
		u.recorder.Observe("", observed.Diverged, history.ValueOf(observed.Divergence{Probe: last.Probe, Values: last.Excerpts(), Since: since}))
	default:
		return fmt.Sprintf("the nodes had not converged (%v)", err), silent
	}
	return "", silent
}

// probe calls every node until each has answered, if only to refuse, and one has made progress.
func (u *run) probe(ctx context.Context) (missing string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var mu sync.Mutex
	silent := map[string]string{}
	for _, name := range u.Nodes {
		if !slices.Contains(u.live.Damaged, name) {
			silent[name] = "no answer"
		}
	}
	var progress atomic.Bool
	var refusal string
	_ = u.each(func(node control.Node) error { // what went wrong is in silent
		name := node.Member().Name
		// Until a node is ready, a refusal may come from its agent and not from it.
		if err := u.awaitReady(ctx, node); err != nil {
			mu.Lock()
			defer mu.Unlock()
			if silent[name] != "" {
				silent[name] = err.Error()
			}
			return nil
		}
		if !slices.Contains(u.env.Nodes, name) {
			mu.Lock()
			defer mu.Unlock()
			if delete(silent, name); len(silent) == 0 && progress.Load() {
				cancel()
			}
			return nil
		}
		session := u.env.Session(name)
		defer session.Close()
		for answered := false; ctx.Err() == nil && (!answered || !progress.Load()); {
			op := u.driver.Probe(ctx, session)
			// An error that leaves the outcome open is what a wedged node says for ever.
			answered = answered || session.Answered()
			mu.Lock()
			if answered {
				delete(silent, name)
			} else if ctx.Err() == nil && silent[name] != "" {
				silent[name] = op.Error
			}
			if op.Outcome == history.OK {
				progress.Store(true)
			} else if session.Answered() {
				refusal = name + ": " + op.Error
			}
			if len(silent) == 0 && progress.Load() {
				cancel()
			}
			mu.Unlock()
			if op.TimedOut {
				// A node that has only become slow must not pass for a dead one.
				session.Timeout = min(2*session.Timeout, max(session.Timeout, time.Duration(u.Recovery)/4))
			} else if op.Outcome != history.OK {
				workload.Sleep(ctx, min(u.Scale/4, 100*time.Millisecond))
			}
		}
		return nil
	})
	for _, name := range u.Nodes {
		if why, ok := silent[name]; ok && progress.Load() {
			return fmt.Sprintf("%s was still not serving (%s)", name, why)
		}
	}
	switch why := silent[u.Nodes[0]]; {
	case progress.Load():
		return ""
	case why != "":
		return fmt.Sprintf("no node had completed a call (%s: %s)", u.Nodes[0], why)
	case refusal != "":
		return fmt.Sprintf("no node had completed a call (%s)", refusal)
	}
	return "no node had completed a call"
}

// serves makes one attempt to see that a node is ready and answers a call.
func (u *run) serves(ctx context.Context, node cluster.Node) error {
	if err := u.ready(ctx, node); err != nil || !slices.Contains(u.env.Nodes, node.Member().Name) {
		return err
	}
	session := u.env.Session(node.Member().Name)
	defer session.Close()
	if op := u.driver.Probe(ctx, session); !session.Answered() {
		return errors.New(op.Error)
	}
	return nil
}
