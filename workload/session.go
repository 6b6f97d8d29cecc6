package workload

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/history"
)

// Session is one client of a run. It records every call, and after an unknown
// outcome it goes on as a new process with a new Client, since the old call
// may still be under way. It is not safe for concurrent use.
type Session struct {
	// Timeout is how long a call waits. It starts as the Env's.
	Timeout time.Duration

	env     *Env
	node    string
	process int
	client  Client
	// answered is what Answered returns.
	answered bool
}

// Session returns a new client that talks to a node.
func (e *Env) Session(node string) *Session {
	return &Session{Timeout: e.Timeout, env: e, node: node, process: e.newProcess()}
}

func (e *Env) newProcess() int { return int(e.processes.Add(1) - 1) }

// Node is the node that the session talks to.
func (s *Session) Node() string { return s.node }

// Answered reports whether the node itself ended the last call, with a success or a
// definite refusal. A call that never reached it has failed, but was not answered.
func (s *Session) Answered() bool { return s.answered }

// MoveTo makes the session talk to another node.
func (s *Session) MoveTo(node string) {
	if node != s.node {
		s.Close()
		s.node = node
	}
}

// Close lets go of the session's client.
func (s *Session) Close() {
	if s.client != nil {
		_ = s.client.Close() // whatever it had to say about its calls is already recorded
		s.client = nil
	}
}

// Do makes one call and records it.
func (s *Session) Do(ctx context.Context, r Request) history.Op {
	return s.record(r, func(*history.Op) (Reply, error) { return s.attempt(ctx, r) })
}

// Retry makes one call that, while its outcome is unknown, is sent again under
// the same ID to each of the given nodes in turn. It is recorded as one
// operation. Only a target that Deduplicates may be called in this way.
func (s *Session) Retry(ctx context.Context, r Request, nodes ...string) history.Op {
	r.ID = s.env.Unique()
	return s.record(r, func(op *history.Op) (Reply, error) {
		reply, first := s.attempt(ctx, r)
		if first == nil || IsNotApplied(first) || IsUnreadable(first) {
			return reply, first
		}
		for _, node := range nodes {
			if ctx.Err() != nil {
				break
			}
			s.Close()
			s.node, op.Route = node, &history.Route{RetriedAt: append(op.Detour().RetriedAt, node)}
			if reply, err := s.attempt(ctx, r); err == nil || IsUnreadable(err) {
				return reply, err
			}
		}
		// A later refusal says nothing about the first attempt.
		return Reply{}, first
	})
}

func (s *Session) record(r Request, call func(*history.Op) (Reply, error)) history.Op {
	op := history.Op{Process: s.process, F: r.F, Node: s.node, Key: r.Key, Input: r.Value}
	s.env.Recorder.Invoke(&op)
	reply, err := call(&op)
	Conclude(&op, reply, err)
	s.answered = err == nil || IsNotApplied(err) && s.client != nil && !errors.Is(err, cluster.ErrRefused)
	if by := s.answerer(); by != op.Node && (s.answered || op.Unreadable) {
		op.Route = &history.Route{AnsweredBy: by, RetriedAt: op.Detour().RetriedAt}
	}
	if op.Outcome == history.Unknown {
		s.Close()
		s.process = s.env.newProcess()
	}
	s.env.Recorder.Complete(&op)
	s.env.outcomes[op.Outcome].Add(1)
	if op.Outcome == history.OK && op.Writes() && !op.Mismatch {
		s.env.written.Store(true)
		s.env.lastWritten.Store(op.Node, max(op.Call, s.env.LastWritten(op.Node)))
		if s.env.Wrote != nil {
			s.env.Wrote(op.Node)
		}
	}
	s.env.backlog.note(op)
	return op
}

// answerer is the node that the last reply came from. A message node may pass a request on to another.
func (s *Session) answerer() string {
	if c, ok := s.client.(interface{ Answerer() string }); ok {
		return cmp.Or(c.Answerer(), s.node)
	}
	return s.node
}

// Conclude fills in how a call ended. An error that is context.DeadlineExceeded itself means that no answer came.
func Conclude(op *history.Op, reply Reply, err error) {
	if err == nil {
		op.Outcome, op.Output, op.Mismatch = history.OK, reply.Value, reply.Mismatch
		return
	}
	coded, _ := errors.AsType[codedError](err)
	op.Outcome, op.Error, op.Unreadable = history.Unknown, err.Error(), IsUnreadable(err)
	if code := int16(coded.code); int(code) == int(coded.code) {
		op.Code = code
	}
	if IsNotApplied(err) {
		op.Outcome = history.Fail
	} else if err == context.DeadlineExceeded { //nolint:errorlint // a wrapped one is a node's own report of a timeout
		op.Error, op.TimedOut = "timed out", true
	}
}

// grace is how long a call may go on after its phase has ended, so that a run
// with no faults does not end in a round of unknown outcomes.
const grace = 100 * time.Millisecond

func (s *Session) attempt(phase context.Context, r Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(phase), s.Timeout)
	defer cancel()
	defer context.AfterFunc(phase, func() { time.AfterFunc(grace, cancel) })()
	if s.client == nil {
		client, err := s.env.Open(ctx, s.node)
		if err != nil {
			return Reply{}, NotApplied(err)
		}
		s.client = client
	}
	reply, err := s.client.Invoke(ctx, r)
	if err != nil && !IsNotApplied(err) && !IsUnreadable(err) && ctx.Err() != nil {
		err = context.DeadlineExceeded
	}
	return reply, err
}
