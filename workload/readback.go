package workload

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/history"
)

// afterRepairs has a session read through a node whenever a fault that touched
// it has been repaired, until ctx ends. What the node lost shows only until it has
// caught up or the keys are written again, and other clients may be elsewhere by then.
func (r *router) afterRepairs(ctx context.Context, node string, read func(*Session)) {
	s := r.env.Session(node)
	defer s.Close()
	for seen := 0; ctx.Err() == nil; {
		if r.env.readBack.Store(node, seen); !Sleep(ctx, r.backOff()) {
			return
		}
		if trouble := r.env.Trouble(node); trouble.Repairs != seen && !trouble.Down && !trouble.Unasked && r.env.mayRead() {
			seen = trouble.Repairs
			read(s)
		}
	}
}

// readAfterRepairs is afterRepairs with one read of each of some keys.
func (r *router) readAfterRepairs(ctx context.Context, node string, timeout func() time.Duration, keys func() []history.Value) {
	r.afterRepairs(ctx, node, func(s *Session) {
		s.Timeout = timeout()
		// A node that has just started needs a moment, but a follower may refuse for good.
		giveUp := time.Now().Add(2 * r.env.Scale)
		for unread := keys(); len(unread) > 0 && r.env.Pace(ctx); {
			if op := r.read(ctx, s, unread[0]); op.Outcome == history.OK {
				unread = unread[1:]
			} else if time.Now().After(giveUp) || !r.conflicted(op) && !Sleep(ctx, r.backOff()) {
				break
			}
		}
	})
}

// readBack is the final reads: every key through every node that serves reads.
type readBack struct {
	*router
	timeout time.Duration
	// same reports whether two results of a read are one state.
	same func(a, b history.Value) bool

	mu sync.Mutex
	// seen has, for each key, the latest result from each node.
	seen   map[history.Value]map[string]history.Value
	failed atomic.Bool
}

// readEverywhere makes the final reads, and reports whether they all succeeded.
func (r *router) readEverywhere(ctx context.Context, keys []history.Value, timeout time.Duration, same func(a, b history.Value) bool) bool {
	b := r.readOnce(ctx, keys, timeout, same)

	// A write of unknown outcome may land between two reads, so nodes that differ
	// are asked again. If they go on differing, the history shows that they do.
	const enough = 8
	deadline := time.Now().Add(3 * r.env.Scale)
	for round := 0; round < 2 || time.Now().Before(deadline); round++ {
		keys = slices.DeleteFunc(keys, b.agreed)
		if keys = keys[:min(len(keys), enough)]; len(keys) == 0 || !Sleep(ctx, min(time.Duration(round), 4)*r.env.Scale/4) {
			break
		}
		served := maps.Clone(b.seen[keys[0]])
		r.env.eachNode(func(node string) {
			if served[node] != "" {
				b.through(ctx, node, keys)
			}
		})
	}
	return !b.failed.Load()
}

// longestLag is how long the final reads wait for nodes that are behind and do not move.
func longestLag(scale time.Duration) time.Duration { return max(10*scale, 5*time.Second) }

// readUntilShown makes the final reads, and reports whether the first of each succeeded. It repeats those that
// some node has not answered with all that was acknowledged. A snapshot may be old, and only time tells that from a loss.
func (r *router) readUntilShown(ctx context.Context, keys []history.Value, behind func() []history.Value) bool {
	if r.readOnce(ctx, keys, r.env.Timeout, nil).failed.Load() {
		return false
	}
	now := func() time.Duration { return r.env.Recorder.Now() - r.env.stalled() }
	moved, fewest, patience := now(), len(keys), longestLag(r.env.Scale)
	for pause := r.backOff(); ; pause = min(2*pause, patience/8) {
		if keys = behind(); len(keys) < fewest {
			moved, fewest = now(), len(keys)
		}
		if len(keys) == 0 || now()-moved > patience || !Sleep(ctx, pause) {
			return true
		}
		r.readOnce(ctx, keys, r.env.Timeout, nil)
	}
}

// readOnce reads every key through every node that serves reads.
func (r *router) readOnce(ctx context.Context, keys []history.Value, timeout time.Duration, same func(a, b history.Value) bool) *readBack {
	b := &readBack{router: r, timeout: timeout, same: same, seen: map[history.Value]map[string]history.Value{}}
	r.env.eachNode(func(node string) { b.through(ctx, node, keys) })

	// Where followers serve reads, one that has done so all along must serve these too.
	for _, node := range r.env.Nodes {
		for b.owesReads(node) && !b.failed.Load() {
			b.through(ctx, node, keys)
		}
	}

	// The leader may have moved to a node that had refused by then.
	for turn := 0; !b.failed.Load(); turn++ {
		unread := slices.DeleteFunc(slices.Clone(keys), func(key history.Value) bool { return b.seen[key] != nil })
		if len(unread) == 0 {
			break
		}
		b.through(ctx, r.env.Nodes[turn%len(r.env.Nodes)], unread)
	}
	return b
}

// owesReads reports whether a node that served reads under load has served none now, although several others have.
func (b *readBack) owesReads(node string) bool {
	shared := false
	for _, results := range b.seen {
		if results[node] != "" {
			return false
		}
		shared = shared || len(results) > 1
	}
	return shared && b.mostlyServed(node) && !b.env.Trouble(node).Damaged
}

func (b *readBack) agreed(key history.Value) bool {
	return len(slices.CompactFunc(slices.Collect(maps.Values(b.seen[key])), b.same)) <= 1
}

// through reads keys through one node. A key that fails goes to the back of the
// queue, so that it does not keep the others from being read.
func (b *readBack) through(ctx context.Context, node string, keys []history.Value) {
	// A node that mostly served reads gets time to catch up. A follower that refuses them all does not.
	patience := b.backOff()
	if b.mostlyServed(node) {
		patience = 3 * b.env.Scale
	}
	const mostClients = 8
	clients := min(1+(b.env.Concurrency-1)/len(b.env.Nodes), mostClients, len(keys))
	var wg sync.WaitGroup
	for share := range slices.Chunk(keys, 1+(len(keys)-1)/max(clients, 1)) {
		wg.Go(func() {
			s := b.env.Session(node)
			defer s.Close()
			s.Timeout = b.timeout
			queue, served := slices.Clone(share), time.Now()
			for ; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
				switch op := b.read(ctx, s, queue[0]); {
				case op.Outcome == history.OK:
					served = time.Now()
					b.saw(queue[0], op)
				case op.Unreadable:
					b.failed.Store(true)
				case b.env.Trouble(node).Damaged && !s.Answered() && time.Since(served) > 3*b.env.Scale:
					return
				case b.conflicted(op) && time.Since(served) <= 3*b.env.Scale:
					queue = append(queue, queue[0])
					Sleep(ctx, b.backOff()/16)
				case s.Answered() && time.Since(served) > patience:
				case op.TimedOut:
					queue, s.Timeout = append(queue, queue[0]), min(2*s.Timeout, 8*b.timeout)
				default:
					queue = append(queue, queue[0])
					Sleep(ctx, b.backOff())
				}
			}
			if len(queue) > 0 {
				b.failed.Store(true)
			}
		})
	}
	wg.Wait()
}

func (b *readBack) saw(key history.Value, op history.Op) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.seen[key] == nil {
		b.seen[key] = map[string]history.Value{}
	}
	b.seen[key][op.Node] = op.Output
}
