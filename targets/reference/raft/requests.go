package raft

import (
	"errors"
	"slices"
	"time"
)

const requestTimeout = 500 * time.Millisecond

var (
	// errNotApplied is a promise that the request has changed nothing, and never will.
	errNotApplied = errors.New("not applied")
	errUnknown    = errors.New("the outcome is unknown")
)

// request is a client's call that waits in the replica that took it.
type request struct {
	message // a propose, readIndex or transferLeadership
	// done is called once. For a read, the replica's state is then fresh enough to answer from.
	done func(previous, error)

	deadline time.Duration
	indexed  bool // a read has its index, in Index
}

func (r *replica) submit(m message, done func(previous, error)) {
	n := r.wake()
	if n.leader == "" {
		done(previous{}, errNotApplied)
		return
	}
	m.Request, m.Term = r.newRequest(), n.CurrentTerm
	q := &request{message: m, done: done, deadline: n.now + requestTimeout}
	r.requests = append(r.requests, q)
	r.passOn(q)
}

func (r *replica) nextRequest() uint64 {
	r.lastRequest++
	return r.lastRequest
}

// finish ends the requests that match.
func (r *replica) finish(before previous, err error, matches func(*request) bool) {
	r.requests = slices.DeleteFunc(r.requests, func(q *request) bool {
		if !matches(q) {
			return false
		}
		q.done(before, err)
		return true
	})
}

func (r *replica) onAnswer(m message) {
	if m.Kind == refusal {
		r.finish(previous{}, errNotApplied, func(q *request) bool { return q.Request == m.Request })
	} else if i := slices.IndexFunc(r.requests, func(q *request) bool { return q.Request == m.Request }); i >= 0 {
		r.requests[i].Index, r.requests[i].indexed = m.Index, true
	}
}

// onApplied also ends the proposals of earlier terms. Terms only rise along the log, so those can no longer be committed.
func (r *replica) onApplied(e entry, before previous) {
	r.finish(before, nil, func(q *request) bool { return q.Request == e.Request })
	r.finish(previous{}, errNotApplied, func(q *request) bool { return q.Kind == propose && q.Term < e.Term })
}

// abandonProposals is for when a snapshot comes in place of entries, since it does not say which proposals it holds.
func (r *replica) abandonProposals() {
	r.finish(previous{}, errUnknown, func(q *request) bool { return q.Kind == propose })
}

// settleRequests ends the requests that no entry answers.
func (r *replica) settleRequests() {
	n := r.node
	r.finish(previous{}, nil, func(q *request) bool {
		return q.indexed && q.Index <= r.lastApplied || q.Kind == transferLeadership && q.Term < n.CurrentTerm && n.leader != ""
	})
	r.finish(previous{}, errNotApplied, r.mayRefuse)
	r.finish(previous{}, errUnknown, func(q *request) bool { return n.now >= q.deadline })
}

// hopelessRead is true only of reads, since a proposal that has lost its leader may be committed by the next one.
func (r *replica) hopelessRead(q *request) bool {
	n := r.node
	return q.Kind == readIndex && (n.now >= q.deadline || !q.indexed && (q.Term < n.CurrentTerm || n.leader == ""))
}
