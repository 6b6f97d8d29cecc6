// Command nemesis-node is the part of nemesis that runs inside a node: the
// agent and the reference algorithms. Nemesis starts it when its own binary
// cannot run there.
package main

import (
	"fmt"
	"os"

	"github.com/nemesis/nemesis/internal/inside"
)

func main() {
	inside.Dispatch()
	fmt.Fprintln(os.Stderr, "nemesis-node only runs inside a node. Run nemesis instead.")
	os.Exit(2)
}
