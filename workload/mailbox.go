package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/protocol"
)

// Mailbox makes the clients of message nodes, and hands each its replies.
// Any node may answer a request, so replies are matched by their address alone.
// The zero Mailbox is ready for use.
type Mailbox struct {
	mu      sync.Mutex
	clients int
	waiting map[awaited]chan protocol.Body
}

type awaited struct {
	client string
	msgID  int64
}

// Client returns a client with a new name, which passes its lines for a node to send.
func (m *Mailbox) Client(node string, send func(line []byte) error) Client {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clients++
	// c0 is left to whoever sends init.
	return &messageClient{mailbox: m, name: "c" + strconv.Itoa(m.clients), node: node, send: send}
}

// Deliver passes a reply to the client that waits for it, if one still does.
func (m *Mailbox) Deliver(client string, body json.RawMessage) error {
	var reply protocol.Body
	err := json.Unmarshal(body, &reply)
	// A node may use the fields that a reply does not need, such as id, in ways of its own.
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && !slices.Contains([]string{"", "type", "in_reply_to", "code"}, wrong.Field) {
		err = nil
	}
	if err != nil {
		return err
	}
	if ch := m.take(awaited{client, reply.InReplyTo}); ch != nil {
		ch <- reply
	}
	return nil
}

func (m *Mailbox) expect(a awaited) <-chan protocol.Body {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting == nil {
		m.waiting = map[awaited]chan protocol.Body{}
	}
	m.waiting[a] = make(chan protocol.Body, 1)
	return m.waiting[a]
}

func (m *Mailbox) take(a awaited) chan protocol.Body {
	m.mu.Lock()
	defer m.mu.Unlock()
	ch := m.waiting[a]
	delete(m.waiting, a)
	return ch
}

type messageClient struct {
	mailbox    *Mailbox
	name, node string
	send       func([]byte) error
	sent       int64
}

func (c *messageClient) Close() error { return nil }

func (c *messageClient) Invoke(ctx context.Context, r Request) (Reply, error) {
	c.sent++
	body := r.Body()
	body.MsgID = c.sent
	key := awaited{c.name, c.sent}
	replies := c.mailbox.expect(key)
	defer c.mailbox.take(key)
	if err := c.send(protocol.Line(c.name, c.node, body)); err != nil {
		return Reply{}, err
	}
	select {
	case reply := <-replies:
		return r.Interpret(reply)
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	}
}

// Body returns the request in Maelstrom's protocol.
func (r Request) Body() protocol.Body {
	body := protocol.Body{Type: r.F, Key: r.Key, Value: r.Value, ID: r.ID}
	if r.F == history.CAS {
		body.Value = ""
		body.From, body.To = r.Swap()
	}
	return body
}

// Interpret returns what a reply in Maelstrom's protocol says about the request.
func (r Request) Interpret(reply protocol.Body) (Reply, error) {
	switch {
	case reply.Type == r.F+"_ok" && r.F == history.Read && reply.Value == "":
		return Reply{Value: history.Null}, nil
	case reply.Type == r.F+"_ok" && (r.F == history.Write || r.F == history.CAS):
		return Reply{}, nil
	case reply.Type == r.F+"_ok":
		return Reply{Value: reply.Value}, nil
	case reply.Type != "error":
		return Reply{}, fmt.Errorf("a reply of type %q to a %s", reply.Type, r.F)
	// A missing key is an answer. Dropping it would hide lost writes.
	case reply.Code == protocol.KeyMissing && r.F == history.Read:
		return Reply{Value: history.Null}, nil
	case reply.Code == protocol.KeyMissing && r.F == history.CAS:
		return Reply{Value: history.Null, Mismatch: true}, nil
	case reply.Code == protocol.PreconditionFailed && r.F == history.CAS:
		// Maelstrom ignores this field, and a node with one struct for all its messages sends a zero in it.
		if slices.Contains([]history.Value{history.Null, "0", `""`}, reply.Value) {
			return Reply{Mismatch: true}, nil
		}
		return Reply{Value: reply.Value, Mismatch: true}, nil
	}
	err := fmt.Errorf("error %d: %.200s", reply.Code, reply.Text)
	if reply.Code.Definite() {
		err = NotApplied(err)
	}
	return Reply{}, err
}
