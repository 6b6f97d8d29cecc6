package workload

import (
	"context"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/linearizability"
)

// Set adds unique elements to one set and reads it at the end, to count the
// acknowledged writes that were lost.
var Set = Workload{
	Name:    "set",
	Summary: "add unique elements to a set, then count the acknowledged ones that are missing",
	Start:   func(env *Env) Driver { return &set{env: env, router: newRouter(env)} },
	Check:   checkStore(linearizability.Set),
}

const setKey history.Value = "0"

type set struct {
	env    *Env
	router *router
}

func (s *set) Load(ctx context.Context) {
	s.env.Clients(func(i int) {
		client := s.router.client(i, s.env.Rand(i))
		defer client.Close()
		for s.env.Pace(ctx) {
			client.after(ctx, s.add(ctx, client.Session))
		}
	})
}

func (s *set) add(ctx context.Context, session *Session) history.Op {
	return session.Do(ctx, Request{F: history.Add, Key: setKey, Value: history.Int(s.env.Unique())})
}

func (s *set) Probe(ctx context.Context, session *Session) history.Op {
	op := s.add(ctx, session)
	s.router.note(op)
	return op
}

// Final reads from a node that has just taken a write. A replica that merely
// lags would make writes look lost that are not.
func (s *set) Final(ctx context.Context) bool {
	rng := s.env.Rand(0)
	session := s.env.Session(s.router.likely(rng))
	defer session.Close()
	session.Timeout = max(session.Timeout, 5*time.Second) // the whole set is one answer
	for ctx.Err() == nil {
		if s.Probe(ctx, session).Outcome == history.OK && session.Do(ctx, Request{F: history.Read, Key: setKey}).Outcome == history.OK {
			return true
		}
		session.MoveTo(s.router.likely(rng))
		Sleep(ctx, s.router.backOff())
	}
	return false
}
