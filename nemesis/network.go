package nemesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
)

// The faults of the network between nodes.
const (
	Partition       Kind = "partition"
	Reset           Kind = "reset"
	PacketHold      Kind = "packet-hold"
	PacketDelay     Kind = "packet-delay"
	PacketLoss      Kind = "packet-loss"
	PacketDuplicate Kind = "packet-duplicate"
)

type networkFaults struct{}

func (networkFaults) kinds() []Description {
	cut := func(kind Kind, weight int, action control.Action, summary string) Description {
		return Description{Kind: kind, Summary: summary, Trait: history.Cut, Share: weight, weight: weight, asynchronous: true, keys: []string{"shape"}, action: action}
	}
	packets := func(kind Kind, action control.Action, summary string, needs ...string) Description {
		return Description{Kind: kind, Summary: summary, Trait: history.Disturbed, Share: 1, weight: 1, asynchronous: true, keys: []string{"share", "delay"}, needs: needs, action: action}
	}
	hold := cut(PacketHold, 3, control.Hold, "hold all traffic on some links, and release it late, one connection at a time")
	hold.asynchronous, hold.timing, hold.keys = false, true, []string{"shape", "delay"}
	delay := packets(PacketDelay, control.Delay, "hold packets for a while", "delay")
	delay.timing, delay.Delays = true, true
	return []Description{
		cut(Partition, 6, control.Drop, "drop every packet on some links"),
		cut(Reset, 1, control.Reject, "a partition that also resets the connections it cuts"),
		hold,
		delay,
		packets(PacketLoss, control.Drop, "drop a share of the packets"),
		packets(PacketDuplicate, control.Duplicate, "deliver a share of the packets twice"),
	}
}

func (networkFaults) draw(g *generator, f *Fault) {
	switch f.Kind {
	case PacketDelay:
		f.Aim, f.Delay = choose(g, One, Leader, All), ms(g.scales(0.05, 0.8))
	case PacketLoss:
		f.Aim, f.Share = choose(g, One, Leader, All), choose(g, 0.02, 0.1, 0.3)
	case PacketDuplicate:
		f.Aim, f.Share = choose(g, One, Leader, All), choose(g, 0.2, 0.5, 0)
	default:
		f.Shape = choose(g, isolate, isolate, isolate, halves, halves, bridge, ring, oneWay, deaf)
		// Fewer nodes have no such shape: it would cut nothing.
		if n := len(g.Nodes); f.Shape == ring && n < 4 || f.Shape == bridge && n < 3 {
			f.Shape = isolate
		}
		f.Aim = choose(g, One, Leader, Leader)
		if f.Shape == isolate && g.chance(0.25) {
			f.Aim = Minority
		}
		f.Duration, f.ReadsOnly = g.outage(0), g.chance(0.4)
		if f.Kind == PacketHold {
			f.Delay = ms(g.scales(0.01, 0.3))
		}
	}
}

func (networkFaults) validate(f Fault) error {
	switch {
	case f.Shape != "" && !slices.Contains(shapes, f.Shape):
		return unknown("shape", f.Shape, shapes)
	case f.Share > 0 && f.Kind.is(history.Cut):
		return errors.New(`a partition drops every packet: for a "share" of them use packet-loss`)
	}
	return nil
}

func (networkFaults) describe(j *injection, who string) string {
	f := j.fault
	switch packets := f.share() + "the packets of " + who; f.Kind {
	case PacketDelay:
		return fmt.Sprintf("delay %s by %s", packets, f.Delay)
	case PacketLoss:
		return "drop " + packets
	case PacketDuplicate:
		return "duplicate " + packets
	case PacketHold:
		return strings.Replace(f.Shape.describe(who, j.divided()), "drop all", "hold all", 1) + " (held traffic is released late)"
	case Reset:
		return f.Shape.describe(who, j.divided()) + ", resetting connections"
	}
	return f.Shape.describe(who, j.divided())
}

// apply puts packet rules in the nodes at the receiving ends of the fault's
// links, and for a reset at the sending ends too, since a connection has two.
func (networkFaults) apply(ctx, load context.Context, j *injection) error {
	f := j.fault
	if !f.Kind.is(history.Cut) {
		j.record.Links = around(j.victims, j.order)
	}
	from, to := map[string][]string{}, map[string][]string{}
	for _, link := range j.record.Links {
		from[link.To], to[link.From] = append(from[link.To], link.From), append(to[link.From], link.To)
	}
	ends := slices.DeleteFunc(slices.Clone(j.order), func(node string) bool {
		return from[node] == nil && (f.Kind != Reset || to[node] == nil)
	})
	err := j.each(ends, func(n *heldNode) error {
		rule := control.PacketRule{Action: f.Kind.About().action, From: from[n.Member().Name], Share: f.Share, Delay: time.Duration(f.Delay), Seed: j.seed(n)}
		if f.Kind == Reset {
			rule.To = to[n.Member().Name]
		}
		return n.AddPacketRule(ctx, j.record.ID, rule)
	})
	// Probes give a partition something to drop even if the nodes are quiet. They
	// are sent again at its end, since an older partition may have dropped the first.
	var probes uint64
	probe := func() error {
		if f.Kind != Partition {
			return nil
		}
		probes += uint64(len(j.record.Links))
		return j.each(slices.Sorted(maps.Keys(to)), func(n *heldNode) error { return n.Probe(ctx, to[n.Member().Name]) })
	}
	if err = cmp.Or(err, probe()); err != nil {
		return err
	}
	j.inForce(load, time.Duration(f.Duration))
	if err := probe(); err != nil {
		return err
	}
	_, err = j.lift(ctx, ends)
	j.record.Confirmed = j.record.Count > 0
	j.record.Count -= min(j.record.Count, probes)
	return err
}

func (networkFaults) vary(f Fault, _ Model) (changes []func(*Fault)) {
	for _, shape := range []Shape{isolate, halves, oneWay, deaf} {
		if f.Kind.is(history.Cut) && f.Shape != shape && (f.Aim != "" || len(f.Nodes) > 0) {
			changes = append(changes, func(f *Fault) { f.Shape = shape })
		}
	}
	return changes
}
