package raft

import (
	"errors"
	"math"
	"slices"
	"strings"
	"time"
)

// heldOutBugs were written without sight of the search, and it must not be tuned on them.
var heldOutBugs = []bug{
	// The network.

	{"longest-log-wins", "https://github.com/sile/noraft/pull/22", func(_ *replica, n *node) {
		n.rules.upToDate = func(m message) bool { return m.Index >= n.log.lastIndex() }
	}},
	{"snapshot-never-resent", "https://github.com/dgraph-io/dgraph/pull/2707", func(_ *replica, n *node) {
		awaited := map[*progress]uint64{} // the index of the last snapshot that each follower was sent
		n.rules.mayRewind = func(p *progress, m message) bool {
			if p.matchIndex < awaited[p] || !n.mayRewind(p, m) {
				return false
			}
			if needsSnapshot := max(m.Hint, p.matchIndex) < n.log.base; needsSnapshot {
				awaited[p] = n.snapshot.Index
			}
			return true
		}
	}},
	{"append-behind-snapshot", "https://github.com/scylladb/scylladb/issues/9552", func(_ *replica, n *node) {
		n.rules.onAppendEntries = func(m message) {
			if m.Index >= n.snapshot.Index {
				n.onAppendEntries(m)
				return
			}
			n.hearLeader(m)
			n.reject(m, 0)
		}
	}},
	{"endless-transfer", "https://github.com/databendlabs/openraft/issues/1747", func(_ *replica, n *node) {
		n.rules.transferExpired = func() bool { return false }
	}},
	{"resent-proposal", "https://github.com/fluree/db/pull/1839", func(r *replica, n *node) {
		r.settle = func() {
			r.settleRequests()
			for _, q := range r.requests {
				if q.Kind == propose && q.Term < n.CurrentTerm && n.role == follower && n.leader != "" {
					q.Term = n.CurrentTerm
					r.passOn(q)
				}
			}
		}
	}},
	{"success-by-index", "https://github.com/kurrent-io/KurrentDB/issues/3472", func(r *replica, n *node) {
		r.passOn = func(q *request) {
			before := n.log.lastIndex()
			if n.submit(q.message); n.log.lastIndex() > before {
				// The write now waits for its index, as a read does, and no later term ends it.
				q.Index, q.indexed, q.Term = n.log.lastIndex(), true, math.MaxUint64
			}
		}
	}},

	// The disk.

	{"temporary-snapshot-read", "https://github.com/nats-io/nats-server/pull/8101", func(r *replica, _ *node) {
		r.storage.isSnapshot = func(name string) bool { return strings.HasPrefix(name, snapshotName) }
	}},
	{"empty-segment", "https://github.com/yugabyte/yugabyte-db/issues/17592", func(r *replica, _ *node) {
		r.storage.publishSegment = func(name string, data []byte, size int) (file, error) {
			f, err := r.storage.publish(name, nil, size)
			if err != nil {
				return nil, err
			}
			if _, err = f.WriteAt(data, 0); err == nil {
				err = f.Sync()
			}
			if err != nil {
				return nil, errors.Join(err, f.Close())
			}
			return f, nil
		}
	}},
	{"damage-truncates-log", "https://github.com/nats-io/nats-server/pull/7587", func(r *replica, _ *node) {
		r.storage.mayDrop = func(err error) bool { return err != nil }
	}},

	// The clock.

	{"restart-forgets-promise", "https://github.com/tikv/tikv/issues/15035", func(_ *replica, n *node) {
		n.rules.heardAtStart = func() time.Duration { return n.now - electionTimeout }
	}},

	// Membership.

	{"learner-tried-once", "https://github.com/sofastack/sofa-jraft/pull/385", func(_ *replica, n *node) {
		n.rules.needsHeartbeat = func(p *progress) bool {
			inherited, answered := p.trackedAt == 0 && slices.Contains(n.config.Learners, p.Name), p.serial > 0
			return (!inherited || answered) && n.needsHeartbeat(p)
		}
	}},
	{"pre-vote-deadlock", "https://github.com/databendlabs/openraft/issues/1796", func(_ *replica, n *node) {
		n.rules.endsTerm = func(m message) bool { return m.Kind != preVoteReply && n.endsTerm(m) }
	}},
}
