// Package wire owns what the harness and an agent say to each other.
//
// The two share one yamux session. Each call opens a stream, and sends a Request
// for a Response. The stream of a Dial then carries the connection, and that of
// a Reset carries the run's frames, so no frame can outlive its run. The harness
// cancels a call by closing its stream.
package wire

import (
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/internal/control"
)

// Op names a call.
type Op int

// The calls. All but Hello, Ping and Shortcut are methods of cluster.Node.
const (
	Hello Op = iota
	Ping
	Reset
	Start
	Kill
	Pause
	Resume
	AddPacketRule
	AddMessageRule
	RemoveRule
	Dial
	Exec
	Status
	Trace
	Probe
	AddDiskRule
	AddClockRule
	LosePower
	Corrupt
	Replace
	AddEventRule
	Shortcut
)

// Request is a call, with the fields that its Op needs.
type Request struct {
	Op Op
	// Run counts the node's resets. A call that the harness gave up on may still
	// arrive, and must not act on a later run.
	Run uint64

	Seat Seat
	// HarnessNet is the harness's NetNamespace.
	HarnessNet string
	// Socket is the path at which a Shortcut listens.
	Socket string

	Config cluster.Config
	// Epoch is the same for all the nodes of one run.
	Epoch uint64
	// Hardware holds the members' Ethernet addresses, by name.
	Hardware map[string][]byte

	ID      int
	Packet  control.PacketRule
	Message control.MessageRule
	Disk    control.DiskRule
	Clock   control.ClockRule
	Event   control.EventRule

	PowerLoss  control.PowerLoss
	Corruption control.Corruption
	Wipe       bool

	Peers []string
	Port  int
	Args  []string

	From, To time.Duration
	Limit    int
}

// Response is the end of a call.
type Response struct {
	Error   string
	Refused bool
	// Barrier, if set, is the number of the Barrier frame that follows every event that the call caused.
	Barrier int64

	Now      time.Duration
	Hardware []byte
	Changed  bool
	Count    uint64
	Exec     cluster.ExecResult
	Status   cluster.Status
	Trace    []Traced
	Pattern  string
	Loss     control.Loss
	Damage   control.Damage
}

// Traced is a control.Traced on the nodes' clock.
type Traced struct {
	At             time.Duration
	To, Type, Body string
	Fate           control.Action
}

// Seat is what a runtime knows about a node.
type Seat struct {
	Member cluster.Member
	// User, Entrypoint, Command, Env and Dir are the image's. User is as a
	// Dockerfile writes it: a name or a number, with or without a group.
	User                     string
	Entrypoint, Command, Env []string
	Dir                      string
	// Launchers maps a program's first argument, which may be cluster.Self,
	// to the arguments that replace it.
	Launchers map[string][]string
	// Upgrade is the same for the node's second image, if it has one.
	Upgrade *Seat
}

// KeeperCommand, after "agent", is the idle process that keeps a node's second image mounted.
const KeeperCommand = "keeper"
