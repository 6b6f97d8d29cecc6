package raft

import (
	"fmt"
	"slices"
	"time"
)

// bug is a mistake that a real system has made. To add one, replace a rule or wrap a part of the replica
// here, give it a scenario in bugs_test.go, and list it in targets/catalog/raft.yaml and docs/algorithms/raft.md.
type bug struct {
	name   string
	report string
	// plant changes a replica that has not started.
	plant func(r *replica, n *node)
}

func findBug(name string) (func(*replica), error) {
	if name == "" {
		return func(*replica) {}, nil
	}
	for _, b := range bugs {
		if b.name == name {
			return func(r *replica) { b.plant(r, r.node) }, nil
		}
	}
	return nil, fmt.Errorf("unknown bug %q", name)
}

var bugs = slices.Concat(knownBugs, heldOutBugs)

// knownBugs are those on which the search may be tuned.
var knownBugs = []bug{
	// The network.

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

	// The disk.

	{"reply-before-sync", "https://github.com/camunda/camunda/issues/4160", func(r *replica, _ *node) {
		r.goesBeforeSave = func(m message) bool { return m.Kind == appendEntries || m.Kind == appendReply }
	}},
	{"unsynced-snapshot", "https://github.com/hashicorp/raft/issues/229", func(r *replica, _ *node) {
		r.storage.folder = neverSyncs{r.storage.folder, snapshotName + tempSuffix}
	}},
	{"write-error-ignored", "https://github.com/canonical/raft/pull/466", func(r *replica, _ *node) {
		r.saveRecord = func(rec record) error {
			if err := r.storage.append(rec); err != nil {
				r.logger.Printf("cannot write to the log: %v", err)
			}
			return nil
		}
	}},
	{"log-behind-snapshot", "https://github.com/canonical/raft/issues/199", func(r *replica, _ *node) {
		r.storage.reconcile = func(found *recovered) error {
			if last := found.log.lastIndex(); last < found.snapshot.Index {
				return fmt.Errorf("the log ends at index %d, before the snapshot at %d", last, found.snapshot.Index)
			}
			return reconcile(found)
		}
	}},
	{"torn-tail-fatal", "https://github.com/etcd-io/etcd/issues/5230", func(r *replica, _ *node) {
		r.storage.mayDrop = func(error) bool { return false }
	}},
	{"unsynced-directory", "https://github.com/etcd-io/etcd/issues/6368", func(r *replica, _ *node) {
		r.storage.folder = unsyncedFolder{r.storage.folder}
	}},

	// The clock.

	{"wall-clock-lease", "https://github.com/vesoft-inc/nebula/issues/2723", func(r *replica, n *node) {
		n.rules.leaseClock = func() time.Duration { return time.Duration(r.wall().UnixNano()) }
	}},
	{"tick-lease", "https://github.com/etcd-io/etcd/issues/6005", func(_ *replica, n *node) {
		// A leader reads this clock at every heartbeat, so it loses only the ticks that the process misses.
		var counted, last time.Duration
		n.rules.leaseClock = func() time.Duration {
			counted, last = counted+min(n.now-last, heartbeatInterval), n.now
			return counted
		}
	}},
	{"no-drift-margin", "https://github.com/tikv/tikv/issues/964", func(_ *replica, n *node) {
		n.rules.leaseLength = func() time.Duration { return electionTimeout }
	}},
	{"lease-after-transfer", "https://github.com/tikv/tikv/issues/1593", func(_ *replica, n *node) {
		n.rules.holdsLease = n.promised
	}},
	{"wall-clock-promise", "https://github.com/sofastack/sofa-jraft/issues/24", func(r *replica, n *node) {
		n.rules.promiseClock = func() time.Duration { return time.Duration(r.wall().UnixNano()) }
	}},

	// Membership.

	{"half-is-majority", "https://github.com/apache/geode/pull/7126", func(_ *replica, n *node) {
		n.rules.majority = func() int { return (len(n.config.Voters) + 1) / 2 }
	}},
	{"snapshot-keeps-members", "https://github.com/async-raft/async-raft/issues/133", func(_ *replica, n *node) {
		n.rules.restore = func(s snapshot) {
			s.Config = n.configAt(n.commitIndex)
			n.restore(s)
		}
	}},
	{"stale-progress", "https://github.com/formancehq/ledger/pull/1476", func(_ *replica, n *node) {
		var term uint64
		var known map[string]*progress
		n.rules.track = func(name string) *progress {
			if term != n.CurrentTerm {
				term, known = n.CurrentTerm, map[string]*progress{}
			}
			p := n.track(name)
			if old := known[name]; old != nil {
				p.matchIndex = old.matchIndex
			}
			known[name] = p
			return p
		}
	}},
	{"truncation-keeps-members", "https://github.com/camunda/camunda/issues/57393", func(_ *replica, n *node) {
		n.rules.changesConfig = func(entries []entry) bool { return slices.ContainsFunc(entries, entry.hasConfig) }
	}},
	{"restart-forgets-members", "https://github.com/hyperledger-labs/orion-server/issues/392", func(_ *replica, n *node) {
		n.rules.startingConfig = func() configuration { return n.snapshot.Config }
	}},
}

// unsyncedFolder is a folder whose own sync does nothing.
type unsyncedFolder struct{ folder }

func (unsyncedFolder) sync() error { return nil }

// neverSyncs is a folder in which the Sync of one file does nothing.
type neverSyncs struct {
	folder
	name string
}

func (d neverSyncs) open(name string) (file, error) {
	f, err := d.folder.open(name)
	if err == nil && name == d.name {
		f = unsyncedFile{f}
	}
	return f, err
}

type unsyncedFile struct{ file }

func (unsyncedFile) Sync() error { return nil }
