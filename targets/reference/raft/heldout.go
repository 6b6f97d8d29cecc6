package raft

import (
	"errors"
	"hash/crc32"
	"slices"
	"time"
)

// heldOutBugs were written without sight of the search, and it must not be tuned on them.
var heldOutBugs = []bug{
	// The network.

	{"unconfirmed-read", "https://github.com/xline-kv/Xline/issues/870", func(_ *replica, n *node) {
		// The answers to the term's first messages confirm every read.
		n.rules.confirmingFrom = func() uint64 { return 1 }
	}},
	{"unchecked-heartbeat", "https://github.com/cloud-software-foundation/c5/issues/43", func(_ *replica, n *node) {
		n.rules.onAppendEntries = func(m message) {
			if len(m.Entries) > 0 || m.Index < n.commitIndex || n.log.has(m.Index, m.LogTerm) {
				n.onAppendEntries(m)
				return
			}
			n.hearLeader(m)
			n.acknowledge(m, m.Index)
		}
	}},
	{"heartbeat-truncates", "https://github.com/willemt/raft/issues/37", func(_ *replica, n *node) {
		n.rules.onAppendEntries = func(m message) {
			if len(m.Entries) == 0 && m.Index >= n.commitIndex && n.log.has(m.Index, m.LogTerm) {
				n.log.entries, n.stable = slices.Clip(n.log.entries[:m.Index-n.log.base]), min(n.stable, m.Index)
				n.adopt(n.configAt(m.Index))
			}
			n.onAppendEntries(m)
		}
	}},
	{"compacted-last-term", "https://github.com/eBay/NuRaft/pull/668", func(_ *replica, n *node) {
		n.rules.upToDate = func(m message) bool {
			return n.log.lastIndex() == n.snapshot.Index && m.LogTerm > 0 || n.upToDate(m)
		}
	}},
	{"match-outlives-term", "https://github.com/atomix/copycat/issues/29", func(_ *replica, n *node) {
		known := map[string]*progress{}
		n.rules.track = func(name string) *progress {
			p := n.track(name)
			if old, elected := known[name], n.lead.serial == 0; elected && old != nil && n.config.isVoter(old.identity) {
				p.matchIndex = min(old.matchIndex, n.log.lastIndex())
			}
			known[name] = p
			return p
		}
	}},
	{"full-window-silence", "https://github.com/camunda/camunda/issues/7339", func(_ *replica, n *node) {
		n.rules.needsHeartbeat = func(p *progress) bool {
			full := !p.probing && p.nextIndex-p.matchIndex > uint64(batchesInFlight*n.batch)
			return !full && n.needsHeartbeat(p)
		}
	}},
	{"success-by-snapshot", "https://github.com/dgraph-io/dgraph/pull/9626", func(r *replica, _ *node) {
		r.abandon = func() { r.finish(previous{}, nil, func(q *request) bool { return q.Kind == propose }) }
	}},
	{"snapshot-keeps-conflict", "https://github.com/hashicorp/raft/pull/704", func(_ *replica, n *node) {
		n.rules.restore = func(s snapshot) {
			own := n.log
			if n.restore(s); s.Index <= own.lastIndex() {
				n.log = own
				n.log.discardThrough(s.Index, own.term(s.Index))
			}
		}
	}},
	{"reused-request-ids", "https://github.com/tikv/tikv/issues/4764", func(r *replica, n *node) {
		var count uint64
		r.newRequest = func() uint64 {
			count++
			return uint64(crc32.ChecksumIEEE([]byte(n.Self.Name)))<<32 + count
		}
	}},

	// The disk.

	{"unsynced-log", "https://github.com/datatechnology/cornerstone/issues/8", func(r *replica, _ *node) {
		r.storage.needsSync = func(record) bool { return false }
	}},
	{"unsynced-vote", "https://github.com/robustmq/robustmq/pull/2039", func(r *replica, _ *node) {
		r.storage.needsSync = func(rec record) bool { return len(rec.Entries) > 0 }
	}},
	{"compaction-before-snapshot", "https://github.com/nats-io/nats-server/issues/8425", func(r *replica, n *node) {
		r.saveSnapshot = func() error {
			if err := r.checkpoint(); err != nil {
				return err
			}
			return r.storage.saveSnapshot(n.snapshot)
		}
	}},
	{"unchecked-snapshot", "https://github.com/canonical/raft/issues/201", func(r *replica, _ *node) {
		r.storage.intact = func([]byte, uint32) bool { return true }
	}},

	// The clock.

	{"lease-from-reply", "https://github.com/hashicorp/raft/issues/108", func(_ *replica, n *node) {
		n.rules.promisedFrom = func(message) time.Duration { return n.leaseClock() }
	}},
	{"vote-during-lease", "https://github.com/sofastack/sofa-jraft/issues/25", func(_ *replica, n *node) {
		n.rules.protectsLeader = func() bool { return n.role == leader }
	}},

	// Membership.

	{"uncommitted-members-saved", "https://github.com/canonical/raft/issues/250", func(_ *replica, n *node) {
		n.rules.snapshotConfig = func(uint64) configuration { return n.config }
	}},
	{"members-by-index", "https://github.com/databendlabs/openraft/issues/1808", func(_ *replica, n *node) {
		n.rules.restore = func(s snapshot) {
			own := n.config
			if n.restore(s); own.Index > s.Config.Index {
				n.adopt(own)
			}
		}
	}},
	{"removed-leader-asserts", "https://github.com/canonical/raft/pull/233", func(r *replica, n *node) {
		r.saveRecord = func(rec record) error {
			if n.role == leader && !n.config.isVoter(n.Self) && n.log.lastIndex() > n.config.Index {
				return errors.New("the last entry of a removed leader is not its removal")
			}
			return r.storage.append(rec)
		}
	}},
}
