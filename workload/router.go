package workload

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/nemesis/nemesis/history"
)

// router decides which node each client talks to. One client stays with each
// node whatever happens, since a node that is cut off is where stale answers
// come from. The others drift to the nodes that answer, since a follower may
// refuse everything.
type router struct {
	env *Env
	// read makes one of the reads that follow repairs and the load. Its subject is a key, or whatever else the workload reads.
	read func(ctx context.Context, s *Session, subject history.Value) history.Op
	// conflicts says that a healthy node may abort such a read, which is then no refusal.
	conflicts bool

	mu sync.Mutex
	// serving are the nodes whose latest answer to a mutation was a success.
	serving []string
	// reads has, for each node, how many reads of the load ended in each way.
	reads map[string][3]int
}

func newRouter(env *Env) *router { return &router{env: env, read: readKey, reads: map[string][3]int{}} }

func readKey(ctx context.Context, s *Session, key history.Value) history.Op {
	return s.Do(ctx, Request{F: history.Read, Key: key})
}

func (r *router) conflicted(op history.Op) bool { return r.conflicts && aborted(op) }

func (r *router) note(op history.Op) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !op.Writes() {
		counts := r.reads[op.Node]
		counts[op.Outcome]++
		if r.reads[op.Node] = counts; op.Outcome == history.OK {
			return
		}
	}
	r.serving = slices.DeleteFunc(r.serving, func(node string) bool { return node == op.Node })
	if op.Outcome == history.OK {
		r.serving = append(r.serving, op.Node)
	}
}

// likely returns a node that will probably answer.
func (r *router) likely(rng *rand.Rand) string {
	r.mu.Lock()
	nodes := slices.Clone(r.serving)
	r.mu.Unlock()
	avoid := func(node string) bool {
		trouble := r.env.Trouble(node)
		return trouble.Down || trouble.ReadsOnly
	}
	if nodes = slices.DeleteFunc(nodes, avoid); len(nodes) == 0 {
		nodes = slices.DeleteFunc(slices.Clone(r.env.Nodes), avoid)
	}
	if len(nodes) == 0 {
		nodes = r.env.Nodes
	}
	return nodes[rng.IntN(len(nodes))]
}

func (r *router) anyServing() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.serving) > 0
}

// mostlyServed reports whether a node took reads as a rule, and not only while it led.
func (r *router) mostlyServed(node string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reads[node][history.OK] > r.reads[node][history.Fail]
}

// backOff keeps refused clients from using up the rate.
func (r *router) backOff() time.Duration { return min(r.env.Scale/8, 200*time.Millisecond) }

// routed is a client of the load.
type routed struct {
	*Session
	router *router
	rng    *rand.Rand
	// home is the node that it stays with, if it does.
	home string
}

func (r *router) client(i int, rng *rand.Rand) *routed {
	nodes := r.env.Nodes
	c := &routed{Session: r.env.Session(nodes[i%len(nodes)]), router: r, rng: rng}
	if i < min(len(nodes), r.env.Concurrency-1) {
		c.home = c.node
	}
	return c
}

// place picks the node for the next call, and returns its trouble. Drifting clients leave a
// node that may get only reads, or nobody would write. All leave one that is to get no call.
func (c *routed) place() Trouble {
	if c.home != "" && c.node != c.home && !c.env.Trouble(c.home).Unasked {
		c.MoveTo(c.home)
	}
	trouble := c.env.Trouble(c.node)
	if trouble.ReadsOnly && c.node != c.home || trouble.Unasked {
		c.MoveTo(c.router.likely(c.rng))
		trouble = c.env.Trouble(c.node)
	}
	return trouble
}

// after takes in how a call ended.
func (c *routed) after(ctx context.Context, op history.Op) {
	c.router.note(op)
	if op.Outcome == history.OK {
		return
	}
	// A move costs a connection, and is seldom worth one while no node serves.
	if c.home == "" && (c.router.anyServing() || !c.Answered() || c.rng.IntN(4) == 0) {
		c.MoveTo(c.router.likely(c.rng))
	}
	if !op.TimedOut {
		Sleep(ctx, c.router.backOff())
	}
}
