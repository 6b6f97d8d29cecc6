package workload

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"
)

// together is the share of calls that start at the same moment as the one before. No gap is over longestGap times the mean.
const together, longestGap = 0.2, 5

// credit is how long a turn that nobody took is kept, so that the rate holds through short outages and clients come in bursts after them.
const credit = 250 * time.Millisecond

// A call at the right moment is worth many at others, so some may be made ahead of their turns, by up to so many
// time scales. Later calls pay that back, and the rate holds. The more urgent a call, the further ahead it may be.
const (
	surgeLead = 0.3
	readLead  = 1.5
	writeLead = 3
	checkLead = 4.5
)

// pacer hands out the turns of a load.
type pacer struct {
	sync.Mutex
	next time.Time
	gaps *rand.Rand
	// surgeEnd is the end of the latest surge, and surging is closed when the next begins.
	surgeEnd time.Time
	surging  chan struct{}
}

// Pace waits for the caller's turn under Rate, and reports whether ctx is still
// live. While call after call times out, it gives only a few turns.
func (e *Env) Pace(ctx context.Context) bool {
	e.backlog.wait(ctx, e.Timeout/4)
	if e.Rate <= 0 {
		return ctx.Err() == nil
	}
	e.pacer.Lock()
	turn := e.book()
	e.pacer.Unlock()
	for time.Until(turn) > 0 && ctx.Err() == nil {
		e.pacer.Lock()
		inSurge, surging := time.Now().Before(e.pacer.surgeEnd), e.pacer.surging
		e.pacer.Unlock()
		if inSurge && e.within(turn, surgeLead) {
			break
		}
		select {
		case <-time.After(time.Until(turn)):
		case <-surging:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Surge lets the clients call flat out for a moment, so that a fault which is about to come finds work half done.
func (e *Env) Surge(length time.Duration) {
	e.pacer.Lock()
	defer e.pacer.Unlock()
	if e.pacer.surging != nil {
		close(e.pacer.surging)
	}
	e.pacer.surgeEnd, e.pacer.surging = time.Now().Add(length), make(chan struct{})
}

// hurry takes a turn at once, unless it is more than some time scales away or the load is held back.
func (e *Env) hurry(lead float64) (taken bool) {
	if e.Rate <= 0 || e.backlog.full() {
		return !e.backlog.full()
	}
	e.pacer.Lock()
	defer e.pacer.Unlock()
	if taken = e.within(e.pacer.next, lead); taken {
		e.book()
	}
	return taken
}

// within reports whether a turn is at most some time scales behind those that the waiting clients have booked.
// Where a time scale has only a few turns, that lead is much less, or the calls of one failover would take them all.
func (e *Env) within(turn time.Time, lead float64) bool {
	const plenty = 16
	if turns := e.Rate * e.Scale.Seconds(); e.Even {
		lead = 0
	} else if turns < plenty {
		lead *= turns * turns / (plenty * plenty)
	}
	return time.Until(turn).Seconds() <= float64(e.Concurrency)/e.Rate+lead*e.Scale.Seconds()
}

// book returns the next turn. The caller holds the pacer's lock.
func (e *Env) book() (turn time.Time) {
	p := &e.pacer
	if p.gaps == nil {
		p.next, p.gaps, p.surging = time.Now(), e.Rand(math.MinInt32), make(chan struct{})
	} else if oldest := time.Now().Add(-credit); p.next.Before(oldest) {
		p.next = oldest
	}
	// With even gaps, a quick system would never have two calls under way at once.
	gap := p.gaps.ExpFloat64()
	if p.gaps.Float64() < together {
		gap = 0
	}
	turn, p.next = p.next, p.next.Add(time.Duration(min(gap, longestGap)/(1-together)*float64(time.Second)/e.Rate))
	return turn
}
