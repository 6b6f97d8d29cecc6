package raft

import "slices"

var membershipBugs = []bug{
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
