package raft

import "math"

var networkBugs = []bug{
	{"early-read", "https://github.com/etcd-io/etcd/issues/7331", func(_ *replica, n *node) {
		n.rules.knowsCommit = func() bool { return true }
	}},
	{"shared-heartbeat", "https://github.com/etcd-io/etcd/issues/20418", func(_ *replica, n *node) {
		n.rules.confirmingFrom = func() uint64 {
			if waiting := n.lead.reads[0]; waiting.serial != 0 {
				return waiting.serial
			}
			return n.confirmingFrom()
		}
	}},
	{"commit-past-match", "https://github.com/atomix/copycat/issues/265", func(_ *replica, n *node) {
		n.rules.followerCommit = func(m message) uint64 { return min(m.Commit, n.log.lastIndex()) }
	}},
	{"commit-old-term", "https://github.com/nats-io/nats-server/pull/7955", func(_ *replica, n *node) {
		n.rules.mayCommit = func(uint64) bool { return true }
	}},
	{"stale-vote", "https://github.com/andreev-io/little-raft/issues/44", func(_ *replica, n *node) {
		n.rules.rejectStale = func(m message) {
			if m.Kind == requestVoteReply {
				n.onVoteReply(m)
			}
			n.rejectStale(m)
		}
	}},
	{"forgotten-vote", "https://github.com/camunda/camunda/issues/5356", func(_ *replica, n *node) {
		n.rules.hearLeader = func(m message) {
			n.hearLeader(m)
			n.VotedFor = identity{}
		}
	}},
	{"false-refusal", "https://github.com/RedisLabs/redisraft/issues/23", func(r *replica, n *node) {
		r.mayRefuse = func(q *request) bool { return r.hopelessRead(q) || q.Kind == propose && n.leader == "" }
	}},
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
}
