// Package algorithms owns the list of the reference targets, and the command
// that runs one of them as a node.
package algorithms

import (
	"github.com/nemesis/nemesis/targets/reference"
)

// All returns the reference targets, in the order in which they are listed to users.
func All() []reference.Target {
	return []reference.Target{
		// One line each.
	}
}
