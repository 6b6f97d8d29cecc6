package protocol

import (
	"time"

	"github.com/nemesis/nemesis/history"
)

// The calls that start an instance of a round-based algorithm. Every node gets
// one. Its key names the instance, its value is a RoundCall, and the answer is
// a RoundResult.
const (
	Agree        = "agree"         // Byzantine agreement on 0 or 1
	Order        = "order"         // the Byzantine generals: Attack or Retreat
	Broadcast    = "broadcast"     // terminating reliable broadcast: the value, or SenderFaulty
	Exchange     = "exchange"      // interactive consistency: a Consistency
	WeakExchange = "weak-exchange" // weak interactive consistency: a Vector
)

// The values that have a meaning of their own.
const (
	Attack       history.Value = `"attack"`
	Retreat      history.Value = `"retreat"`
	SenderFaulty history.Value = `"sender-faulty"`
)

// RoundCall starts an instance at one node.
type RoundCall struct {
	// Start is when round 1 begins, on the monotonic clock that the nodes share.
	Start time.Duration `json:"start"`
	// Round is the length of a round.
	Round time.Duration `json:"round"`
	// Faulty is f: how many nodes may be dead or traitors in this instance.
	Faulty int `json:"f"`
	// Leader is the first king, commander, sender or coordinator, where there is one.
	Leader string `json:"leader,omitempty"`
	// Input is this node's own value, if it has one.
	Input history.Value `json:"input,omitempty"`
}

// RoundResult is a node's decision, and what it rests on.
type RoundResult struct {
	Decision history.Value `json:"decision"`
	// Used has, for each round that the node ran, the peers whose frames it used.
	Used [][]string `json:"used"`
	// Frames counts the frames that it sent to its peers, and Messages the
	// algorithm's messages inside them.
	Frames   int `json:"frames"`
	Messages int `json:"messages"`
}

// Vector has an entry for each node. A blank entry is null.
type Vector map[string]history.Value

// Consistency is a decision of interactive consistency.
type Consistency struct {
	Vector Vector `json:"vector"`
	// Majority is the value in more than half of the entries, or null.
	Majority history.Value `json:"majority"`
}
