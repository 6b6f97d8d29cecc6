package raft

import (
	"math"
	"slices"
	"time"
)

// maxDrift is the greatest ratio between two servers' clock rates under which a lease is safe.
// The target file claims the same.
const maxDrift = 1.5

// read is a request for a read index: an index such that a state machine that has applied
// it has every write that was acknowledged before the request (thesis §6.4).
type read struct {
	from    string
	request uint64
	index   uint64
	// serial is the first message whose answers show that this node still led. It is 0 until index is chosen.
	serial uint64
}

func (n *node) serveReads() {
	if len(n.lead.reads) == 0 || !n.rules.knowsCommit() {
		return
	}
	leased := n.leaseReads && n.rules.holdsLease()
	for i := range n.lead.reads {
		if r := &n.lead.reads[i]; r.serial == 0 {
			r.index, r.serial = n.commitIndex, n.rules.confirmingFrom()
			n.lead.heartbeatDue = n.lead.heartbeatDue || !leased
		}
	}
	confirmed := agreed(n, math.MaxUint64, func(p *progress) uint64 { return p.serial })
	n.lead.reads = slices.DeleteFunc(n.lead.reads, func(r read) bool {
		done := leased || r.serial <= confirmed
		if done {
			n.send(message{Kind: readIndexReply, To: r.from, Request: r.request, Index: r.index})
		}
		return done
	})
}

// knowsCommit is false until the leader has committed an entry of its own. Before that, its
// commit index may be behind its predecessor's (§8).
func (n *node) knowsCommit() bool { return n.log.term(n.commitIndex) == n.CurrentTerm }

// confirmingFrom is the next message. Answers to earlier ones may have been on their way for any length of time.
func (n *node) confirmingFrom() uint64 { return n.lead.serial + 1 }

// leaseClock must neither step nor stand still while the process does.
func (n *node) leaseClock() time.Duration { return n.now }

// leaseLength ends, on the slowest clock, a tenth before an election timeout ends on the fastest (thesis §6.4.1).
func (n *node) leaseLength() time.Duration {
	return time.Duration(float64(electionTimeout) * 0.9 / maxDrift)
}

// holdsLease says that no other leader can exist yet. An invited candidate is not held back by the
// voters' promises, and an invitation can arrive at any time, so one ends leases for the term.
func (n *node) holdsLease() bool { return !n.lead.invited && n.promised() }

// promisedFrom counts the promise in a reply from when the leader sent its message, which is before the follower heard it.
func (n *node) promisedFrom(m message) time.Duration { return m.Sent }

// promised says that a majority still protects this leader.
func (n *node) promised() bool {
	now := n.rules.leaseClock()
	return now < agreed(n, math.MaxInt64, func(p *progress) time.Duration {
		if p.serial == 0 {
			return math.MinInt64
		}
		return p.sent + n.rules.leaseLength()
	})
}
