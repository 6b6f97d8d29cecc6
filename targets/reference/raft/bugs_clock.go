package raft

import "time"

var clockBugs = []bug{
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
	{"restart-forgets-promise", "https://github.com/tikv/tikv/issues/15035", func(_ *replica, n *node) {
		n.rules.heardAtStart = func() time.Duration { return n.now - electionTimeout }
	}},
}
