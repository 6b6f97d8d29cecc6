package channel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/wire"
)

// maxUnsent bounds the lines that wait for an agent that does not read.
const maxUnsent = 16 << 20

// Node is a control.Node, served by an agent.
type Node struct {
	group  *Group
	member cluster.Member
	// session carries the calls, and the agent lives as long as lifeline. They are one, but after Shortcut.
	session, lifeline *yamux.Session

	clock  atomic.Pointer[clock]
	resets atomic.Uint64
	feed   atomic.Pointer[feed]
	closed atomic.Bool
}

var _ control.Node = (*Node)(nil)

// Close ends the channel, on which the agent exits. No sink hears of it.
func (n *Node) Close() error {
	n.closed.Store(true)
	if feed := n.feed.Load(); feed != nil {
		feed.stop()
	}
	return errors.Join(n.session.Close(), n.lifeline.Close())
}

// Member implements control.Node.
func (n *Node) Member() cluster.Member { return n.member }

// Reset implements control.Node.
func (n *Node) Reset(ctx context.Context, config cluster.Config, sink control.Sink) error {
	if old := n.feed.Swap(nil); old != nil {
		old.stop()
	}
	n.resets.Add(1)
	if err := n.setClock(ctx); err != nil {
		return err
	}
	epoch, hardware := n.group.noteReset()
	stream, _, err := n.open(ctx, "reset", wire.Request{Op: wire.Reset, Config: config, Epoch: epoch, Hardware: hardware})
	if err != nil {
		return err
	}
	n.feed.Store(newFeed(n, stream, sink))
	return nil
}

// Start implements control.Node.
func (n *Node) Start(ctx context.Context) (bool, error) {
	n.group.noteStart()
	return n.change(ctx, "start", wire.Start)
}

// Kill implements control.Node. The sink has had the programs' last lines when it returns.
func (n *Node) Kill(ctx context.Context) (bool, error) { return n.change(ctx, "kill", wire.Kill) }

// Pause implements control.Node.
func (n *Node) Pause(ctx context.Context) (bool, error) { return n.change(ctx, "pause", wire.Pause) }

// Resume implements control.Node.
func (n *Node) Resume(ctx context.Context) (bool, error) { return n.change(ctx, "resume", wire.Resume) }

func (n *Node) change(ctx context.Context, what string, op wire.Op) (bool, error) {
	response, err := n.call(ctx, what, wire.Request{Op: op})
	return response.Changed, err
}

// AddPacketRule implements control.Node.
func (n *Node) AddPacketRule(ctx context.Context, id int, rule control.PacketRule) error {
	_, err := n.call(ctx, "add a packet rule", wire.Request{Op: wire.AddPacketRule, ID: id, Packet: rule})
	return err
}

// AddMessageRule implements control.Node.
func (n *Node) AddMessageRule(ctx context.Context, id int, rule control.MessageRule) error {
	_, err := n.call(ctx, "add a message rule", wire.Request{Op: wire.AddMessageRule, ID: id, Message: rule})
	return err
}

// AddDiskRule implements control.Node.
func (n *Node) AddDiskRule(ctx context.Context, id int, rule control.DiskRule) (string, error) {
	response, err := n.call(ctx, "add a disk rule", wire.Request{Op: wire.AddDiskRule, ID: id, Disk: rule})
	return response.Pattern, err
}

// AddClockRule implements control.Node.
func (n *Node) AddClockRule(ctx context.Context, id int, rule control.ClockRule) error {
	_, err := n.call(ctx, "add a clock rule", wire.Request{Op: wire.AddClockRule, ID: id, Clock: rule})
	return err
}

// AddEventRule implements control.Node.
func (n *Node) AddEventRule(ctx context.Context, id int, rule control.EventRule) error {
	_, err := n.call(ctx, "add an event rule", wire.Request{Op: wire.AddEventRule, ID: id, Event: rule})
	return err
}

// LosePower implements control.Node.
func (n *Node) LosePower(ctx context.Context, loss control.PowerLoss) (control.Loss, error) {
	response, err := n.call(ctx, "lose power", wire.Request{Op: wire.LosePower, PowerLoss: loss})
	return response.Loss, err
}

// Corrupt implements control.Node.
func (n *Node) Corrupt(ctx context.Context, c control.Corruption) (control.Damage, error) {
	response, err := n.call(ctx, "damage a file", wire.Request{Op: wire.Corrupt, Corruption: c})
	return response.Damage, err
}

// Replace implements control.Node.
func (n *Node) Replace(ctx context.Context, config cluster.Config, wipe bool) error {
	_, err := n.call(ctx, "replace its programs", wire.Request{Op: wire.Replace, Config: config, Wipe: wipe})
	return err
}

// RemoveRule implements control.Node. If the rule went off, the sink has heard so when it returns.
func (n *Node) RemoveRule(ctx context.Context, id int) (uint64, error) {
	response, err := n.call(ctx, "remove a rule", wire.Request{Op: wire.RemoveRule, ID: id})
	return response.Count, err
}

// Probe implements control.Node.
func (n *Node) Probe(ctx context.Context, peers []string) error {
	_, err := n.call(ctx, "probe its peers", wire.Request{Op: wire.Probe, Peers: peers})
	return err
}

// Dial implements control.Node.
func (n *Node) Dial(ctx context.Context, port int) (net.Conn, error) {
	stream, _, err := n.open(ctx, fmt.Sprintf("dial port %d", port), wire.Request{Op: wire.Dial, Port: port})
	if err != nil {
		return nil, err
	}
	return &conn{Stream: stream, remote: &net.TCPAddr{IP: n.member.Addr.AsSlice(), Port: port}}, nil
}

// Send implements control.Node. A line for which it returns an error was not sent.
func (n *Node) Send(line []byte) error {
	feed := n.feed.Load()
	var err error
	switch {
	case n.session.IsClosed():
		err = control.ErrLost
	case len(line) > wire.MaxLine:
		err = fmt.Errorf("%w: the line is longer than %d MiB", cluster.ErrRefused, wire.MaxLine>>20)
	case bytes.IndexByte(line, '\n') >= 0:
		err = fmt.Errorf("%w: the line holds a newline", cluster.ErrRefused)
	case feed != nil && feed.lines.Size() > maxUnsent:
		err = fmt.Errorf("%w: the agent is not reading", cluster.ErrRefused)
	case feed == nil || !feed.lines.Put(wire.Frame{Kind: wire.Line, Data: line}):
		err = fmt.Errorf("%w: the node has not been reset", cluster.ErrRefused)
	default:
		return nil
	}
	return fmt.Errorf("node %s: send: %w", n.member.Name, err)
}

// Exec implements control.Node.
func (n *Node) Exec(ctx context.Context, args []string) (cluster.ExecResult, error) {
	response, err := n.call(ctx, "run a command", wire.Request{Op: wire.Exec, Args: args})
	return response.Exec, err
}

// Status implements control.Node.
func (n *Node) Status(ctx context.Context) (cluster.Status, error) {
	response, err := n.call(ctx, "read the status", wire.Request{Op: wire.Status})
	return response.Status, err
}

// Trace implements control.Node.
func (n *Node) Trace(ctx context.Context, from, to time.Time, limit int) ([]control.Traced, error) {
	clock := n.clock.Load()
	response, err := n.call(ctx, "read the trace", wire.Request{Op: wire.Trace, From: clock.toNodes(from), To: clock.toNodes(to), Limit: limit})
	var trace []control.Traced
	for _, t := range response.Trace {
		trace = append(trace, control.Traced{Time: clock.toHarness(t.At), From: n.member.Name, To: t.To, Type: t.Type, Body: t.Body, Fate: t.Fate})
	}
	return trace, err
}

// call makes a call whose stream ends with its response.
func (n *Node) call(ctx context.Context, what string, request wire.Request) (wire.Response, error) {
	feed := n.feed.Load()
	stream, response, err := n.open(ctx, what, request)
	if err != nil {
		return wire.Response{}, err
	}
	stream.Close()
	if response.Barrier > 0 && feed != nil {
		if err := feed.await(ctx, response.Barrier); err != nil {
			return wire.Response{}, fmt.Errorf("node %s: %s: %w", n.member.Name, what, err)
		}
	}
	return response, nil
}

type answer struct {
	stream   *yamux.Stream
	response wire.Response
	err      error
}

// open makes a call and leaves its stream open.
func (n *Node) open(ctx context.Context, what string, request wire.Request) (*yamux.Stream, wire.Response, error) {
	request.Run = n.resets.Load()
	result := answer{err: ctx.Err()}
	if result.err == nil {
		// A write to a frozen agent cannot be interrupted, so it gets a goroutine of its own.
		answered := make(chan answer)
		go func() {
			a := n.exchange(ctx, request)
			select {
			case answered <- a:
			case <-ctx.Done():
				if a.err == nil {
					discard(a.stream)
				}
			}
		}()
		select {
		case result = <-answered:
		case <-ctx.Done():
			result.err = ctx.Err()
		}
	}
	if result.err != nil {
		return nil, wire.Response{}, fmt.Errorf("node %s: %s: %w", n.member.Name, what, result.err)
	}
	return result.stream, result.response, nil
}

func (n *Node) exchange(ctx context.Context, request wire.Request) answer {
	stream, err := n.session.OpenStream()
	if err != nil {
		return answer{err: fmt.Errorf("%w: %w", control.ErrLost, err)}
	}
	stop := context.AfterFunc(ctx, func() { stream.Close() })
	var response wire.Response
	if err = wire.Send(stream, request); err == nil {
		response, err = wire.Receive[wire.Response](stream)
	}
	switch {
	case !stop():
		err = ctx.Err()
	case err != nil:
		err = fmt.Errorf("%w: %w", control.ErrLost, err)
	case response.Refused:
		err = cluster.ErrRefused
	case response.Error != "":
		err = errors.New(response.Error)
	default:
		return answer{stream: stream, response: response}
	}
	go discard(stream)
	return answer{err: err}
}

// discard closes a stream. That shuts only one direction, so it also reads the other to its end.
func discard(stream *yamux.Stream) {
	stream.Close()
	_, _ = io.Copy(io.Discard, stream)
}
