// Package channel owns the harness's side of the channel to an agent. It turns
// the agent's standard input and output into a control.Node, for any runtime.
package channel

import (
	"context"
	"fmt"
	"io"
	"maps"
	"sync"

	"github.com/nemesis/nemesis/internal/wire"
)

// Seat is what a runtime knows about a node: its Member, and its image's User,
// Entrypoint, Command, Env and Dir. Launchers maps a program's first argument,
// which may be cluster.Self, to the arguments that replace it.
type Seat = wire.Seat

// Group is the nodes of one cluster. The zero Group is ready for use.
type Group struct {
	mu       sync.Mutex
	hardware map[string][]byte
	// The first Reset after any Start begins a new epoch. So the nodes of a run
	// share one, even if some of them sat out the run before.
	epoch   uint64
	started bool
}

// Attach greets the agent at the other end of stream, and takes the stream over.
// Closing the stream must end any Read or Write on it. Attach is safe for concurrent use.
func (g *Group) Attach(ctx context.Context, stream io.ReadWriteCloser, seat Seat) (*Node, error) {
	session, err := wire.Client(stream)
	if err != nil {
		stream.Close()
		return nil, err
	}
	n := &Node{group: g, member: seat.Member, session: session, lifeline: session}
	if err := n.greet(ctx, seat); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Node) greet(ctx context.Context, seat Seat) error {
	namespace, err := wire.NetNamespace()
	if err != nil {
		return fmt.Errorf("identify the harness's network namespace: %w", err)
	}
	hello, err := n.call(ctx, "greet the agent", wire.Request{Op: wire.Hello, Seat: seat, HarnessNet: namespace})
	if err != nil {
		return err
	}
	n.group.join(seat.Member.Name, hello.Hardware)
	return n.setClock(ctx)
}

func (g *Group) join(name string, hardware []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hardware == nil {
		g.hardware = map[string][]byte{}
	}
	g.hardware[name] = hardware
}

func (g *Group) noteReset() (epoch uint64, hardware map[string][]byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.started {
		g.epoch++
		g.started = false
	}
	return g.epoch, maps.Clone(g.hardware)
}

func (g *Group) noteStart() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.started = true
}
