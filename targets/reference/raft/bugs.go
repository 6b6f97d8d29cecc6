package raft

import (
	"fmt"
	"slices"
	"strings"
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

// findBug takes several names with commas between them, for a benchmark that hunts many bugs at once.
func findBug(names string) (func(*replica), error) {
	var chosen []bug
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == ',' }) {
		i := slices.IndexFunc(bugs, func(b bug) bool { return b.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown bug %q", name)
		}
		chosen = append(chosen, bugs[i])
	}
	return func(r *replica) {
		for _, b := range chosen {
			b.plant(r, r.node)
		}
	}, nil
}

var bugs = slices.Concat(knownBugs, heldOutBugs)

// knownBugs are those on which the search may be tuned.
var knownBugs = slices.Concat(networkBugs, diskBugs, clockBugs, membershipBugs)
