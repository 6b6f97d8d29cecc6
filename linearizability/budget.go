package linearizability

import (
	"context"
	"time"
)

// limit is what ended a search.
type limit uint8

const (
	outOfTime limit = iota + 1
	outOfMemory
)

// budget is what one search may use.
type budget struct {
	ctx      context.Context
	deadline time.Time
	memory   int64
	steps    uint
	reached  limit
}

// spent counts a step of a search that holds so many bytes, and reports whether it must stop.
func (b *budget) spent(bytes int64) bool {
	if b.steps++; bytes > b.memory {
		b.reached = outOfMemory
	} else if b.steps%64 == 0 {
		b.expired()
	}
	return b.reached != 0
}

func (b *budget) expired() bool {
	if b.reached == 0 && (b.ctx.Err() != nil || time.Until(b.deadline) < 0) {
		b.reached = outOfTime
	}
	return b.reached != 0
}

// share returns a budget with one nth of the time that is left.
func (b *budget) share(n time.Duration) *budget {
	return &budget{ctx: b.ctx, deadline: time.Now().Add(time.Until(b.deadline) / n), memory: b.memory}
}

// unlimited is for a search too small to need a budget.
func unlimited() *budget {
	return &budget{ctx: context.Background(), deadline: time.Now().Add(DefaultTime), memory: DefaultMemory}
}
