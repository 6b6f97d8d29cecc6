package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/consensus"
	"github.com/nemesis/nemesis/internal/sequential"
	"github.com/nemesis/nemesis/linearizability"
	"github.com/nemesis/nemesis/verdict"
)

// Register reads, writes and compares-and-sets unique values on rotating keys.
var Register = Workload{
	Name:    "register",
	Summary: "read, write and compare-and-set unique values on rotating keys (Maelstrom's lin-kv)",
	Alias:   "lin-kv",
	Calls:   registerCalls,
	Models:  Models{Names: []string{sequential.Linearizable, string(sequential.Ordered), string(sequential.Plain)}},
	Start:   startRegisters,
	Check:   checkRegisters,
}

// Append adds unique elements to lists, so that a read shows every lost or doubled write.
var Append = Workload{
	Name:    "append",
	Summary: "append unique elements to lists and read them, which shows lost and doubled writes",
	Calls:   []Call{readList, {F: history.Append}},
	Models:  Models{Names: []string{sequential.Linearizable}},
	Start:   func(env *Env) Driver { return newStore(env, history.Append, 60) },
	Check:   checkStore("list", consensus.SameValue),
}

var (
	registerCalls = []Call{
		{F: history.Read, Result: "value", Reads: true, Parse: parseNumber},
		{F: history.Write},
		{F: history.CAS, Fields: []string{"from", "to"}, Reads: true, Compares: true, Optional: true, Parse: parseNumber},
	}
	readList = Call{F: history.Read, Result: "value", Reads: true, Parse: parseList}
)

// parseNumber takes a number that a store may have made into a string. Another shape is more
// likely a mistake in the client than in the store, so it is neither judged nor passed over.
func parseNumber(text string) (history.Value, error) {
	if n, err := strconv.ParseInt(strings.Trim(text, `"`), 10, 64); err == nil {
		return history.Int(n), nil
	} else if text != string(history.Null) {
		return "", Unreadable(fmt.Errorf("a read must give a whole number or null, not %.160q", text))
	}
	return history.Null, nil
}

func parseList(text string) (history.Value, error) {
	values, err := history.Decode[[]history.Value](history.Value(text))
	for i := 0; err == nil && i < len(values); i++ {
		values[i], err = parseNumber(string(values[i]))
	}
	if err != nil || slices.Contains(values, history.Null) {
		return "", Unreadable(fmt.Errorf("a read must give a JSON array of whole numbers, not %.160q", text))
	}
	return history.ValueOf(values), nil
}

// store drives a key-value store whose mutation is a write or an append.
type store struct {
	env      *Env
	mutation string
	keys     *keys
	router   *router
	// Each seed has its own mix: the share of reads, and of mutations that are retried.
	reads, retries float64
	progress       *progress
	// swapped says that a compare-and-set has succeeded. A run must have one, so until then they come more often.
	swapped atomic.Bool
	// ages is set if reads may be stale, and the final ones must then wait for the nodes to catch up.
	ages *ages
}

func newStore(env *Env, mutation string, callsPerKey int) *store {
	rng := env.Rand(-1)
	s := &store{
		env: env, mutation: mutation, router: newRouter(env), progress: newProgress(env),
		keys:  newKeys(1+rng.IntN(4), callsPerKey),
		reads: 0.35 + 0.25*rng.Float64(),
	}
	if env.Deduplicates {
		s.retries = 0.2 + 0.6*rng.Float64()
	}
	return s
}

func (s *store) Load(ctx context.Context) { s.load(ctx, func(i int) { s.client(ctx, i) }) }

// load runs the clients, and beside them the reads that follow each repair.
func (s *store) load(ctx context.Context, client func(i int)) {
	var clients sync.WaitGroup
	clients.Go(func() { s.env.Clients(client) })
	clients.Go(func() { s.env.eachNode(func(node string) { s.prompt(ctx, node) }) })
	s.env.eachNode(func(node string) {
		s.router.readAfterRepairs(ctx, node, func() time.Duration { return s.env.Timeout }, s.keys.latest)
	})
	clients.Wait()
}

func (s *store) client(ctx context.Context, i int) {
	rng := s.env.Rand(i)
	client := s.router.client(i, rng)
	defer client.Close()
	for s.env.Pace(ctx) {
		trouble := client.place()
		if s.mutation == history.Write {
			s.keys.turn(trouble.Outages, s.env.Seed)
		}
		r := s.next(rng, trouble)
		op := s.call(ctx, client.Session, rng, r)
		if op.Outcome == history.OK && r.F == history.Read {
			s.keys.read(r.Key, trouble.Recoveries)
		}
		client.after(ctx, op)
	}
}

func (s *store) next(rng *rand.Rand, trouble Trouble) Request {
	const canaries = 0.03 // the share of calls that go to keys which are not in use
	hot := s.keys.hot(rng)
	// A blind write just after a recovery would hide what the fault lost.
	unread := s.mutation == history.Write && hot.last != history.Null && hot.recoveries < trouble.Recoveries
	if s.env.mayRead() && (trouble.ReadsOnly || unread || rng.Float64() < s.reads) {
		if rng.Float64() < 4*canaries {
			return Request{F: history.Read, Key: s.keys.recent(rng)}
		}
		return Request{F: history.Read, Key: hot.key}
	}
	value := history.Int(s.env.Unique())
	if rng.Float64() < canaries {
		return Request{F: s.mutation, Key: s.keys.fresh(), Value: value}
	}
	if s.mutation == history.Write && !s.env.NoCAS && s.env.mayRead() && hot.last != history.Null && (rng.IntN(2) == 0 || !s.swapped.Load() && rng.IntN(4) > 0) {
		return Request{F: history.CAS, Key: hot.key, Value: "[" + hot.last + "," + value + "]"}
	}
	return Request{F: s.mutation, Key: hot.key, Value: value}
}

func (s *store) call(ctx context.Context, session *Session, rng *rand.Rand, r Request) history.Op {
	var op history.Op
	if r.F != history.Read && rng.Float64() < s.retries {
		home := session.Node()
		op = session.Retry(ctx, r, s.router.likely(rng), s.router.likely(rng))
		session.MoveTo(home)
	} else {
		op = session.Do(ctx, r)
	}
	s.note(r, op)
	return op
}

func (s *store) note(r Request, op history.Op) {
	s.ages.note(r, op)
	if op.Outcome != history.Fail {
		s.keys.used(r.Key, valueAfter(r, op))
	}
	if r.F == history.CAS && op.Outcome == history.OK && !op.Mismatch {
		s.swapped.Store(true)
	}
	if r.F != history.Read {
		s.progress.note(op)
	}
}

// valueAfter is what a register held just after an operation, or empty if that is not known.
func valueAfter(r Request, op history.Op) history.Value {
	switch {
	case op.Outcome != history.OK:
		return ""
	case r.F == history.Read || op.Mismatch:
		return op.Output
	case r.F == history.CAS:
		_, to := r.Swap()
		return to
	}
	return r.Value
}

// Probe writes to a key of its own, so that it hides nothing from the final reads.
func (s *store) Probe(ctx context.Context, session *Session) history.Op {
	r := Request{F: s.mutation, Key: s.keys.probe(), Value: history.Int(s.env.Unique())}
	op := session.Do(ctx, r)
	s.ages.note(r, op)
	s.router.note(op)
	return op
}

func (s *store) Final(ctx context.Context) bool {
	if s.ages != nil {
		return s.router.readUntilCaughtUp(ctx, s.keys.all(), s.ages)
	}
	return s.router.readEverywhere(ctx, s.keys.all(), s.env.Timeout, consensus.SameValue)
}

func checkStore(model linearizability.Model, same func(a, b history.Value) bool) func(context.Context, *history.History, Params) []verdict.Check {
	return func(ctx context.Context, h *history.History, p Params) []verdict.Check {
		checks := linearizability.CheckAll(ctx, h, linearizability.Options{Model: model, Porcupine: p.Porcupine, Time: p.TimeBudget, Memory: p.MemoryBudget})
		checks[0] = demandWrites(checks[0], h)
		return slices.Concat(checks, consensus.Replicas(h, same), consensus.Log(h, consensus.Bound(p.Bound)))
	}
}

// demandWrites takes back a pass if the load changed nothing: a store that only
// ever says "empty" is linearizable.
func demandWrites(check verdict.Check, h *history.History) verdict.Check {
	calm, hasCalm := h.Phase(history.Calm)
	for _, op := range h.Ops {
		if op.Outcome == history.OK && op.Writes() && !op.Mismatch && (!hasCalm || op.Call < calm.Start) {
			return check
		}
	}
	if check.Verdict == verdict.Valid {
		check.Verdict, check.Summary = verdict.Inconclusive, "No write succeeded during the load, so there was nothing to lose."
	}
	return check
}
