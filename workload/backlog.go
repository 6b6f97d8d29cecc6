package workload

import (
	"context"
	"sync"
	"time"

	"github.com/nemesis/nemesis/history"
)

// mostAbandoned is how many calls may time out in a row before the load holds back.
const mostAbandoned = 64

// backlog keeps the load from burying a slow system. A call that its client has
// given up on may still wait in a node's queue, where it makes every later call
// time out as well. So after many timeouts in a row only a trickle of calls is
// let through, until one succeeds.
type backlog struct {
	mu sync.Mutex
	// Reads are counted apart, since they may be quick while the writes queue up.
	reads, others int
	// cleared is closed when the load may go on, and is nil while it is not held back.
	cleared chan struct{}
	next    time.Time
}

func (b *backlog) note(op history.Op) {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := &b.others
	if !op.Writes() {
		count = &b.reads
	}
	if op.Outcome == history.OK {
		*count = 0
	} else if op.TimedOut {
		*count++
	}
	if full := b.reads+b.others >= mostAbandoned; full && b.cleared == nil {
		b.cleared = make(chan struct{})
	} else if !full && b.cleared != nil {
		close(b.cleared)
		b.cleared, b.next = nil, time.Time{}
	}
}

func (b *backlog) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cleared != nil
}

// wait returns at once, unless the load is held back. Callers then pass one at a time, a gap apart.
func (b *backlog) wait(ctx context.Context, gap time.Duration) {
	b.mu.Lock()
	cleared, delay := b.cleared, max(0, time.Until(b.next))
	if cleared != nil {
		b.next = time.Now().Add(delay + gap)
	}
	b.mu.Unlock()
	if cleared == nil {
		return
	}
	select {
	case <-cleared:
	case <-ctx.Done():
	case <-time.After(delay):
	}
}
