// Command node is a Maelstrom node for tests. Its argument says how it keeps its registers.
//
//	primary  the first node keeps them, and the others forward: linearizable
//	gossip   every node answers by itself, and tells the others
//	cached   like primary, but a node that hears nothing answers reads from a cache
//	lin-kv   (or seq-kv, lww-kv) that service keeps them
package main

import (
	"encoding/json"
	"os"
	"strings"
	"time"
)

type body struct {
	Type      string   `json:"type"`
	MsgID     int      `json:"msg_id,omitempty"`
	InReplyTo int      `json:"in_reply_to,omitempty"`
	NodeID    string   `json:"node_id,omitempty"`
	NodeIDs   []string `json:"node_ids,omitempty"`
	Key       int      `json:"key"`
	Value     int      `json:"value,omitempty"`
	From      int      `json:"from,omitempty"`
	To        int      `json:"to,omitempty"`
	ID        string   `json:"id,omitempty"`
	Code      int      `json:"code,omitempty"`
}

type message struct {
	Src  string `json:"src"`
	Dest string `json:"dest"`
	Body body   `json:"body"`
}

type node struct {
	mode, name string
	nodes      []string
	values     map[int]int
	forwarded  map[int]message
	sent       int
	// silence counts the ticks since the primary was last heard.
	silence int
}

func main() {
	n := &node{mode: os.Args[1], values: map[int]int{}, forwarded: map[int]message{}}
	messages := make(chan message)
	go func() {
		for input := json.NewDecoder(os.Stdin); ; {
			var m message
			if input.Decode(&m) != nil {
				os.Exit(0)
			}
			messages <- m
		}
	}()
	for ticks := time.Tick(50 * time.Millisecond); ; {
		select {
		case m := <-messages:
			n.handle(m)
		case <-ticks:
			// Ticks, unlike a clock, stand still with a busy machine.
			if n.silence++; n.mode == "cached" && n.name != "" && n.name == n.nodes[0] {
				n.broadcast(body{Type: "heartbeat"})
			}
		}
	}
}

func (n *node) handle(m message) {
	switch b := m.Body; {
	case b.Type == "init":
		n.name, n.nodes, n.silence = b.NodeID, b.NodeIDs, 0
		n.reply(m, body{Type: "init_ok"})
	case b.Type == "heartbeat":
		n.silence = 0
	case b.Type == "gossip":
		n.values[b.Key] = b.Value
	case b.InReplyTo != 0:
		request := n.forwarded[b.InReplyTo]
		delete(n.forwarded, b.InReplyTo)
		if b.Type == "read_ok" {
			n.values[request.Body.Key] = b.Value
		}
		n.reply(request, b)
	case n.mode == "primary" && n.name == n.nodes[0] && n.silence < 10:
		n.reply(m, body{Type: "error", Code: 11}) // as if there were an election first
	case strings.HasSuffix(n.mode, "-kv"):
		n.forward(m, n.mode)
	case n.mode == "gossip" || n.name == n.nodes[0] || n.mode == "cached" && b.Type == "read" && n.silence > 12:
		n.reply(m, n.apply(b))
	default:
		n.forward(m, n.nodes[0])
	}
}

func (n *node) apply(b body) body {
	switch value, found := n.values[b.Key]; {
	case b.Type == "write":
	case !found:
		return body{Type: "error", Code: 20}
	case b.Type == "read":
		return body{Type: "read_ok", Value: value}
	case value != b.From:
		return body{Type: "error", Code: 22}
	default:
		b.Value = b.To
	}
	if n.values[b.Key] = b.Value; n.mode == "gossip" {
		n.broadcast(body{Type: "gossip", Key: b.Key, Value: b.Value})
	}
	return body{Type: b.Type + "_ok"}
}

func (n *node) forward(m message, to string) {
	n.sent++
	n.forwarded[n.sent] = m
	m.Body.MsgID = n.sent
	n.send(to, m.Body)
}

func (n *node) broadcast(b body) {
	for _, peer := range n.nodes {
		if peer != n.name {
			n.send(peer, b)
		}
	}
}

func (n *node) reply(to message, b body) {
	b.InReplyTo, b.ID = to.Body.MsgID, "a field of its own"
	n.send(to.Src, b)
}

func (n *node) send(dest string, b body) {
	if json.NewEncoder(os.Stdout).Encode(message{n.name, dest, b}) != nil {
		os.Exit(1)
	}
}
