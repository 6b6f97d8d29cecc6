//go:build linux

package agent

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/xt"
	"golang.org/x/sys/unix"

	"github.com/nemesis/nemesis/internal/control"
)

// firewall writes the node's iptables rules, in the form that iptables itself
// would. It touches only its own, which it knows by their tags.
type firewall struct {
	conn *nftables.Conn
	// The kernel runs mangle before filter, so a packet that the shaper lets go still meets the partitions.
	mangle, filter *nftables.Chain
	// output sees the packets that leave the node.
	output *nftables.Chain
}

// open waits for the first rule, so a run without any needs no netfilter.
func (f *firewall) open() error {
	if f.conn != nil {
		return nil
	}
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return err
	}
	chain := func(table, name string, hook *nftables.ChainHook, priority *nftables.ChainPriority) *nftables.Chain {
		return conn.AddChain(&nftables.Chain{
			Name: name, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: priority,
			Table: conn.AddTable(&nftables.Table{Name: table, Family: nftables.TableFamilyIPv4}),
		})
	}
	f.mangle = chain("mangle", "INPUT", nftables.ChainHookInput, nftables.ChainPriorityMangle)
	f.filter = chain("filter", "INPUT", nftables.ChainHookInput, nftables.ChainPriorityFilter)
	f.output = chain("filter", "OUTPUT", nftables.ChainHookOutput, nftables.ChainPriorityFilter)
	// Links' greetings pass every rule. Probes pass only the shaper, which must neither lose nor count them.
	for chain, protocol := range map[*nftables.Chain]byte{f.filter: unix.IPPROTO_TCP, f.mangle: unix.IPPROTO_UDP} {
		conn.InsertRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: slices.Concat(is(protocol), comparePort(destinationPortOffset, expr.CmpOpEq), verdict(expr.VerdictAccept))})
	}
	if err := conn.Flush(); err != nil {
		return errors.Join(err, conn.CloseLasting())
	}
	f.conn = conn
	return nil
}

func (f *firewall) add(rule *packetRule) error {
	if err := f.install(rule); err != nil {
		if f.conn != nil {
			_, _ = f.remove(rule.id) // the first error says more
		}
		return fmt.Errorf("write an iptables rule (`nemesis doctor` shows what this kernel lacks): %w", err)
	}
	return nil
}

func (f *firewall) install(rule *packetRule) error {
	if err := f.open(); err != nil {
		return err
	}
	before, err := f.tagged(rule.id)
	if err != nil {
		return err
	}
	added := 0
	put := func(place func(*nftables.Rule) *nftables.Rule, chain *nftables.Chain, parts ...[]expr.Any) {
		place(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: slices.Concat(parts...), UserData: tag(rule.id)})
		// The kernel's answers to a larger batch could overflow the socket.
		if added++; added%maxBatch == 0 {
			err = errors.Join(err, f.conn.Flush())
		}
	}
	for _, peer := range rule.resets {
		// A node's sockets are reset by its own kernel, since a reset from the peer would
		// be cut off like any packet. It comes through the loopback device, in the peer's name.
		ofPrograms := slices.Concat(is(unix.IPPROTO_TCP), comparePort(sourcePortOffset, expr.CmpOpNeq), comparePort(destinationPortOffset, expr.CmpOpNeq))
		// It must also stay out of the shaper's queue, in which it is lost under Docker, and the dial then hangs.
		for _, chain := range []*nftables.Chain{f.mangle, f.filter} {
			put(f.conn.InsertRule, chain, from(peer), throughLoopback(), ofPrograms, verdict(expr.VerdictAccept))
		}
		put(f.conn.AddRule, f.output, to(peer), ofPrograms, counter(), resetTCP())
	}
	for peer := range rule.from {
		switch {
		case !rule.cuts():
			put(f.conn.AddRule, f.mangle, from(peer), toShaper())
		case rule.Action == control.Reject:
			put(f.conn.AddRule, f.filter, from(peer), verdict(expr.VerdictDrop)) // only its resets count
		default:
			put(f.conn.AddRule, f.filter, from(peer), counter(), verdict(expr.VerdictDrop))
		}
	}
	return errors.Join(err, f.commit(rule.id, len(before)+added))
}

const maxBatch = 32

// remove deletes the rules with an id, and returns how many packets they counted.
func (f *firewall) remove(id int) (packets uint64, err error) {
	rules, err := f.tagged(id)
	if err != nil {
		return 0, err
	}
	for batch := range slices.Chunk(rules, maxBatch) {
		for _, rule := range batch {
			for _, e := range rule.Exprs {
				if counter, ok := e.(*expr.Counter); ok {
					packets += counter.Packets
				}
			}
			err = errors.Join(err, f.conn.DelRule(rule))
		}
		err = errors.Join(err, f.conn.Flush())
	}
	return packets, errors.Join(err, f.commit(id, 0))
}

// commit sends the pending changes, and reads back that so many rules have the id.
func (f *firewall) commit(id, want int) error {
	if err := f.conn.Flush(); err != nil {
		return err
	}
	rules, err := f.tagged(id)
	if err == nil && len(rules) != want {
		err = fmt.Errorf("the kernel lists %d rules for the fault, not %d", len(rules), want)
	}
	return err
}

func (f *firewall) tagged(id int) ([]*nftables.Rule, error) {
	var found []*nftables.Rule
	for _, chain := range []*nftables.Chain{f.mangle, f.filter, f.output} {
		rules, err := f.conn.GetRules(chain.Table, chain)
		if err != nil {
			return nil, fmt.Errorf("list the iptables rules: %w", err)
		}
		for _, rule := range rules {
			if bytes.Equal(rule.UserData, tag(id)) {
				found = append(found, rule)
			}
		}
	}
	return found, nil
}

// tag is a field of a rule's user data, of a type that iptables and nft pass over.
func tag(id int) []byte { return binary.BigEndian.AppendUint64([]byte{'n', 8}, uint64(id)) }

func equals(load expr.Any, value []byte) []expr.Any {
	return []expr.Any{load, &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value}}
}

func from(peer netip.Addr) []expr.Any {
	return equals(&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: sourceOffset, Len: 4}, peer.AsSlice())
}

func to(peer netip.Addr) []expr.Any {
	return equals(&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: destinationOffset, Len: 4}, peer.AsSlice())
}

func throughLoopback() []expr.Any {
	return equals(&expr.Meta{Key: expr.MetaKeyIIFNAME, Register: 1}, []byte("lo\x00"))
}

func is(protocol byte) []expr.Any {
	return equals(&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, []byte{protocol})
}

// Offsets in a TCP or UDP header.
const sourcePortOffset, destinationPortOffset = 0, 2

// comparePort compares one of a packet's ports with linkPort.
func comparePort(offset uint32, op expr.CmpOp) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: 2},
		&expr.Cmp{Op: op, Register: 1, Data: binary.BigEndian.AppendUint16(nil, linkPort)},
	}
}

func counter() []expr.Any { return []expr.Any{&expr.Counter{}} }

func verdict(kind expr.VerdictKind) []expr.Any { return []expr.Any{&expr.Verdict{Kind: kind}} }

// resetTCP is "-j REJECT --reject-with tcp-reset". The kernel takes that only after a match on TCP.
func resetTCP() []expr.Any {
	const tcpReset = 7
	anyPort := [2]uint16{0, 65535}
	with := xt.Unknown(append(binary.NativeEndian.AppendUint32(nil, tcpReset), 0, 0, 0, 0))
	return []expr.Any{&expr.Match{Name: "tcp", Info: &xt.Tcp{SrcPorts: anyPort, DstPorts: anyPort}}, &expr.Target{Name: "REJECT", Info: &with}}
}

// toShaper is "-j NFQUEUE". Some kernels have only this form of it, and not that of nftables.
func toShaper() []expr.Any {
	queue := xt.Unknown(append(binary.NativeEndian.AppendUint16(nil, shaperQueue), 0, 0, 0, 0, 0, 0))
	return []expr.Any{&expr.Target{Name: "NFQUEUE", Info: &queue}}
}
