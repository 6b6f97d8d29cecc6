// Package inside owns the entry points that run inside a node: the agent and
// the reference algorithms.
package inside

import (
	"github.com/nemesis/nemesis/internal/nodebin"
)

// Dispatch is the first call in main or TestMain. If the arguments are
// "agent ..." or "node ...", it runs that and exits. Otherwise it returns, and
// this binary is from then on the one that nodes run, wherever it can be.
func Dispatch() {
	nodebin.OfferSelf()
}
