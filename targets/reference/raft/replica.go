package raft

import (
	"fmt"
	"hash/crc32"
	"log"
	"math/rand/v2"
	"time"
)

// surroundings is all that a replica has of the world.
type surroundings struct {
	folder folder
	// send may lose, delay or reorder messages. It must not deliver a proposal twice.
	send      func(message)
	monotonic func() time.Duration
	wall      func() time.Time
	rand      *rand.Rand
	logger    *log.Logger
}

// replica runs a node: it saves what the node decides, sends its messages, applies its committed
// entries and answers its clients. Call flush after any number of inputs. After an error it must not be used.
type replica struct {
	surroundings
	node    *node
	storage *storage

	store       *store
	lastApplied uint64
	members     configuration // as of lastApplied

	requests    []*request // oldest first
	lastRequest uint64

	savedState    hardState
	savedSnapshot uint64
	snapshotDue   bool

	// These are the rules that a planted bug can replace.
	goesBeforeSave func(message) bool
	saveRecord     func(record) error
	mayRefuse      func(*request) bool
	passOn         func(*request)
	settle         func()
	newRequest     func() uint64
	abandon        func()
	saveSnapshot   func() error
}

func newReplica(s settings, world surroundings) *replica {
	r := &replica{surroundings: world, node: newNode(s, world.rand, world.logger), storage: newStorage(world.folder, world.logger)}
	// An answer to a request from before a restart must not pass for the answer to a new one.
	r.lastRequest = world.rand.Uint64() >> 1
	// A leader may write to its own disk while its followers write to theirs (thesis §10.2.1).
	r.goesBeforeSave = func(m message) bool { return m.Kind == appendEntries }
	r.saveRecord = r.storage.append
	r.mayRefuse = r.hopelessRead
	r.passOn = func(q *request) { r.node.submit(q.message) }
	r.settle = r.settleRequests
	r.newRequest = r.nextRequest
	r.abandon = r.abandonProposals
	r.saveSnapshot = r.snapshotThenCheckpoint
	return r
}

// start recovers from the folder. If that is empty, the server is a founder, or if it joins, a new incarnation.
func (r *replica) start(name string, founders []string, joins bool) error {
	found, err := r.storage.load()
	if err != nil {
		return err
	}
	if found.state.Self.Name == "" {
		if found.state.Self = (identity{name, founder}); joins {
			found.state.Self.Incarnation += 1 + r.rand.Uint64N(1<<52)
		}
	} else if found.state.Self.Name != name {
		return fmt.Errorf("the data folder belongs to %s", found.state.Self.Name)
	}
	if found.snapshot.Index == 0 {
		for _, name := range founders {
			found.snapshot.Config.Voters = append(found.snapshot.Config.Voters, identity{name, founder})
		}
	}
	// A crash can come between saving a leader's snapshot and saving its term.
	if found.snapshot.Term > found.state.CurrentTerm {
		found.state.CurrentTerm, found.state.VotedFor = found.snapshot.Term, identity{}
	}
	n := r.wake()
	n.start(found.state, found.snapshot, found.log)
	r.logger.Printf("starting as %v in term %d, with a snapshot at index %d and the log up to %d", n.Self, n.CurrentTerm, n.snapshot.Index, n.log.lastIndex())
	if err := r.checkpoint(); err != nil {
		return err
	}
	return r.loadSnapshot()
}

// wake reads the clock anew for each input, since a lease is only safe by a time from after the input came.
func (r *replica) wake() *node {
	r.node.now = r.monotonic()
	return r.node
}

func (r *replica) receive(m message) {
	if m.Kind == readIndexReply || m.Kind == refusal {
		r.onAnswer(m)
	} else {
		r.wake().step(m)
	}
}

// wakeAt is the latest time for the next flush.
func (r *replica) wakeAt() time.Duration {
	if len(r.requests) > 0 {
		return min(r.node.wakeAt(), r.requests[0].deadline)
	}
	return r.node.wakeAt()
}

func (r *replica) flush() error {
	n := r.wake()
	n.tick()
	n.produce()
	if n.hardState == r.savedState {
		r.sendIf(r.goesBeforeSave)
	}
	if err := r.save(); err != nil {
		return err
	}
	n.saved()
	r.sendIf(func(message) bool { return true })
	if err := r.apply(); err != nil {
		return err
	}
	r.settle()
	if since := r.lastApplied - n.snapshot.Index; since >= n.snapshotEvery || r.snapshotDue && since > 0 {
		r.logger.Printf("taking a snapshot at index %d", r.lastApplied)
		n.compact(r.lastApplied, r.store.encode())
	}
	r.snapshotDue = false
	return r.save()
}

func (r *replica) sendIf(goes func(message) bool) {
	kept := r.node.outbox[:0]
	for _, m := range r.node.outbox {
		switch {
		case !goes(m):
			kept = append(kept, m)
		case m.To == r.node.Self.Name:
			r.onAnswer(m)
		default:
			r.send(m)
		}
	}
	r.node.outbox = kept
}

func (r *replica) save() error {
	n := r.node
	switch {
	case n.snapshot.Index != r.savedSnapshot:
		return r.saveSnapshot()
	case n.hardState != r.savedState || n.stable < n.log.lastIndex():
		r.savedState = n.hardState
		return r.saveRecord(record{State: n.hardState, Entries: n.log.after(n.stable)})
	}
	return nil
}

// snapshotThenCheckpoint keeps the entries on disk until the snapshot that replaces them is durable.
func (r *replica) snapshotThenCheckpoint() error {
	if err := r.storage.saveSnapshot(r.node.snapshot); err != nil {
		return err
	}
	return r.checkpoint()
}

// checkpoint writes the log afresh from the snapshot on, which frees its older segments.
func (r *replica) checkpoint() error {
	n := r.node
	r.savedState, r.savedSnapshot = n.hardState, n.snapshot.Index
	return r.storage.checkpoint(record{State: n.hardState, Base: &position{n.snapshot.Index, n.snapshot.Term}, Entries: n.log.after(n.snapshot.Index)})
}

func (r *replica) apply() error {
	n := r.node
	if r.lastApplied < n.snapshot.Index {
		r.abandon()
		if err := r.loadSnapshot(); err != nil {
			return err
		}
	}
	for r.lastApplied < n.commitIndex {
		r.lastApplied++
		e := n.log.at(r.lastApplied)
		var before previous
		if e.Command != nil {
			before = r.store.apply(*e.Command)
		} else if e.Config != nil {
			r.members = *e.Config
		}
		r.onApplied(e, before)
	}
	return nil
}

func (r *replica) loadSnapshot() (err error) {
	s := r.node.snapshot
	r.lastApplied, r.members = s.Index, s.Config
	r.store, err = decodeStore(s.State)
	return err
}

// status is a replica's view of the cluster. After a flush, its term is on disk.
type status struct {
	Role   role   `json:"role"`
	Term   uint64 `json:"term"`
	Leader string `json:"leader"`
	// Ready says that the server knows a leader, and has applied a configuration in which it votes.
	Ready bool `json:"ready"`
}

func (r *replica) status() status {
	n := r.node
	return status{Role: n.role, Term: n.CurrentTerm, Leader: n.leader, Ready: n.leader != "" && r.members.isVoter(n.Self)}
}

// digest is the same on all replicas that have applied the same entries.
type digest struct {
	Applied uint64 `json:"applied"`
	Hash    uint32 `json:"hash"`
	Members string `json:"members"`
}

func (r *replica) digest() digest {
	return digest{Applied: r.lastApplied, Hash: crc32.Checksum(r.store.encode(), castagnoli), Members: r.members.String()}
}
