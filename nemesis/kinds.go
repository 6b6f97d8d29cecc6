package nemesis

import "slices"

// Description is what "nemesis list" and the docs say of a kind of fault.
type Description struct {
	Kind    Kind   `json:"name"`
	Summary string `json:"summary"`
	// Messages says that only message nodes can have it.
	Messages bool `json:"messages,omitempty"`
}

var descriptions = []Description{
	{Kill, "SIGKILL the programs, and start them again on the same data", false},
	{Pause, "SIGSTOP the programs, and let them go on", false},
	{Partition, "drop every packet on some links", false},
	{Reset, "a partition that also resets the connections it cuts", false},
	{PacketDelay, "hold packets for a while", false},
	{PacketLoss, "drop a share of the packets", false},
	{PacketDuplicate, "deliver a share of the packets twice", false},
	{MessageDrop, "drop single messages", true},
	{MessageDelay, "hold messages for a while", true},
	{MessageDuplicate, "deliver messages twice", true},
	{MessageReorder, "let messages overtake each other", true},
	{MessageKill, "kill a node just after it sends a message of some type", true},
	{MessageCut, "cut a node off just after it sends a message of some type", true},
	{Byzantine, "falsify a traitor's messages", true},
}

// Kinds describes the built-in faults.
func Kinds() []Description { return slices.Clone(descriptions) }

// Builtin reports whether k is one of Kinds, and not a target's own fault.
func (k Kind) Builtin() bool {
	return slices.ContainsFunc(descriptions, func(d Description) bool { return d.Kind == k })
}

// NeedsMessages reports whether only message nodes can have the fault.
func (k Kind) NeedsMessages() bool {
	return slices.ContainsFunc(descriptions, func(d Description) bool { return d.Kind == k && d.Messages })
}

// Disrupts reports whether the fault takes its victims out of the cluster at once.
func (k Kind) Disrupts() bool { return k == Kill || k == Pause || k.cuts() }

func (k Kind) cuts() bool      { return k == Partition || k == Reset }
func (k Kind) triggered() bool { return k == MessageKill || k == MessageCut }

// faulty reports whether the fault makes its victims count as faulty nodes.
func (k Kind) faulty() bool { return k == Kill || k == MessageKill || k == Byzantine }
