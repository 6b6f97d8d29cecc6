// Package algorithms owns the list of the reference targets, and the command
// that runs one of them as a node.
package algorithms

import (
	"github.com/nemesis/nemesis/targets/basicpaxos"
	"github.com/nemesis/nemesis/targets/bully"
	"github.com/nemesis/nemesis/targets/chandratoueg"
	"github.com/nemesis/nemesis/targets/chubby"
	"github.com/nemesis/nemesis/targets/generals"
	"github.com/nemesis/nemesis/targets/ic"
	"github.com/nemesis/nemesis/targets/paxos"
	"github.com/nemesis/nemesis/targets/phaseking"
	"github.com/nemesis/nemesis/targets/reference"
	"github.com/nemesis/nemesis/targets/trb"
	"github.com/nemesis/nemesis/targets/weakic"
)

// All returns the reference targets, in the order in which they are listed to users.
func All() []reference.Target {
	return []reference.Target{
		paxos.Target(),
		basicpaxos.Target(),
		chubby.Target(),
		chandratoueg.Target(),
		bully.Target(),
		phaseking.Target(),
		generals.Target(),
		trb.Target(),
		ic.Target(),
		weakic.Target(),
	}
}
