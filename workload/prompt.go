package workload

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/history"
)

// A fault soon has every ordinary client waiting for an answer, so that nobody calls at the moments which matter: when
// a new leader has just been elected, or an old one wakes. Spare clients go on calling at a steady beat while that lasts.
const (
	beatsPerScale = 8
	sparesPerNode = 12
	// longestTail is the most writes that a node gets at once as it is cut off. A leader then has a long tail of entries that no other node has.
	longestTail = 6
)

// lastWrite is the latest acknowledged write.
type lastWrite struct {
	key history.Value
	at  time.Time
	// outages is the Trouble's count by then.
	outages int
	// resumed says that it was the first after writes had stopped, and so may be a new leader's first.
	resumed bool
}

// progress follows whether writes succeed.
type progress struct {
	env *Env
	// news has a channel for each node's spare clients, to wake them between two beats.
	news map[string]chan struct{}

	mu   sync.Mutex
	last *lastWrite
	// taking are the nodes whose latest write succeeded, and refused says that one of them has failed another since.
	taking  map[string]bool
	refused bool
}

func newProgress(env *Env) *progress {
	p := &progress{env: env, news: map[string]chan struct{}{}, taking: map[string]bool{}}
	for _, node := range env.Nodes {
		p.news[node] = make(chan struct{}, 1)
	}
	return p
}

func (p *progress) beat() time.Duration {
	return max(min(p.env.Scale, p.env.failover())/beatsPerScale, 5*time.Millisecond)
}

// usualGap is a time without a write that the rate alone may explain.
func (p *progress) usualGap() time.Duration {
	if p.env.Rate == 0 {
		return 0
	}
	return time.Duration(6 * float64(time.Second) / p.env.Rate)
}

// state returns the latest write, or nil, and whether writes may have stopped since.
func (p *progress) state(t Trouble) (last *lastWrite, stopped bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last, p.last != nil && (p.refused || p.last.outages != t.Outages || time.Since(p.last.at) > 2*p.beat()+p.usualGap())
}

// note takes in how a write ended.
func (p *progress) note(op history.Op) {
	trouble, ok := p.env.Trouble(op.Node), op.Outcome == history.OK
	_, stopped := p.state(trouble)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refused, p.taking[op.Node] = p.refused || !ok && p.taking[op.Node], ok
	if !ok || op.Mismatch {
		return
	}
	p.last, p.refused = &lastWrite{op.Key, time.Now(), trouble.Outages, stopped}, false
	for node := range p.news {
		if stopped || p.env.Trouble(node).Fault != 0 {
			offer(p.news[node])
		}
	}
}

// prompt runs the spare clients of one node until ctx ends. While writes have stopped, they write, and read the key of the
// latest write. They read the first write that succeeds again at once, and the later ones too while their node is cut off or paused.
func (s *store) prompt(ctx context.Context, node string) {
	beat, rng := s.progress.beat(), s.env.Rand(-2-slices.Index(s.env.Nodes, node))
	// How many beats have passed depends on timing, so the tails have a stream of their own, and a seed repeats them.
	tails := rand.New(rand.NewPCG(rng.Uint64(), 0))
	clients := &spares{store: s, node: node, calls: make(chan func(*Session), sparesPerNode)}
	defer clients.close()
	var reads, writes lane
	var asked *lastWrite
	var fault int
	alerts, askable := make(chan struct{}, 1), time.Now()
	s.env.alerts.Store(node, alerts)
	for {
		alerted := false
		select {
		case <-alerts:
			alerted = true
		case <-ctx.Done():
			return
		case <-s.progress.news[node]:
		case <-time.After(beat/2 + time.Duration(rng.Int64N(int64(beat)))):
		}
		trouble := s.env.Trouble(node)
		last, stopped := s.progress.state(trouble)
		if !trouble.Unasked {
			askable = time.Now()
		}
		// The writes that succeed soon after a fault has begun were on their way before it.
		if last == nil || trouble.Down || !s.env.mayRead() || trouble.Unasked && last.at.Sub(askable) < s.env.failover()/2 {
			continue
		}
		write := func() Request { return Request{F: s.mutation, Key: s.keys.spare(), Value: history.Int(s.env.Unique())} }
		if trouble.Fault > fault && trouble.Leads && !trouble.ReadsOnly && writes.waiting.Load() < longestTail/2 {
			for range tails.IntN(2) * longestTail {
				clients.call(ctx, &writes, writeLead, write)
			}
		}
		fault = max(fault, trouble.Fault)
		var lead float64
		switch {
		case last != asked && (last.resumed || trouble.Fault != 0 && reads.due(beat)):
			lead = checkLead
		case trouble.Fault != 0:
		case stopped && alerted:
			lead = writeLead
		case stopped && reads.due(beat) && (reads.refused.Load() || reads.due(3*beat)):
			lead = readLead
		case time.Since(reads.latest) > max(s.env.Scale, 10*s.progress.usualGap()):
			lead = surgeLead // a node that is cut off may take no new session, so the spares keep theirs open
		}
		if lead > 0 && clients.call(ctx, &reads, lead, func() Request { return Request{F: history.Read, Key: last.key} }) {
			asked = last
		}
		// A node that is cut off is the least likely to take a write, unless no other may be sent one.
		gap := beat
		if trouble.Fault != 0 && slices.ContainsFunc(s.env.Nodes, func(other string) bool { return other != node && !s.env.Trouble(other).ReadsOnly }) {
			gap *= 5
		}
		if lead = writeLead; writes.told.Swap(false) || alerted && trouble.Fault == 0 && writes.waiting.Load() == 0 {
			lead, gap = checkLead, 0
		}
		if stopped && !trouble.ReadsOnly && writes.due(gap) {
			clients.call(ctx, &writes, lead, write)
		}
	}
}

// lane is the reads or the writes of a node's spare clients.
type lane struct {
	latest  time.Time
	waiting atomic.Int32
	// refused says that the latest call to end did not succeed, and told that one was turned down after a long wait. The node has then just had news.
	refused, told atomic.Bool
}

// due spaces the calls out while earlier ones go unanswered, so that the few spares last through a failover.
func (l *lane) due(beat time.Duration) bool {
	return time.Since(l.latest) >= beat/2+3*beat*time.Duration(l.waiting.Load())
}

// spares are the spare clients of one node. Each starts when it is first needed.
type spares struct {
	*store
	node    string
	calls   chan func(*Session)
	started int32
	busy    atomic.Int32
	running sync.WaitGroup
}

// call starts a call, and reports whether there was a client and a turn for it.
func (s *spares) call(ctx context.Context, l *lane, lead float64, request func() Request) bool {
	if s.busy.Load() == sparesPerNode || !s.env.hurry(lead) {
		return false
	}
	if s.busy.Add(1) > s.started {
		s.started++
		s.running.Go(func() {
			session := s.env.Session(s.node)
			defer session.Close()
			for call := range s.calls {
				call(session)
			}
		})
	}
	r := request()
	l.latest = time.Now()
	l.waiting.Add(1)
	s.calls <- func(session *Session) {
		op := session.Do(ctx, r)
		if s.note(r, op); r.F != history.Read && op.Outcome == history.Fail {
			s.keys.giveBack(r.Key)
		}
		// Between many faults, the spares may leave the ordinary clients too few turns for a run to have its compare-and-set.
		if r.F == history.Write && op.Outcome == history.OK && !s.swapped.Load() && !s.env.NoCAS && s.env.hurry(checkLead) {
			swap := Request{F: history.CAS, Key: r.Key, Value: "[" + r.Value + "," + history.Int(s.env.Unique()) + "]"}
			s.note(swap, session.Do(ctx, swap))
		}
		l.waiting.Add(-1)
		s.busy.Add(-1)
		if l.refused.Store(op.Outcome != history.OK); op.Outcome == history.Fail && op.Return-op.Call > s.progress.beat() {
			l.told.Store(true)
			offer(s.progress.news[s.node])
		}
	}
	return true
}

func (s *spares) close() {
	close(s.calls)
	s.running.Wait()
}
