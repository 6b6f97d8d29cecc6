// Package protocol owns the parts of Maelstrom's line protocol that the
// harness, the agent and the reference nodes all need.
package protocol

import (
	"encoding/json"
	"slices"

	"github.com/nemesis/nemesis/history"
)

// Harness is the address to which a node sends its observations. The body's
// type is the kind of observation, and its other fields are the value.
const Harness = "harness"

// Envelope is one line.
type Envelope struct {
	Src  string          `json:"src"`
	Dest string          `json:"dest"`
	Body json.RawMessage `json:"body"`
}

// Body is the body of a request or of its reply. A reply's type is the
// request's with "_ok" added, or "error".
type Body struct {
	Type      string `json:"type"`
	MsgID     int64  `json:"msg_id,omitempty"`
	InReplyTo int64  `json:"in_reply_to,omitempty"`

	Key history.Value `json:"key,omitempty"`
	// Value is a request's argument or a reply's result. With
	// PreconditionFailed it is the value that was found, if the node says.
	Value history.Value `json:"value,omitempty"`
	From  history.Value `json:"from,omitempty"`
	To    history.Value `json:"to,omitempty"`
	// ID is set on a request that may be sent again, and must be applied once.
	ID int64 `json:"id,omitempty"`

	Code Code   `json:"code,omitempty"`
	Text string `json:"text,omitempty"`

	NodeID  string   `json:"node_id,omitempty"`
	NodeIDs []string `json:"node_ids,omitempty"`
}

// Code is the code of an error reply.
type Code int

// Maelstrom's error codes.
const (
	Timeout            Code = 0
	NodeNotFound       Code = 1
	NotSupported       Code = 10
	Unavailable        Code = 11
	Malformed          Code = 12
	Crash              Code = 13
	Abort              Code = 14
	KeyMissing         Code = 20
	KeyExists          Code = 21
	PreconditionFailed Code = 22
	TxnConflict        Code = 30
)

// Definite reports whether the code proves that the request changed nothing.
func (c Code) Definite() bool {
	return slices.Contains([]Code{NodeNotFound, NotSupported, Unavailable, Malformed, Abort, KeyMissing, KeyExists, PreconditionFailed, TxnConflict}, c)
}

// Line returns a message as one line, without a newline.
func Line(src, dest string, body Body) []byte {
	return []byte(history.ValueOf(Envelope{Src: src, Dest: dest, Body: json.RawMessage(history.ValueOf(body))}))
}
