package raft

import (
	"fmt"
	"slices"
)

// configuration says who belongs to the cluster. It changes by one server at a time (thesis §4.1).
// A new server is a learner, which gets the log and counts for nothing, until it has caught up (thesis §4.2.1).
type configuration struct {
	Index    uint64 // of its entry
	Voters   []identity
	Learners []string
}

// change adds or removes a server, if the configuration is still the one at the index Version.
// So a request that was held up on its way cannot undo a later one.
type change struct {
	Name    string
	Add     bool
	Version uint64
}

func (c configuration) isVoter(id identity) bool { return slices.Contains(c.Voters, id) }

func (c configuration) names() []string {
	names := make([]string, 0, len(c.Voters)+len(c.Learners))
	for _, voter := range c.Voters {
		names = append(names, voter.Name)
	}
	return append(names, c.Learners...)
}

func (c configuration) without(name string) configuration {
	return configuration{
		Voters:   slices.DeleteFunc(slices.Clone(c.Voters), func(id identity) bool { return id.Name == name }),
		Learners: slices.DeleteFunc(slices.Clone(c.Learners), func(learner string) bool { return learner == name }),
	}
}

func (c configuration) String() string {
	return fmt.Sprintf("voters %v and learners %v", c.Voters, c.Learners)
}

func (n *node) majority() int { return len(n.config.Voters)/2 + 1 }

// configAt takes an index that is not before the snapshot's.
func (n *node) configAt(index uint64) configuration {
	for ; index > n.snapshot.Index; index-- {
		if c := n.log.at(index).Config; c != nil {
			return *c
		}
	}
	return n.snapshot.Config
}

// putEntries changes the log, and the configuration with it: one takes effect when its entry is
// appended, and gives way to the one before when its entry is truncated.
func (n *node) putEntries(entries ...entry) {
	first := entries[0].Index
	n.log.put(entries...)
	n.stable = min(n.stable, first-1)
	if n.rules.changesConfig(entries) {
		n.adopt(n.configAt(n.log.lastIndex()))
	}
}

// changesConfig says that the entries replace the present configuration's entry, or bring a new one.
func (n *node) changesConfig(entries []entry) bool {
	return entries[0].Index <= n.config.Index || slices.ContainsFunc(entries, entry.hasConfig)
}

func (e entry) hasConfig() bool { return e.Config != nil }

// startingConfig looks through the log, which may have changes that came after the snapshot.
func (n *node) startingConfig() configuration { return n.configAt(n.log.lastIndex()) }

// snapshotConfig leaves out any change after the snapshot's index, since that may yet be truncated (§7).
func (n *node) snapshotConfig(index uint64) configuration { return n.configAt(index) }

func (n *node) adopt(c configuration) {
	if c.Index != n.config.Index {
		n.logger.Printf("the configuration from index %d has %v", c.Index, c)
	}
	if n.config = c; n.role == leader {
		n.trackMembers()
	}
}

// mayCampaign includes a server whose removal is not committed, since its log may be the only one that can win (thesis §4.2.2).
func (n *node) mayCampaign() bool {
	return n.config.isVoter(n.Self) || n.config.Index > n.commitIndex && n.configAt(n.config.Index-1).isVoter(n.Self)
}

// mayReconfigure allows one change at a time. The leader must also have committed an entry of its own
// term, or its change could compete with an uncommitted one of an earlier leader that it has never seen.
func (n *node) mayReconfigure() bool {
	return n.config.Index <= n.commitIndex && n.log.term(n.commitIndex) == n.CurrentTerm && n.lead.transferee == ""
}

func (n *node) onChange(m message) {
	next := n.config
	if !m.Change.Add {
		next = next.without(m.Change.Name)
	} else if !slices.Contains(next.names(), m.Change.Name) {
		next.Learners = append(slices.Clip(next.Learners), m.Change.Name)
	}
	if !n.mayReconfigure() || m.Change.Version != n.config.Index || len(next.Voters) == 0 {
		n.refuse(m)
		return
	}
	n.appendConfig(next, m.Request)
}

func (n *node) appendConfig(c configuration, request uint64) {
	c.Index = n.log.lastIndex() + 1
	n.appendEntry(entry{Request: request, Config: &c})
}

// promoteLearners makes a voter of a learner that has the entry that added it, under the incarnation that answered.
func (n *node) promoteLearners() {
	for _, name := range n.config.Learners {
		if p := n.lead.peers[name]; p != nil && p.matchIndex >= n.config.Index && n.mayReconfigure() {
			n.logger.Printf("promoting %s, which has caught up to index %d", name, p.matchIndex)
			next := n.config.without(name)
			next.Voters = append(next.Voters, p.identity)
			n.appendConfig(next, 0)
		}
	}
}

// trackMembers keeps a progress for each other member, and for nobody else.
func (n *node) trackMembers() {
	peers := map[string]*progress{}
	for i, name := range n.config.names() {
		if name == n.Self.Name {
			continue
		}
		if peers[name] = n.lead.peers[name]; peers[name] == nil {
			peers[name] = n.rules.track(name)
		}
		if i < len(n.config.Voters) {
			peers[name].identity = n.config.Voters[i]
		}
	}
	n.lead.peers = peers
}

// track assumes nothing of a server's log, even if it has been a member before.
func (n *node) track(name string) *progress {
	return &progress{identity: identity{Name: name}, nextIndex: n.log.lastIndex() + 1, probing: true, trackedAt: n.lead.serial}
}

// senderOf returns the progress that a reply is about, or nil if it is not from a present member.
func (n *node) senderOf(m message) *progress {
	if n.role != leader {
		return nil
	}
	p := n.lead.peers[m.From.Name]
	if p == nil || m.Serial <= p.trackedAt {
		return nil
	}
	if p.Incarnation == 0 {
		p.identity = m.From
	}
	if p.identity != m.From {
		return nil
	}
	return p
}
