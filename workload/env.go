package workload

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/history"
)

// Env is what the harness gives a workload for one run.
type Env struct {
	Params
	Seed uint64
	// Concurrency is the number of clients, and Rate their calls per second in all; 0 is unlimited.
	Concurrency int
	Rate        float64
	// Even spreads the calls over the run, where they would otherwise gather around the faults.
	Even bool
	// Failover, if set, is how long one takes as far as the search knows. Only the pace of calls goes by it.
	Failover time.Duration
	// Timeout is how long a client waits for an answer.
	Timeout  time.Duration
	Recorder *history.Recorder
	// Stalled, if set, is how long the machine has stalled so far, which does not count against Recovery.
	Stalled func() time.Duration
	// Open makes a client for a node.
	Open func(ctx context.Context, node string) (Client, error)
	// Clock is the monotonic clock that the nodes share.
	Clock func() time.Duration
	// Trouble tells what the faults are doing to a node.
	Trouble func(node string) Trouble
	// WritesOnly, if set, reports whether the load is to make no reads for now. A read may repair or save what a fault would otherwise lose.
	WritesOnly func() bool
	// Wrote, if set, is told of each write that a node acknowledges.
	Wrote func(node string)

	processes, values atomic.Int64
	outcomes          [3]atomic.Int64
	written           atomic.Bool
	// lastWritten has, for each node, when its latest acknowledged write was sent.
	lastWritten sync.Map
	backlog     backlog
	// readBack has, for each node that is read after its repairs, the number of them at the last such reads.
	readBack sync.Map
	pacer    pacer
	// alerts has a channel for each node that has spare clients.
	alerts sync.Map
}

// Trouble is a node's part in the faults, so that clients can vary with them.
type Trouble struct {
	// Fault is the ID of a fault that cuts off, delays or pauses the node, or is just about to. 0 is none.
	Fault int
	// Leads says that the node led as that fault began.
	Leads bool
	// ReadsOnly says that the fault wants the node to get nothing but reads.
	ReadsOnly bool
	// Unasked says that it is to get no call, but for reads of what the others have written since the fault began.
	Unasked bool
	// Down says that the node is dead.
	Down bool
	// Damaged says that its files are damaged. It need not answer any more, but what it answers is judged.
	Damaged bool
	// Outages counts the faults that have taken any node out, and Recoveries the faults that have ended.
	Outages    int
	Recoveries int
	// Repairs counts those of them that touched this node.
	Repairs int
	// Restarts counts the times that the node was started again.
	Restarts int
}

// Rand returns the random source of that number. The same seed gives the same sources.
func (e *Env) Rand(stream int) *rand.Rand {
	return rand.New(rand.NewPCG(e.Seed, 1<<32+uint64(stream)))
}

// Unique returns a positive number that it has not returned before in this run.
func (e *Env) Unique() int64 { return e.values.Add(1) }

// Completed counts the calls that have ended with an outcome so far.
func (e *Env) Completed(o history.Outcome) int { return int(e.outcomes[o].Load()) }

// Written reports whether a call that Writes has succeeded.
func (e *Env) Written() bool { return e.written.Load() }

// LastWritten returns when the latest write that a node has acknowledged was sent, or 0.
func (e *Env) LastWritten(node string) time.Duration {
	sent, _ := e.lastWritten.Load(node)
	at, _ := sent.(time.Duration)
	return at
}

func (e *Env) failover() time.Duration { return cmp.Or(e.Failover, e.Scale) }

func (e *Env) mayRead() bool { return e.WritesOnly == nil || !e.WritesOnly() }

// ReadBack reports whether the reads that follow a node's repairs have been made since it had so many, if the workload makes any.
func (e *Env) ReadBack(node string, repairs int) bool {
	seen, reads := e.readBack.Load(node)
	return !reads || seen.(int) >= repairs
}

// Alert says that a node's state has just changed. If writes have stopped, it gets calls at once.
func (e *Env) Alert(node string) {
	if alerts, ok := e.alerts.Load(node); ok {
		offer(alerts.(chan struct{}))
	}
}

// offer never waits.
func offer(news chan<- struct{}) {
	select {
	case news <- struct{}{}:
	default:
	}
}

// Clients runs Concurrency copies of client, numbered from 0, and waits for them.
func (e *Env) Clients(client func(i int)) {
	var wg sync.WaitGroup
	for i := range e.Concurrency {
		wg.Go(func() { client(i) })
	}
	wg.Wait()
}

// eachNode acts on every node at once, and waits.
func (e *Env) eachNode(act func(node string)) {
	var wg sync.WaitGroup
	for _, node := range e.Nodes {
		wg.Go(func() { act(node) })
	}
	wg.Wait()
}

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
