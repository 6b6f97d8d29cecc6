package raft

import (
	"fmt"
	"slices"
)

// bug is a mistake that a real system has made. To add one, replace a rule or wrap a part of the replica
// in the file of its area, such as bugs_disk.go, give it a scenario in that file's test, and list it in
// targets/catalog/raft.yaml and docs/algorithms/raft.md.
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
var knownBugs = slices.Concat(networkBugs, diskBugs, clockBugs, membershipBugs)
