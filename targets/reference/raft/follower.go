package raft

import "time"

func (n *node) becomeFollower(of string) {
	if n.role == leader {
		n.logger.Printf("stepping down in term %d", n.CurrentTerm)
		n.resetElectionTimer()
	}
	if of != "" && of != n.leader {
		n.logger.Printf("following %s in term %d", of, n.CurrentTerm)
	}
	n.role, n.leader, n.lead = follower, of, nil
}

func (n *node) hearLeader(m message) {
	n.becomeFollower(m.From.Name)
	n.heardAt, n.elections = n.rules.promiseClock(), 0
	n.resetElectionTimer()
}

// protectsLeader says that a leader was heard so lately that candidates are to be ignored (§6).
// It keeps a removed server from disrupting the cluster, and it is the promise behind a lease.
func (n *node) protectsLeader() bool {
	return n.role == leader || n.rules.promiseClock()-n.heardAt < electionTimeout
}

// promiseClock must not step, or the promise could end before the lease that relies on it.
func (n *node) promiseClock() time.Duration { return n.now }

// upToDate is the election restriction (§5.4.1).
func (n *node) upToDate(m message) bool {
	return m.LogTerm > n.log.lastTerm() || m.LogTerm == n.log.lastTerm() && m.Index >= n.log.lastIndex()
}

// onPreVote says whether the sender could get this vote, and promises nothing (thesis §9.6).
func (n *node) onPreVote(m message) {
	reply := message{Kind: preVoteReply, To: m.From.Name}
	if m.Term > n.CurrentTerm && n.rules.upToDate(m) {
		reply.OK, reply.Term = true, m.Term
	}
	n.send(reply)
}

// onRequestVote does not consult the configuration, which may be older than the candidate's (thesis §4.1).
func (n *node) onRequestVote(m message) {
	granted := (n.VotedFor == identity{} || n.VotedFor == m.From) && n.rules.upToDate(m)
	if granted {
		n.logger.Printf("voting for %s in term %d", m.From.Name, m.Term)
		n.VotedFor = m.From
		n.becomeFollower(n.leader)
		n.resetElectionTimer()
	} else {
		n.logger.Printf("refusing a vote to %s in term %d", m.From.Name, m.Term)
	}
	n.send(message{Kind: requestVoteReply, To: m.From.Name, OK: granted})
}

// onAppendEntries is the receiver of Figure 2.
func (n *node) onAppendEntries(m message) {
	n.rules.hearLeader(m)
	switch {
	case m.Index < n.commitIndex:
		// The entry may be compacted, but committed entries are the same in the leader's log (§5.4).
		n.acknowledge(m, n.commitIndex)
	case !n.log.has(m.Index, m.LogTerm):
		n.reject(m, n.hintBefore(m.Index))
	default:
		n.appendNew(m.Entries)
		n.commitIndex = max(n.commitIndex, n.rules.followerCommit(m))
		n.acknowledge(m, m.Index+uint64(len(m.Entries)))
	}
}

func (n *node) acknowledge(m message, index uint64) {
	n.send(message{Kind: appendReply, To: m.From.Name, Serial: m.Serial, Sent: m.Sent, Index: index, OK: true})
}

func (n *node) reject(m message, hint uint64) {
	n.send(message{Kind: appendReply, To: m.From.Name, Serial: m.Serial, Sent: m.Sent, Index: m.Index, Hint: hint})
}

// followerCommit stops at the last entry of the message, since any that follow it here may be from another leader.
func (n *node) followerCommit(m message) uint64 {
	return min(m.Commit, m.Index+uint64(len(m.Entries)))
}

// hintBefore passes over all the entries of a conflicting term at once (§5.3).
func (n *node) hintBefore(conflict uint64) uint64 {
	if conflict > n.log.lastIndex() {
		return n.log.lastIndex()
	}
	hint := conflict - 1
	for hint > n.commitIndex && n.log.term(hint) == n.log.term(conflict) {
		hint--
	}
	return hint
}

// appendNew truncates only at a conflict, because a late message must not take back what a newer one brought.
func (n *node) appendNew(entries []entry) {
	for len(entries) > 0 && n.log.has(entries[0].Index, entries[0].Term) {
		entries = entries[1:]
	}
	if len(entries) == 0 {
		return
	}
	if first := entries[0].Index; first <= n.log.lastIndex() {
		n.logger.Printf("truncating entries %d to %d, which conflict with the leader's", first, n.log.lastIndex())
	}
	n.putEntries(entries...)
}

// onInstallSnapshot is the receiver of Figure 13, with the snapshot in one chunk.
func (n *node) onInstallSnapshot(m message) {
	n.rules.hearLeader(m)
	switch s := *m.Snapshot; {
	case s.Index <= n.commitIndex:
	case n.log.has(s.Index, s.Term):
		n.commitIndex = s.Index
	default:
		n.logger.Printf("installing a snapshot from %s at index %d", m.From.Name, s.Index)
		n.rules.restore(s)
	}
	n.acknowledge(m, n.commitIndex)
}

func (n *node) restore(s snapshot) {
	n.log.discardThrough(s.Index, s.Term)
	n.snapshot, n.commitIndex, n.stable = s, s.Index, s.Index
	n.adopt(s.Config)
}
