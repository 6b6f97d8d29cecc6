// Package nemesis owns faults: as values, in seeded schedules, and injected into
// a cluster. Each family of faults has a file, and family.go has their contract.
package nemesis

import (
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/internal/control"
)

// Kind is a kind of fault. A name that no family has is a target's own fault.
type Kind string

// Model is what a target claims to survive, and at what pace.
type Model struct {
	Faults []Kind
	// Scale is about how long the target takes to fail over. Faults last from a
	// fraction of it to several times it.
	Scale time.Duration
	// Quickest, if set, says that Scale is only a cautious guess, and that the
	// target may fail over this fast. The end of a schedule then takes that pace.
	Quickest time.Duration
	// FastClocks, if above 1, is how many times as fast a campaign may run all its clocks, to shorten timeouts that are fixed.
	FastClocks float64
	// Shortest, if set, is the least time that a kill, pause or partition lasts.
	Shortest time.Duration
	// Recovery is how long the cluster may take to work again after the last fault.
	Recovery time.Duration
	// MaxOutage, if set, is the longest that it may go without a successful write while a majority is healthy.
	MaxOutage time.Duration
	// Quiet, if set, makes faults come in bursts with that much time between
	// them, for a target that can only be judged once it has settled.
	Quiet time.Duration
	// MaxDrift is the greatest ratio between two nodes' clock rates that it survives. By default 1.1.
	MaxDrift float64
	// StrictDirectories says that it survives a disk on which a name is durable only after its folder's fsync.
	StrictDirectories bool
	// Roles divide the nodes, if they are not all alike. The first has the leader.
	Roles []Role
	// Forgeable says what a traitor may falsify.
	Forgeable []cluster.Forgeable
}

// Settle is about how long after a fault its effects have all shown.
func (m Model) Settle() time.Duration { return max(3*m.Scale, m.Quiet+m.Scale, 200*time.Millisecond) }

// Aim picks victims when a fault starts.
type Aim string

// The aims.
const (
	One      Aim = "one"
	Leader   Aim = "leader"
	Follower Aim = "follower"
	Minority Aim = "minority"
	Majority Aim = "majority"
	All      Aim = "all"
	// Same is the node that had the fault's event or, for a fault with no trigger, the first victim of the fault before. Other is another node.
	Same  Aim = "same"
	Other Aim = "other"
)

// Shape is the form of a partition, by its name in a schedule file: "isolate",
// "halves", "bridge", "ring", "one-way" or "deaf".
type Shape string

// The shapes.
const (
	isolate Shape = "isolate" // the victims reach only each other
	halves  Shape = "halves"  // the smaller half reaches only itself
	bridge  Shape = "bridge"  // two halves that only one node connects
	ring    Shape = "ring"    // every node reaches a different majority
	oneWay  Shape = "one-way" // nothing that the victims send arrives
	deaf    Shape = "deaf"    // nothing reaches the victims
)

// Fault is one fault with its repair.
type Fault struct {
	Kind Kind `json:"kind"`
	// Start counts from the start of the load.
	Start    Duration `json:"start,omitzero"`
	Duration Duration `json:"duration"`
	// OnceSettled moves the fault, and with it all later ones and the end of the load, to the moment when those before it are over, a write has succeeded since,
	// and their victims answer again. Those that only change the timing are not waited for, but ended. If the cluster does not settle, the load ends.
	OnceSettled bool `json:"once-settled,omitempty"`
	// AfterFailover, if set, ends the fault this long after another node is found to lead and the others have taken a write, unless Duration is over first.
	AfterFailover Duration `json:"after-failover,omitempty"`
	// At, if set, makes the fault wait for an event, from Start on.
	At Trigger `json:"at,omitzero"`
	// Aim picks the victims from the front of Nodes. With no Aim, Nodes are the victims.
	Aim   Aim      `json:"aim,omitempty"`
	Nodes []string `json:"nodes,omitempty"`
	// Role narrows Aim to the nodes of one role.
	Role string `json:"role,omitempty"`
	// LeaderFirst moves the leader to the front of Nodes before Aim picks.
	LeaderFirst bool  `json:"leader-first,omitempty"`
	Shape       Shape `json:"shape,omitempty"`
	// ReadsOnly has clients send the victims nothing but reads, from just before
	// the fault. One pending write can make a deposed leader refuse the stale
	// read that it would otherwise serve.
	ReadsOnly bool `json:"reads-only,omitempty"`
	// OthersReadOnly does the same for all the other nodes. A follower that is cut
	// off then misses no write, and so it can win an election.
	OthersReadOnly bool `json:"others-read-only,omitempty"`
	// Unasked goes further than ReadsOnly: the victims get no call until the others have taken a write without them, and then
	// only reads of such writes. A server that confirms reads in batches would otherwise wait on an older read, which is not stale.
	Unasked bool `json:"unasked,omitempty"`
	// Relieves ends all other kills, pauses and cuts at the moment when this fault takes effect.
	Relieves bool `json:"relieves,omitempty"`

	// Type narrows a message fault to one type of message. TypeIndex does so
	// without naming it: 3 is the third, in alphabetical order and wrapping
	// round, of the types seen so far.
	Type      string `json:"type,omitempty"`
	TypeIndex int    `json:"type-index,omitempty"`
	// To narrows a message fault to these receivers.
	To []string `json:"to,omitempty"`
	// Skip lets that many matching messages pass first.
	Skip int `json:"skip,omitempty"`
	// Share is the part of the packets or messages to act on. 0 means all.
	Share float64 `json:"share,omitempty"`
	// Delay is how long packets or messages are held. For a fault that a
	// message triggers, it is how long the node stays dead or cut off.
	Delay Duration    `json:"delay,omitempty"`
	Lie   control.Lie `json:"lie,omitempty"`

	// Takes is how much of what was not synced a power loss takes: "all", "some" or "torn".
	Takes control.Taking `json:"takes,omitempty"`
	// Calls narrows a disk fault to "write", "sync" or "rename", and File to a pattern such as "*.wal".
	// FileIndex picks among the sorts of file written so far, as TypeIndex does among messages.
	Calls     []control.DiskCall `json:"calls,omitempty"`
	File      string             `json:"file,omitempty"`
	FileIndex int                `json:"file-index,omitempty"`
	// Error is "EIO" or "ENOSPC", and Damage is "flip" or "truncate".
	Error  string `json:"error,omitempty"`
	Damage string `json:"damage,omitempty"`

	// Offset steps a wall clock, and Strobe takes the step back and makes it again at that interval.
	Offset Duration `json:"offset,omitempty"`
	Strobe Duration `json:"strobe,omitempty"`
	// Rate is the speed of a drifting clock, such as 1.2.
	Rate float64 `json:"rate,omitempty"`
}

// Duration is a time.Duration that files hold as text, such as "250ms".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText writes the duration with its unit.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a duration with its unit.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
