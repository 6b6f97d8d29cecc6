package workload

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/nemesis/nemesis/history"
)

type roundsDriver struct {
	Rounds
	env *Env
	// length is how long an instance's calls take when nothing is late.
	length time.Duration

	mu        sync.Mutex
	random    *rand.Rand
	instances int64
	idle      map[string][]*Session
}

func newRoundsDriver(w Rounds, env *Env) *roundsDriver {
	round, _ := RoundLength(env.Settings) // the target refuses a bad one
	rounds := env.Bound.Rounds
	if rounds == 0 {
		rounds = 2*env.Faulty + 3 // the most that any of the classic algorithms takes
	}
	return &roundsDriver{
		Rounds: w, env: env, length: time.Duration(1+rounds) * round,
		random: env.Rand(0), idle: map[string][]*Session{},
	}
}

// Load keeps up to Concurrency instances under way. A call to a node that died
// goes on waiting by itself, so that a kill does not hold up the stream.
func (d *roundsDriver) Load(ctx context.Context) {
	// Instances under way at the end are left to finish, or they could not be judged.
	calls, abandon := context.WithCancel(context.WithoutCancel(ctx))
	var underWay, waiting sync.WaitGroup
	places := make(chan struct{}, max(1, d.env.Concurrency))
	for d.takeTurn(ctx, places) {
		answered, done := context.WithCancel(calls)
		waiting.Go(func() {
			defer done()
			d.run(calls, nil)
		})
		underWay.Go(func() {
			Sleep(answered, d.length*3/2)
			<-places
		})
	}
	underWay.Wait()
	abandon()
	waiting.Wait()
}

// takeTurn waits for a free place, and for as many turns as an instance has calls.
func (d *roundsDriver) takeTurn(ctx context.Context, places chan<- struct{}) bool {
	select {
	case places <- struct{}{}:
	case <-ctx.Done():
	}
	for range d.env.Nodes {
		if !d.env.Pace(ctx) {
			return false
		}
	}
	return true
}

// Probe runs a whole instance, since one node cannot run one alone.
func (d *roundsDriver) Probe(ctx context.Context, s *Session) history.Op {
	return d.run(ctx, s)[slices.Index(d.env.Nodes, s.Node())]
}

// Final runs instances until every node has decided one.
func (d *roundsDriver) Final(ctx context.Context) bool {
	defer d.closeSessions()
	for ctx.Err() == nil {
		if !slices.ContainsFunc(d.run(ctx, nil), func(op history.Op) bool { return op.Outcome != history.OK }) {
			return true
		}
		Sleep(ctx, d.length)
	}
	return false
}

// run makes the calls of a new instance and waits for them. If a session is lent, its node's call goes through it.
func (d *roundsDriver) run(ctx context.Context, lent *Session) []history.Op {
	d.mu.Lock()
	d.instances++
	calls := d.Calls(d.env.Params, d.instances, d.env.Clock(), d.random)
	d.mu.Unlock()

	ops := make([]history.Op, len(calls))
	var wg sync.WaitGroup
	for i, node := range d.env.Nodes {
		wg.Go(func() {
			s := lent
			if s == nil || s.Node() != node {
				s = d.takeSession(node)
				defer d.returnSession(s)
			}
			s.Timeout = d.length + d.env.Timeout
			ops[i] = s.Do(ctx, calls[i])
		})
	}
	wg.Wait()
	return ops
}

func (d *roundsDriver) takeSession(node string) *Session {
	d.mu.Lock()
	defer d.mu.Unlock()
	idle := d.idle[node]
	if len(idle) == 0 {
		return d.env.Session(node)
	}
	d.idle[node] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (d *roundsDriver) returnSession(s *Session) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle[s.Node()] = append(d.idle[s.Node()], s)
}

func (d *roundsDriver) closeSessions() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, idle := range d.idle {
		for _, s := range idle {
			s.Close()
		}
	}
}
