package clustertest

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/internal/control"
)

var names = []string{"n1", "n2", "n3"}

func (s *stage) datagrams(from, text string, times int, to ...string) {
	s.Helper()
	result := s.exec(from, append([]string{"udp", text, strconv.Itoa(times)}, to...)...)
	equal(s, "the sender's errors", string(result.Errors), "")
}

// flush sends a last datagram along a link without rules, and waits for it.
func (s *stage) flush(from, to string) {
	s.Helper()
	before := s.logged(to, "flush")
	s.datagrams(from, "flush", 1, to)
	s.awaitLog(to, "flush", before+1)
}

func partitionBlocksItsLinks(s *stage) {
	s.begin(server)
	// Each shape maps a receiver to the senders that it does not hear.
	for shape, deaf := range map[string]map[string][]string{
		"none":     {},
		"one way":  {"n2": {"n1"}},
		"isolated": {"n1": {"n2", "n3"}, "n2": {"n1"}, "n3": {"n1"}},
		"bridge":   {"n1": {"n3"}, "n3": {"n1"}},
	} {
		for to, from := range deaf {
			s.addPacketRule(to, 1, control.PacketRule{Action: control.Drop, From: from})
		}
		for _, from := range names {
			s.datagrams(from, shape+" from "+from, 1, names...)
		}
		for _, to := range names {
			for _, from := range names {
				if !slices.Contains(deaf[to], from) {
					s.awaitLog(to, shape+" from "+from, 1)
				}
			}
			equal(s, shape+": packets counted at "+to, s.remove(to, 1), len(deaf[to]))
		}
		for to, senders := range deaf {
			for _, from := range senders {
				s.flush(from, to)
				equal(s, shape+": datagrams from "+from+" to "+to, s.logged(to, shape+" from "+from), 0)
			}
		}
	}
}

func rulesOverlap(s *stage) {
	s.begin(server)
	cut := control.PacketRule{Action: control.Drop, From: []string{"n1"}}
	s.addPacketRule("n2", 1, cut)
	s.addPacketRule("n2", 2, cut)
	s.addPacketRule("n2", 3, control.PacketRule{Action: control.Delay, From: []string{"n1"}, Delay: time.Hour})
	s.datagrams("n1", "cut", 1, "n2")
	s.remove("n2", 1)
	s.changes(s.node("n2").Kill, true)
	s.changes(s.node("n2").Start, true)
	s.awaitLog("n2", "listening", 2)
	equal(s, "packets held", s.remove("n2", 3), 1)
	equal(s, "packets that the second partition dropped", s.remove("n2", 2), 1)
	s.flush("n1", "n2")
	equal(s, "datagrams", s.logged("n2", "cut"), 0)

	// Reset lifts whatever is left.
	s.addPacketRule("n2", 1, cut)
	s.addPacketRule("n2", 2, control.PacketRule{Action: control.Delay, From: []string{"n1"}, Delay: time.Hour})
	s.begin(server)
	s.flush("n1", "n2")
}

func rejectResets(s *stage) {
	s.begin(server, cluster.Program{Name: "caller", Args: puppet("call", "n2")})
	s.awaitLog("n1", "connected", 1)
	s.awaitLog("n3", "connected", 1)
	s.addPacketRule("n2", 1, control.PacketRule{Action: control.Reject, From: []string{"n1"}})
	s.awaitLog("n2", "the server's end was reset", 1)
	s.addPacketRule("n1", 1, control.PacketRule{Action: control.Reject, To: []string{"n2"}})
	s.awaitLog("n1", "the caller's end was reset", 1)
	// A delay of the same link must not lose the refusals.
	s.addPacketRule("n1", 2, control.PacketRule{Action: control.Delay, From: []string{"n2"}, Delay: time.Millisecond})
	for from, to := range map[string]string{"n1": "n2", "n2": "n1"} {
		if errors := string(s.exec(from, "connect", to).Errors); !strings.Contains(errors, "refused") {
			s.Fatalf("a dial from %s through a rejecting rule said %q", from, errors)
		}
	}
	equal(s, "the code of another node's dial", s.exec("n3", "connect", "n2").Code, 0)
	equal(s, "resets of another node's connection", s.logged("n3", "the caller's end was reset"), 0)
	equal(s, "the rules counted", s.remove("n1", 1) > 0 && s.remove("n2", 1) > 0, true)
	equal(s, "the code of a dial after the heal", s.exec("n1", "connect", "n2").Code, 0)
}

func onlyPartitionsCountProbes(s *stage) {
	s.begin(server)
	from := []string{"n1"}
	s.addPacketRule("n2", 1, control.PacketRule{Action: control.Delay, From: from, Delay: time.Hour})
	s.addPacketRule("n2", 2, control.PacketRule{Action: control.Drop, From: from})
	s.addPacketRule("n3", 3, control.PacketRule{Action: control.Reject, From: from})
	s.must(s.node("n1").Probe(s.Context(), names))
	equal(s, "counts", []int{s.remove("n2", 2), s.remove("n2", 1), s.remove("n3", 3)}, []int{1, 0, 0})
}

func packetsAreDelayed(s *stage) {
	const delay = 100 * time.Millisecond
	s.begin(server, talker)
	for id := range 2 {
		s.addPacketRule("n2", id, control.PacketRule{Action: control.Delay, From: []string{"n1"}, Delay: delay})
	}
	sent := time.Now()
	s.datagrams("n1", "slow", 1, "n2")
	s.awaitLog("n2", "slow", 1)
	if took := time.Since(sent); took < 2*delay {
		s.Fatalf("two delays of %v took %v", delay, took)
	}

	// A heal does not wait for a delay, and the end of a delay loses nothing.
	s.addPacketRule("n2", 2, control.PacketRule{Action: control.Delay, From: []string{"n1"}, Delay: time.Hour})
	s.addPacketRule("n2", 3, control.PacketRule{Action: control.Drop, From: []string{"n1"}})
	s.remove("n2", 3)
	s.tell("n1", "n2", upTo(100)...)
	for id := range 3 {
		s.remove("n2", id)
	}
	equal(s, "notes", s.awaitNote("n1", "n2", 99), upTo(100))
}

func packetsAreLostAndDuplicated(s *stage) {
	// Few enough for the receiver's socket, and enough that none or all is out of the question.
	const sent = 60
	s.begin(server)
	s.addPacketRule("n2", 1, control.PacketRule{Action: control.Drop, From: []string{"n1"}, Share: 0.5})
	s.datagrams("n1", "lossy", sent, "n2")
	s.until("a datagram to pass", func() bool { s.datagrams("n1", "behind", 1, "n2"); return s.logged("n2", "behind") > 0 })
	lost, arrived := s.remove("n2", 1), s.logged("n2", "lossy")
	if arrived == 0 || arrived == sent || lost < sent-arrived {
		s.Fatalf("%d of %d datagrams arrived, and the rule counted %d", arrived, sent, lost)
	}

	s.addPacketRule("n2", 1, control.PacketRule{Action: control.Duplicate, From: []string{"n1"}})
	s.datagrams("n1", "twice", sent, "n2")
	s.awaitLog("n2", "twice", 2*sent)
	equal(s, "packets duplicated", s.remove("n2", 1), sent)
	s.flush("n1", "n2")
	equal(s, "datagrams", s.logged("n2", "twice"), 2*sent)
}
