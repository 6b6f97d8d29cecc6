// Package observed owns what the harness itself notes of the nodes, as observations in a history.
package observed

import "time"

// The kinds of observation, with what their values hold.
const (
	Exited    = "exited"    // an Exit
	Messages  = "messages"  // a map from a message type to how many the node sent to its peers in the run
	Noted     = "noted"     // a sentence about misbehaviour that breaks no property, such as a flood of output
	Unsettled = "unsettled" // the number of faults that were left out because the cluster did not settle
	Diverged  = "diverged"  // a Divergence
	Probed    = "probed"    // a Probe
	Crashed   = "crashed"   // the lines of a panic or a traceback that a node logged, in a run that did not recover
	Overdue   = "overdue"   // the nanoseconds that the nodes had to converge, once the final reads have stopped waiting for that
	Served    = "served"    // how many calls the nodes made to Maelstrom's services in the run
)

// Exit is the end of a node's program that nobody asked for.
type Exit struct {
	Program string `json:"program"`
	Status  string `json:"status"` // "exit status 2"
	// Expected says that the target declares this exit to mean "restart me".
	Expected bool `json:"expected,omitempty"`
	// Log is the program's last lines of output.
	Log []string `json:"log,omitempty"`
	// Crash is its last panic or traceback from the first line, if it wrote one.
	Crash []string `json:"crash,omitempty"`
}

// Divergence says that a probe which must find the nodes alike found them different until its deadline.
type Divergence struct {
	// Probe names it, such as by its file and line.
	Probe string `json:"probe"`
	// Values has what each node answered, and Since is when the last of those changed.
	Values map[string]string `json:"values"`
	Since  time.Duration     `json:"since"`
}

// Probe is how one of the target's probes did over the whole run.
type Probe struct {
	Name string `json:"name"`
	// Failure says why it never gave an answer of use. It is empty if it did.
	Failure string `json:"failure,omitempty"`
}
