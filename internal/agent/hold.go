//go:build linux

package agent

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/florianl/go-nfqueue/v2"
	"golang.org/x/sys/unix"
)

const (
	// heldOverhead is about what the kernel spends on a packet besides its bytes. With it,
	// maxQueue keeps the holds well below maxHeldPackets, past which packets would slip through.
	heldOverhead = 2048
	// maxGaps bounds a release, in Delays. More connections than that follow each other more closely.
	maxGaps = 20
	// burst is how much is released in one go. Twice that fits in a socket's default buffer.
	burst = 48 << 10
	// readerPatience is how many milliseconds a release waits for a program that reads no datagram.
	readerPatience = 500
	// More packets in a millisecond than a trickle are a rush, for whose end a release waits at most longestRush.
	trickle, longestRush = 8, 500 * time.Millisecond
)

// hold is what a Hold rule keeps. The shaper's lock guards it.
type hold struct {
	flows map[flow][]packet
	// order lists the flows as they came, and during the release as they will leave.
	order []flow
	// releasing says that only the flows that are still waiting take more packets.
	releasing bool
}

func heldSize(p packet) int { return len(p.bytes) + heldOverhead }

// keep reports whether a Hold rule has taken a packet.
func (s *shaper) keep(rule *packetRule, p packet) bool {
	h, f := &rule.hold, p.flow()
	_, waiting := h.flows[f]
	full := s.holding >= maxQueue
	switch {
	case !waiting && (h.releasing || full && !p.isTCP()):
		return false
	case full && p.isTCP():
		s.drop(p)
		return true
	case !waiting:
		h.order = append(h.order, f)
	}
	h.flows[f] = append(h.flows[f], p)
	s.holding += heldSize(p)
	// Nothing would send a datagram again, so the oldest make room by leaving early: for
	// a while only when their socket has room, and then regardless.
	if full && (s.holding >= maxQueue*3/2 || unread(f.port) < burst) {
		s.letGo(h, f, heldSize(p))
	}
	return true
}

// letGo passes on the oldest packets of a flow, until they come to some size.
func (s *shaper) letGo(h *hold, f flow, size int) {
	for size > 0 && len(h.flows[f]) > 0 {
		p := h.flows[f][0]
		h.flows[f][0] = packet{}
		h.flows[f] = h.flows[f][1:]
		size -= heldSize(p)
		s.holding -= heldSize(p)
		s.pass(p)
	}
}

// release empties a Hold rule, one flow at a time. The firewall must still queue
// the rule's packets, or new ones would overtake the held. It stops short if the context ends.
func (s *shaper) release(ctx context.Context, rule *packetRule) {
	draw := rand.New(rand.NewPCG(rule.Seed, 1))
	order, large := s.drawOrder(rule, draw)
	longest := float64(rule.Delay) * min(1, maxGaps/float64(max(1, len(order)-1)))
	deaf := map[uint16]bool{}
	for i, f := range order {
		if i > 0 {
			select {
			case <-time.After(time.Duration(draw.Float64() * longest)):
			case <-ctx.Done():
			}
		}
		// A flow that is fed faster than it is read must end too: twice the limit is more than was held.
		for left := 2 * maxQueue / burst; ctx.Err() == nil; left-- {
			if f.protocol == unix.IPPROTO_UDP && !deaf[f.port] {
				deaf[f.port] = !awaitReader(ctx, f.port)
			}
			if s.releaseBurst(&rule.hold, f, left == 0) {
				break
			}
		}
	}
	if large {
		s.awaitLull(ctx)
	}
}

// awaitLull waits a moment for the rush that follows a release to end. Were the firewall's rule to go
// with a window of packets still in the queue, later ones would overtake them, and TCP would discard them as too old.
func (s *shaper) awaitLull(ctx context.Context) {
	taken := func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.taken
	}
	// One quiet look may only mean that the reader has not had its turn.
	for began, quiet := time.Now(), 0; quiet < 3 && time.Since(began) < longestRush && ctx.Err() == nil; quiet++ {
		before := taken()
		if time.Sleep(time.Millisecond); taken()-before > trickle {
			quiet = -1
		}
	}
}

// drawOrder also reports whether some flow has more than two bursts waiting.
func (s *shaper) drawOrder(rule *packetRule, draw *rand.Rand) (order []flow, large bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &rule.hold
	if !h.releasing {
		h.releasing = true
		// Addresses and ports differ from run to run, and names do not.
		name := func(f flow) string { return rule.from[f.source.Addr()].peer.Name }
		slices.SortStableFunc(h.order, func(a, b flow) int { return cmp.Compare(name(a), name(b)) })
		draw.Shuffle(len(h.order), func(i, j int) { h.order[i], h.order[j] = h.order[j], h.order[i] })
	}
	return h.order, slices.ContainsFunc(h.order, func(f flow) bool { return sizeOf(h.flows[f]...) > 2*burst })
}

func (s *shaper) releaseBurst(h *hold, f flow, all bool) (done bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := burst
	if all {
		size = s.holding
	}
	if s.letGo(h, f, size); len(h.flows[f]) > 0 {
		return false
	}
	delete(h.flows, f)
	return true
}

// discard drops what a Hold rule has left when its run ends.
func (s *shaper) discard(h *hold) {
	for _, packets := range h.flows {
		for _, p := range packets {
			s.holding -= heldSize(p)
			s.decide(p.id, nfqueue.NfDrop)
		}
	}
	clear(h.flows)
}

// awaitReader waits until a UDP port has room for a burst, since the kernel drops what a
// socket has no room for. It reports false if the program does not read, as when it is paused.
func awaitReader(ctx context.Context, port uint16) bool {
	for range readerPatience {
		if unread(port) < burst || ctx.Err() != nil {
			return true
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

// unread returns the memory that the datagrams waiting at a port take.
func unread(port uint16) (size uint64) {
	suffix := fmt.Sprintf(":%04X", port)
	for _, table := range []string{"/proc/net/udp", "/proc/net/udp6"} {
		text, _ := os.ReadFile(table) // a kernel without IPv6 lacks the second
		for line := range strings.Lines(string(text)) {
			// The fields are the slot, the two addresses, the state, and "sending:receiving".
			if fields := strings.Fields(line); len(fields) > 4 && strings.HasSuffix(fields[1], suffix) {
				_, receiving, _ := strings.Cut(fields[4], ":")
				queued, _ := strconv.ParseUint(receiving, 16, 64)
				size = max(size, queued)
			}
		}
	}
	return size
}
