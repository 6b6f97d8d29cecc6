// Package history owns the record of a run: what clients saw, the faults, and
// what nodes reported. It writes that record as it happens, and reads it back
// from nemesis's files and from Jepsen's.
//
// Every time is on the harness's monotonic clock, counted from the run's start.
package history

import (
	"cmp"
	"time"
)

// History is a whole record. Each list is in the order in which its entries began.
type History struct {
	Ops          []Op
	Faults       []Fault
	Observations []Observation
	Stalls       []Stall
	Phases       []Phase
	// Run is the options of the run that wrote the history. It is empty in other tools' files.
	Run Value
	// End is the time of the last line.
	End time.Duration
	// Untimed says that the file had no usable clock. The times then only give
	// the order of its lines, and must not be shown as times.
	Untimed bool
	// Notices are what a reader passed over, such as a torn last line.
	Notices []string
}

// Outcome is how a call ended.
type Outcome uint8

// The outcomes.
const (
	// Unknown: the call may take effect at any later time, or never.
	Unknown Outcome = iota
	// OK: the call was answered.
	OK
	// Fail: the call did not happen.
	Fail
)

func (o Outcome) String() string { return [...]string{"unknown", "ok", "fail"}[o] }

// The functions of the register, list and set models.
const (
	Read   = "read"
	Write  = "write"
	CAS    = "cas" // its input is [from, to]
	Append = "append"
	Add    = "add"
)

// Txn is the function of a transaction. Its input is a list of micro-operations, such as [["r",1,null],["w",2,7]].
const Txn = "txn"

// Function is the function of a built-in model that a name stands for, such as
// Read for "get". It is empty for any other name.
func Function(name string) string {
	switch name {
	case Read, "get":
		return Read
	case Write, "put":
		return Write
	case CAS, "compare-and-set", "compare_and_set", "compare-and-swap", "compare_and_swap":
		return CAS
	case "acquire", "lock":
		return "acquire"
	case "release", "unlock":
		return "release"
	case Append, Add:
		return name
	}
	return ""
}

// Op is a client's call together with its completion.
type Op struct {
	Process int
	F       string
	// Node is where the call was sent first.
	Node  string
	Key   Value
	Input Value
	// Output is the result. For a Mismatch it is what the compare-and-set saw,
	// or empty if the system does not say.
	Output Value
	Error  string
	// Route is set if the call did not simply go to Node and back.
	Route *Route
	// Return is when the client stopped waiting, or the history's End. An
	// Unknown call may take effect later than that.
	Call, Return time.Duration
	// Line is the line of the call in its file, counting from 1.
	Line int
	// Code is that of an error reply in Maelstrom's protocol, or 0. One that does not fit is only in Error.
	Code    int16
	Outcome Outcome
	// Mismatch marks an OK compare-and-set that found another value and changed nothing.
	Mismatch bool
	// Unreadable says that an answer came and could not be understood. The Outcome is Unknown.
	Unreadable bool
	// TimedOut says that no answer came.
	TimedOut bool
	// Final marks one of the last reads in another tool's history, by Jepsen's :final?.
	// In a run of nemesis those are the calls of the phase Final instead.
	Final bool
}

// Writes reports whether the call asks for more than to look. So it is true of a
// compare-and-set that changed nothing, and of a function that is not known here.
func (op *Op) Writes() bool {
	switch op.F {
	case Read, "get", "poll", "list_committed_offsets", "topology", "assign", "subscribe":
		return false
	case Txn:
		for step := range op.Input.Elements() {
			if f := step.microFunction(); f != "r" && f != Read && f != "poll" {
				return true
			}
		}
		return !op.Input.IsArray()
	}
	return true
}

// Answerer is the node that answered the call, or that was asked if none did.
func (op *Op) Answerer() string { return cmp.Or(op.Detour().AnsweredBy, op.Node) }

// Detour returns the call's Route, which is empty if it has none.
func (op *Op) Detour() Route {
	if op.Route == nil {
		return Route{}
	}
	return *op.Route
}

// Route is the way that a call took.
type Route struct {
	// AnsweredBy is the node whose answer ended the call, if that is not the first.
	AnsweredBy string
	// RetriedAt lists the nodes to which the call was sent again, in order.
	RetriedAt []string
}

// Link is one direction between two nodes.
type Link struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Trait is what a fault does to its victims. Checkers and reports go by it, and never by the name of a kind.
type Trait string

// The traits.
const (
	Down      Trait = "down"      // they are dead
	Paused    Trait = "paused"    // they are alive, and do not run
	Cut       Trait = "cut"       // some of their links carry nothing
	Disturbed Trait = "disturbed" // their traffic is late, lost in part, or doubled
	Lying     Trait = "lying"     // their messages are falsified
	Slowed    Trait = "slowed"    // their disks are slow
	Failing   Trait = "failing"   // their disks give errors, at which they may stop
	Damaged   Trait = "damaged"   // their files are damaged for the rest of the run, at which they may stop
	Skewed    Trait = "skewed"    // their clocks are wrong
	Removed   Trait = "removed"   // they are no members of the cluster
	Upgraded  Trait = "upgraded"  // they run another program
	Commanded Trait = "commanded" // they ran a command of the target's own
)

// OnlyTiming reports whether such a fault does no more than disturb traffic, slow a disk or change a clock.
func (t Trait) OnlyTiming() bool { return t == Disturbed || t == Slowed || t == Skewed }

// Fault is what became of one fault of the schedule.
type Fault struct {
	// ID is the fault's place in the schedule, counting from 1.
	ID    int    `json:"id"`
	Kind  string `json:"kind"`
	Trait Trait  `json:"trait,omitempty"`
	// Summary is the fault in words: "kill n2 (the leader)".
	Summary string `json:"summary"`
	// Event is the class of event that it waited for, if it waited for one.
	Event string `json:"event,omitempty"`
	// Effect says in sentences what it was seen to do, such as what a power loss took.
	Effect string `json:"effect,omitempty"`
	// Lasting says that it took or damaged data, which its repair does not bring back.
	Lasting bool `json:"lasting,omitempty"`
	// Nodes are the victims. For a partition they are the nodes cut off from a majority.
	Nodes []string `json:"nodes,omitempty"`
	// Links are the directions that a network or message fault acts on.
	Links []Link `json:"links,omitempty"`
	// Start is stamped before anything is touched, and End after the repair is
	// read back, so the fault had no effect outside them. It was surely in force
	// from Applied until Healing. A step that never came has the history's End.
	Start   time.Duration `json:"start"`
	Applied time.Duration `json:"applied,omitempty"`
	Healing time.Duration `json:"healing,omitempty"`
	End     time.Duration `json:"end,omitempty"`
	// Confirmed says that it changed a node's state, or a message, and that this was read back.
	Confirmed bool `json:"confirmed,omitempty"`
	// Healed says that the repair was read back.
	Healed bool `json:"healed,omitempty"`
	// Count is how many packets or messages it dropped, held or altered.
	Count uint64 `json:"count,omitempty"`
	// Down says that its Nodes were dead for at least part of the time.
	Down bool `json:"down,omitempty"`
	// ReadsOnly says that clients sent its Nodes no writes meanwhile.
	ReadsOnly bool `json:"reads-only,omitempty"`
	// OthersReadOnly says that clients sent writes to nobody but its Nodes meanwhile.
	OthersReadOnly bool `json:"others-read-only,omitempty"`
	// Outside says that the target does not claim to survive it.
	Outside bool `json:"outside,omitempty"`
}

// Overlaps reports whether the fault may have been in force between two times.
func (f Fault) Overlaps(from, to time.Duration) bool { return f.Start <= to && from <= f.End }

// Stall is a time in which the harness or an agent did not get to run.
// Checks that depend on timing do not judge it.
type Stall struct {
	Node  string        `json:"node,omitempty"` // empty for the harness
	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
}

// Phase marks the start of a part of a run.
type Phase struct {
	Name  PhaseName
	Start time.Duration
	// Reason says why a run was Interrupted or Aborted.
	Reason string
}

// PhaseName is a part of a run, or its ending.
type PhaseName string

// The phases, in order. A run ends with one of the last three.
const (
	Load        PhaseName = "load"        // clients and faults
	Calm        PhaseName = "calm"        // every fault is healed, and the cluster must recover
	Final       PhaseName = "final"       // the last reads
	Done        PhaseName = "done"        // the run is complete
	Interrupted PhaseName = "interrupted" // the user stopped it
	Aborted     PhaseName = "aborted"     // the harness could not go on
)

// Phase finds a phase by its name.
func (h *History) Phase(name PhaseName) (Phase, bool) {
	for _, p := range h.Phases {
		if p.Name == name {
			return p, true
		}
	}
	return Phase{}, false
}
