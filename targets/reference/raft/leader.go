package raft

import (
	"cmp"
	"slices"
	"time"
)

const (
	// quorumInterval is the longest election timeout. A leader that hears no majority in one steps down (thesis §6.2).
	quorumInterval = 2 * electionTimeout
	// batchesInFlight bounds what is sent to a follower ahead of its answers (thesis §10.2.2).
	batchesInFlight = 16
)

// leadership is the state that lasts for one term as leader.
type leadership struct {
	peers         map[string]*progress
	serial        uint64 // of the last message to any follower
	heartbeatAt   time.Duration
	heartbeatDue  bool
	checkQuorumAt time.Duration
	reads         []read

	transferee    string
	transferUntil time.Duration
	transferSent  bool
	invited       bool // a timeoutNow went out in this term
}

// progress is what the leader knows of another server.
type progress struct {
	identity              // a learner's incarnation is 0 until it answers
	nextIndex, matchIndex uint64
	toldCommit            uint64
	// While it is not known where the logs match, one batch is sent, and then only heartbeats until an answer.
	probing, probeSent bool

	// Replies to messages up to trackedAt may be from an earlier life of the server.
	// Rejections of those up to rewoundAt have been acted on.
	trackedAt, rewoundAt uint64

	// The Serial and Sent of the latest message that it answered.
	serial uint64
	sent   time.Duration
	active bool
}

func (n *node) becomeLeader() {
	n.logger.Printf("elected leader in term %d, with the log at index %d", n.CurrentTerm, n.log.lastIndex())
	n.role, n.leader, n.elections = leader, n.Self.Name, 0
	n.lead = &leadership{heartbeatAt: n.now + heartbeatInterval, checkQuorumAt: n.now + quorumInterval}
	n.trackMembers()
	n.appendEntry(entry{})
}

func (n *node) appendEntry(e entry) {
	e.Index, e.Term = n.log.lastIndex()+1, n.CurrentTerm
	n.putEntries(e)
}

// onRequest takes a request only in the term that it was made for. So the server that made it
// knows that a proposal is lost once it has applied an entry of a later term.
func (n *node) onRequest(m message) {
	switch {
	case n.role != leader || m.Term != n.CurrentTerm:
		n.refuse(m)
	case m.Kind == readIndex:
		n.lead.reads = append(n.lead.reads, read{from: m.From.Name, request: m.Request})
	case n.lead.transferee != "":
		n.refuse(m)
	case m.Kind == transferLeadership:
		n.onTransferLeadership(m)
	case m.Change != nil:
		n.onChange(m)
	default:
		n.appendEntry(entry{Request: m.Request, Command: m.Command})
	}
}

func (n *node) refuse(m message) {
	n.send(message{Kind: refusal, To: m.From.Name, Request: m.Request})
}

func (n *node) onHeartbeatTimeout() {
	n.lead.heartbeatDue, n.lead.heartbeatAt = true, n.now+heartbeatInterval
	if n.now < n.lead.checkQuorumAt {
		return
	}
	active := 0
	for _, voter := range n.config.Voters {
		if voter == n.Self {
			active++
		} else if p := n.lead.peers[voter.Name]; p.active {
			active, p.active = active+1, false
		}
	}
	n.lead.checkQuorumAt = n.now + quorumInterval
	if active < n.rules.majority() {
		n.logger.Printf("only %d of %d voters are answering", active, len(n.config.Voters))
		n.becomeFollower("")
	}
}

// replicate sends each follower the entries that it lacks, or else a heartbeat if there is news or one is due.
func (n *node) replicate() {
	for _, name := range n.config.names() {
		p := n.lead.peers[name]
		if p == nil {
			continue
		}
		before := n.lead.serial
		for n.mayAppend(p) {
			n.sendNext(p)
		}
		if n.lead.serial == before && n.rules.needsHeartbeat(p) {
			n.sendEntries(p, max(p.nextIndex-1, n.log.base), nil)
		}
	}
	n.lead.heartbeatDue = false
}

// needsHeartbeat includes a server that has never answered, since a heartbeat is what makes up for a lost probe.
func (n *node) needsHeartbeat(p *progress) bool {
	return n.lead.heartbeatDue || !p.probing && p.toldCommit < min(n.commitIndex, p.nextIndex-1)
}

func (n *node) mayAppend(p *progress) bool {
	if p.probing {
		return !p.probeSent
	}
	return p.nextIndex <= n.log.lastIndex() && p.nextIndex-p.matchIndex <= uint64(batchesInFlight*n.batch)
}

func (n *node) sendNext(p *progress) {
	if p.nextIndex <= n.log.base {
		n.logger.Printf("sending %s the snapshot at index %d", p.Name, n.snapshot.Index)
		n.sendTo(p, message{Kind: installSnapshot, Snapshot: new(n.snapshot)})
		p.nextIndex, p.probing = n.snapshot.Index+1, true
	} else {
		entries := n.log.after(p.nextIndex - 1)
		entries = entries[:min(len(entries), n.batch)]
		n.sendEntries(p, p.nextIndex-1, entries)
		if !p.probing {
			p.nextIndex += uint64(len(entries))
		}
	}
	p.probeSent = p.probing
}

func (n *node) sendEntries(p *progress, after uint64, entries []entry) {
	p.toldCommit = min(n.commitIndex, after+uint64(len(entries)))
	n.sendTo(p, message{Kind: appendEntries, Index: after, LogTerm: n.log.term(after), Entries: entries, Commit: n.commitIndex})
}

func (n *node) sendTo(p *progress, m message) {
	n.lead.serial++
	m.To, m.Serial, m.Sent = p.Name, n.lead.serial, n.rules.leaseClock()
	n.send(m)
}

func (n *node) onAppendReply(m message) {
	p := n.senderOf(m)
	if p == nil {
		return
	}
	if p.active = true; m.Serial > p.serial {
		p.serial, p.sent = m.Serial, n.rules.promisedFrom(m)
	}
	switch {
	case m.OK:
		p.matchIndex = max(p.matchIndex, min(m.Index, n.log.lastIndex()))
		if p.matchIndex+1 >= p.nextIndex {
			p.nextIndex, p.probing = p.matchIndex+1, false
		}
		n.advanceCommitIndex()
	case n.rules.mayRewind(p, m):
		n.logger.Printf("%s lacks entry %d, going back to %d", p.Name, m.Index, max(m.Hint, p.matchIndex))
		p.nextIndex, p.rewoundAt = max(m.Hint, p.matchIndex)+1, n.lead.serial
		p.probing, p.probeSent = true, false
	}
}

// mayRewind says that a rejection is news. One that comes after a snapshot was sent means that the snapshot was lost.
func (n *node) mayRewind(p *progress, m message) bool {
	return m.Serial > p.rewoundAt && m.Index > p.matchIndex
}

// agreed returns the highest value that a majority of the voters has reached.
func agreed[T cmp.Ordered](n *node, own T, of func(*progress) T) T {
	values := make([]T, 0, 7)
	for _, voter := range n.config.Voters {
		if voter == n.Self {
			values = append(values, own)
		} else {
			values = append(values, of(n.lead.peers[voter.Name]))
		}
	}
	slices.Sort(values)
	return values[len(values)-n.rules.majority()]
}

func (n *node) advanceCommitIndex() {
	index := agreed(n, n.stable, func(p *progress) uint64 { return p.matchIndex })
	if index <= n.commitIndex || !n.rules.mayCommit(index) {
		return
	}
	n.commitIndex = index
	// A leader that removes itself leads until that is committed (thesis §4.2.2).
	if n.config.Index <= index && !n.config.isVoter(n.Self) {
		n.lead.heartbeatDue = true
		n.replicate()
		n.becomeFollower("")
	}
}

// mayCommit counts replicas only for an entry of the current term (§5.4.2 and Figure 8).
func (n *node) mayCommit(index uint64) bool { return n.log.term(index) == n.CurrentTerm }
