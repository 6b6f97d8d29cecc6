package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/workload"
)

// recover waits for the healed cluster to work again, and then makes the final
// calls. It returns what was missing at the deadline, if anything.
func (u *run) recover(driver workload.Driver) (missing string) {
	u.recorder.Phase(history.Calm, "")
	u.enter(Recovering)
	ctx, cancel := u.patience(time.Duration(u.Recovery))
	defer cancel()
	if err := u.awaitConverged(ctx); err != nil {
		return fmt.Sprintf("the nodes had not converged (%v)", err)
	}
	if missing := u.probe(ctx, driver); missing != "" {
		return missing
	}

	u.recorder.Phase(history.Final, "")
	// A long run has more keys to read.
	ctx, cancel = u.patience(time.Duration(u.Recovery + min(u.TimeLimit/4, u.Recovery)))
	defer cancel()
	if !driver.Final(ctx) {
		return "some of the final calls had not succeeded"
	}
	return ""
}

// probe calls every node until each has answered, if only to refuse, and one has made progress.
func (u *run) probe(ctx context.Context, driver workload.Driver) (missing string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var mu sync.Mutex
	silent := map[string]error{}
	for _, name := range u.Nodes {
		silent[name] = errors.New("no answer")
	}
	var progress atomic.Bool
	_ = u.each(func(node cluster.Node) error { // what went wrong is in silent
		name := node.Member().Name
		// Until a node is ready, a refusal may come from its agent and not from it.
		if err := u.awaitReady(ctx, node); err != nil {
			mu.Lock()
			defer mu.Unlock()
			silent[name] = err
			return nil
		}
		session := u.env.Session(name)
		defer session.Close()
		for answered := false; ctx.Err() == nil && (!answered || !progress.Load()); {
			op := driver.Probe(ctx, session)
			// A node that says "I do not know" has answered. One that says nothing has not.
			answered = answered || op.Outcome != history.Unknown || op.Error != workload.Unanswered
			mu.Lock()
			if answered {
				delete(silent, name)
			}
			if op.Outcome == history.OK {
				progress.Store(true)
			}
			if len(silent) == 0 && progress.Load() {
				cancel()
			}
			mu.Unlock()
			if op.Error == workload.Unanswered {
				// A node that has only become slow must not pass for a dead one.
				session.Timeout = min(2*session.Timeout, max(session.Timeout, time.Duration(u.Recovery)/4))
			} else if op.Outcome != history.OK {
				workload.Sleep(ctx, min(u.Scale/4, 100*time.Millisecond))
			}
		}
		return nil
	})
	for _, name := range u.Nodes {
		if err := silent[name]; err != nil && progress.Load() {
			return fmt.Sprintf("%s was still not serving (%v)", name, err)
		}
	}
	if !progress.Load() {
		return "no node had completed a call"
	}
	return ""
}

func (u *run) statuses() (map[string]cluster.Status, error) {
	var mu sync.Mutex
	all := map[string]cluster.Status{}
	return all, u.each(func(node cluster.Node) error {
		status, err := node.Status(u.ctx)
		mu.Lock()
		defer mu.Unlock()
		all[node.Member().Name] = status
		return err
	})
}

// takeStock records what the nodes sent since the load began, and how they misbehaved.
func (u *run) takeStock(before map[string]cluster.Status) error {
	after, err := u.statuses()
	if err != nil {
		return err
	}
	memory := map[string]uint64{}
	for _, name := range u.Nodes {
		status := after[name]
		memory[name] = status.Memory
		for kind, n := range before[name].Sent {
			status.Sent[kind] -= n
		}
		maps.DeleteFunc(status.Sent, func(_ string, n uint64) bool { return n == 0 })
		if len(status.Sent) > 0 {
			u.recorder.Observe(name, history.Messages, history.ValueOf(status.Sent))
		}
		if status.Garbage > 0 {
			u.note(name, "garbage", garbageNote(status))
		}
		if status.Overflowed > 0 {
			u.note(name, "overflow", fmt.Sprintf("had %s messages dropped by a full queue.", prose.Number(int(status.Overflowed))))
		}
		if status.LogsCapped {
			u.note(name, "logs", "wrote more logs than are kept, so its log is capped.")
		}
	}
	u.memory = memory
	return nil
}

func garbageNote(status cluster.Status) string {
	return fmt.Sprintf("wrote %s lines to stdout that are not messages, starting with %.100q. Logs belong on stderr.", prose.Number(int(status.Garbage)), status.FirstGarbage)
}

// note records a node's misbehaviour, once for each topic. The text goes on from the node's name.
func (u *run) note(node, topic, text string) {
	if _, done := u.notes.LoadOrStore([2]string{node, topic}, true); !done {
		u.recorder.Observe(node, history.Noted, history.ValueOf(node+" "+text))
	}
}
