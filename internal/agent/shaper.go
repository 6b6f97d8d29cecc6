//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/florianl/go-nfqueue/v2"
	"golang.org/x/sys/unix"

	"github.com/nemesis/nemesis/internal/control"
)

const (
	shaperQueue = 29170
	// Past maxHeldPackets the kernel lets packets through unshaped.
	maxHeldPackets = 16384

	loopbackIndex = 1
)

// shaper delays, holds, loses and duplicates the packets that the firewall queues for
// it. A packet is queued once however many rules match, so the shaper applies them all.
type shaper struct {
	mu    sync.Mutex
	queue *nfqueue.Nfqueue
	// raw is the socket that sends duplicates, or 0 before the first is needed.
	raw   int
	rules []*packetRule
	// holding is the size of what the Hold rules keep.
	holding int
	// taken counts the packets that have come from the queue.
	taken      int
	stragglers stragglers
}

func (s *shaper) add(rule *packetRule) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.open(); err != nil {
		return fmt.Errorf("open a netfilter queue (`nemesis doctor` shows what this kernel lacks): %w", err)
	}
	release := s.pass
	if rule.Action == control.Duplicate {
		release = func(p packet) { p.inject(s.raw) }
		if s.raw == 0 {
			raw, err := openRawSocket()
			if err != nil {
				return err
			}
			s.raw = raw
		}
	}
	rule.held, rule.hold.flows = newWaitingRoom(&s.mu, release), map[flow][]packet{}
	s.rules = append(s.rules, rule)
	return nil
}

// remove releases what a rule holds, and returns how many packets it acted on.
func (s *shaper) remove(rule *packetRule) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.rules, rule); i >= 0 {
		s.rules = slices.Delete(s.rules, i, i+1)
		rule.held.releaseAll()
		s.discard(&rule.hold)
	}
	return rule.count
}

func (s *shaper) open() error {
	if s.queue != nil {
		return nil
	}
	queue, err := nfqueue.Open(&nfqueue.Config{
		NfQueue: shaperQueue, AfFamily: unix.AF_INET, MaxQueueLen: maxHeldPackets,
		Copymode: nfqueue.NfQnlCopyPacket, MaxPacketLen: 0xffff, Flags: nfqueue.NfQaCfgFlagFailOpen,
	})
	if err != nil {
		return err
	}
	// The errors are overflows, and verdicts for packets that the kernel has dropped since.
	carryOn := func(error) int { return 0 }
	if err := errors.Join(queue.Con.SetReadBuffer(4<<20), queue.RegisterWithErrorFunc(context.Background(), s.take, carryOn)); err != nil {
		return errors.Join(err, queue.Con.Close())
	}
	s.queue = queue
	return nil
}

func (s *shaper) take(queued nfqueue.Attribute) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken++
	// Duplicates come back through the loopback device.
	duplicate := queued.InDev != nil && *queued.InDev == loopbackIndex && (queued.Mark == nil || *queued.Mark != stragglerMark)
	switch {
	case queued.PacketID == nil:
	case queued.Payload == nil || len(*queued.Payload) < minHeader || duplicate:
		s.decide(*queued.PacketID, nfqueue.NfAccept)
	default:
		s.pass(packet{id: *queued.PacketID, bytes: *queued.Payload})
	}
	return 0
}

// pass takes a packet through the rules that it has not met.
func (s *shaper) pass(p packet) {
	f := p.flow()
	for _, rule := range s.rules {
		in := rule.from[p.source()]
		if in == nil || slices.Contains(p.met, rule) || f.port == linkPort || f.source.Port() == linkPort && in.greeting.Load() {
			continue
		}
		if p.met = append(p.met, rule); !rule.picks() {
			continue
		}
		if rule.Action == control.Hold && !s.keep(rule, p) {
			continue
		}
		rule.count++
		switch rule.Action {
		case control.Hold:
		case control.Duplicate:
			if rule.held.size < maxQueue {
				rule.held.add(p, len(p.bytes)+queueOverhead, rule.Delay)
			}
			continue
		case control.Delay:
			rule.held.add(p, 0, rule.Delay)
		default:
			s.drop(p)
		}
		return
	}
	s.decide(p.id, nfqueue.NfAccept)
}

func (s *shaper) decide(id uint32, verdict int) {
	_ = s.queue.SetVerdict(id, verdict) // at worst a packet is lost, under a fault
}

func (s *shaper) drop(p packet) {
	s.decide(p.id, nfqueue.NfDrop)
	s.stragglers.add(p)
}
