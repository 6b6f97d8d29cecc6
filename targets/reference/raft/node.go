// Package raft is a key-value server on Raft, with its own sockets, files and clock.
//
// It has three layers. The algorithm is the type node, which does no I/O: node.go, one file for each
// role, and log.go, reads.go, membership.go and transfer.go. A replica joins a node to its storage
// and its state machine. The server gives a replica real files, peers, clients and time.
//
// "§5.2" is a section of "In Search of an Understandable Consensus Algorithm" (Ongaro and
// Ousterhout, 2014), and "thesis §4.1" one of Ongaro's "Consensus: Bridging Theory and Practice".
package raft

import (
	"log"
	"math/rand/v2"
	"time"
)

const (
	heartbeatInterval = 20 * time.Millisecond
	// electionTimeout is the least. Each wait is drawn from it up to twice as much.
	electionTimeout = 100 * time.Millisecond
)

type role string

const (
	follower     role = "follower"
	preCandidate role = "pre-candidate"
	candidate    role = "candidate"
	leader       role = "leader"
)

// settings may have any values without harm to safety.
type settings struct {
	preVote       bool
	leaseReads    bool
	batch         int    // the most entries in one message
	snapshotEvery uint64 // applied entries
}

// hardState must be on disk, with the log, before any message that follows from it is sent (Figure 2).
type hardState struct {
	Self        identity
	CurrentTerm uint64
	VotedFor    identity
}

// rules are the decisions that a planted bug can replace. Each is by default the node's method of that name.
type rules struct {
	majority        func() int
	mayCommit       func(index uint64) bool
	followerCommit  func(m message) uint64
	knowsCommit     func() bool
	confirmingFrom  func() uint64
	leaseClock      func() time.Duration
	leaseLength     func() time.Duration
	holdsLease      func() bool
	restore         func(s snapshot)
	track           func(name string) *progress
	rejectStale     func(m message)
	hearLeader      func(m message)
	promiseClock    func() time.Duration
	changesConfig   func(entries []entry) bool
	startingConfig  func() configuration
	heardAtStart    func() time.Duration
	endsTerm        func(m message) bool
	upToDate        func(m message) bool
	onAppendEntries func(m message)
	needsHeartbeat  func(p *progress) bool
	mayRewind       func(p *progress, m message) bool
	transferExpired func() bool
	protectsLeader  func() bool
	promisedFrom    func(m message) time.Duration
	snapshotConfig  func(index uint64) configuration
}

// node is one server's part in the algorithm. Its owner sets now, calls step, submit or tick, and
// then produce. It saves what changed, calls saved, and sends what is in outbox.
type node struct {
	settings
	rules  rules
	rand   *rand.Rand
	logger *log.Logger
	now    time.Duration // on the monotonic clock

	hardState
	log         raftLog
	snapshot    snapshot
	stable      uint64 // the log is on disk up to here
	commitIndex uint64
	config      configuration // the latest in the log, committed or not (thesis §4.1)

	role       role
	leader     string
	heardAt    time.Duration // when a leader was last heard
	electionAt time.Duration
	elections  int // those that this node has begun since it last knew a leader
	votes      map[identity]bool
	lead       *leadership // nil unless it leads

	outbox []message
}

func newNode(s settings, random *rand.Rand, logger *log.Logger) *node {
	n := &node{settings: s, rand: random, logger: logger, role: follower}
	n.rules = rules{
		majority: n.majority, mayCommit: n.mayCommit, followerCommit: n.followerCommit,
		knowsCommit: n.knowsCommit, confirmingFrom: n.confirmingFrom, leaseClock: n.leaseClock,
		leaseLength: n.leaseLength, holdsLease: n.holdsLease, restore: n.restore, track: n.track,
		rejectStale: n.rejectStale, hearLeader: n.hearLeader, promiseClock: n.promiseClock,
		changesConfig: n.changesConfig, startingConfig: n.startingConfig, heardAtStart: n.heardAtStart,
		endsTerm: n.endsTerm, upToDate: n.upToDate, onAppendEntries: n.onAppendEntries,
		needsHeartbeat: n.needsHeartbeat, mayRewind: n.mayRewind, transferExpired: n.transferExpired,
		protectsLeader: n.protectsLeader, promisedFrom: n.promisedFrom, snapshotConfig: n.snapshotConfig,
	}
	return n
}

// start takes up what was on disk. The log must begin where the snapshot ends.
func (n *node) start(state hardState, s snapshot, entries raftLog) {
	n.hardState, n.snapshot, n.log = state, s, entries
	n.stable, n.commitIndex = entries.lastIndex(), s.Index
	n.config = n.rules.startingConfig()
	n.heardAt = n.rules.heardAtStart()
	n.resetElectionTimer()
}

// heardAtStart is now: the server may have answered a leader just before it went down, and that leader's lease relies on it.
func (n *node) heardAtStart() time.Duration { return n.rules.promiseClock() }

func (n *node) send(m message) {
	m.From = n.Self
	if m.Term == 0 {
		m.Term = n.CurrentTerm
	}
	n.outbox = append(n.outbox, m)
}

// step handles a message, beginning with the rules for all servers in Figure 2.
func (n *node) step(m message) {
	switch {
	case m.Kind >= propose:
		n.onRequest(m)
		return
	case (m.Kind == preVote || m.Kind == requestVote) && !m.Invited && n.rules.protectsLeader():
		return
	case m.Kind == preVote || m.Kind == preVoteReply && m.OK:
		// These name a term that has not begun.
	case n.rules.endsTerm(m):
		n.logger.Printf("term %d is over: %s is in term %d", n.CurrentTerm, m.From.Name, m.Term)
		n.CurrentTerm, n.VotedFor = m.Term, identity{}
		n.becomeFollower("")
	case m.Term < n.CurrentTerm:
		n.rules.rejectStale(m)
		return
	}
	switch m.Kind {
	case preVote:
		n.onPreVote(m)
	case requestVote:
		n.onRequestVote(m)
	case preVoteReply, requestVoteReply:
		n.onVoteReply(m)
	case appendEntries:
		n.rules.onAppendEntries(m)
	case installSnapshot:
		n.onInstallSnapshot(m)
	case appendReply:
		n.onAppendReply(m)
	case timeoutNow:
		n.onTimeoutNow(m)
	}
}

// endsTerm holds for a refused pre-vote too, which may be the only news of a later term while there is no leader (§5.1).
func (n *node) endsTerm(m message) bool { return m.Term > n.CurrentTerm }

// rejectStale tells the sender the current term (§5.1). The reply has no Serial: by the time that it
// arrives the sender may lead in this very term, and must not take it for news from a follower.
func (n *node) rejectStale(m message) {
	switch m.Kind {
	case appendEntries, installSnapshot:
		n.send(message{Kind: appendReply, To: m.From.Name})
	case requestVote:
		n.send(message{Kind: requestVoteReply, To: m.From.Name})
	}
}

// submit passes a client's request to the leader, which must be known.
func (n *node) submit(m message) {
	m.From, m.To, m.Term = n.Self, n.leader, n.CurrentTerm
	if n.role == leader {
		n.onRequest(m)
	} else {
		n.send(m)
	}
}

// wakeAt is when tick next has something to do.
func (n *node) wakeAt() time.Duration {
	if n.role == leader {
		return n.lead.heartbeatAt
	}
	return n.electionAt
}

func (n *node) tick() {
	switch {
	case n.now < n.wakeAt():
	case n.role == leader:
		n.onHeartbeatTimeout()
	default:
		n.onElectionTimeout()
	}
}

// produce does the leader's work for all the inputs since the last call, so that they share messages.
func (n *node) produce() {
	if n.role == leader {
		n.promoteLearners()
		n.serveReads()
		n.replicate()
		n.continueTransfer()
	}
}

// saved says that the hard state, the snapshot and the whole log are on disk.
func (n *node) saved() {
	n.stable = n.log.lastIndex()
	if n.role == leader {
		n.advanceCommitIndex()
	}
}

// compact takes a snapshot of the state machine at an applied index (§7). Some of the entries that it
// covers stay in memory, so that a follower that is only a little behind does not need it.
func (n *node) compact(index uint64, state []byte) {
	n.snapshot = snapshot{Index: index, Term: n.log.term(index), Config: n.rules.snapshotConfig(index), State: state}
	if keep := n.snapshotEvery / 2; index > n.log.base+keep {
		n.log.discardThrough(index-keep, n.log.term(index-keep))
	}
}
