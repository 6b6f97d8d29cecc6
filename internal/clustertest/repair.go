package clustertest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/internal/control"
)

// obstacle is a rule at one or both ends of the link between n1, which converses, and its server n2.
type obstacle struct {
	name string
	rule control.PacketRule
	// at are the nodes that have the rule, in the order of their repair.
	at []string
}

var obstacles = []obstacle{
	{"partition", control.PacketRule{Action: control.Drop}, []string{"n1", "n2"}},
	{"partition repaired from the server's end", control.PacketRule{Action: control.Drop}, []string{"n2", "n1"}},
	{"requests cut", control.PacketRule{Action: control.Drop}, []string{"n2"}},
	{"replies cut", control.PacketRule{Action: control.Drop}, []string{"n1"}},
	{"loss", control.PacketRule{Action: control.Drop, Share: 0.999999}, []string{"n1", "n2"}},
	{"hold", control.PacketRule{Action: control.Hold}, []string{"n1", "n2"}},
}

// obstruct has n1 start its conversations with n2 behind an obstacle.
func (s *stage) obstruct(o obstacle) {
	s.Helper()
	s.begin(server)
	config := cluster.Config{Programs: []cluster.Program{{Name: "client", Args: puppet("converse", "n2")}}}
	s.changes(s.node("n1").Kill, true)
	s.must(s.node("n1").Replace(s.Context(), config, false))
	s.changes(s.node("n1").Start, true)
	s.awaitLog("n1", "connected", 1)
	o.rule.From = []string{"n1", "n2"}
	for _, name := range o.at {
		s.addPacketRule(name, 1, o.rule)
	}
	s.exec("n1", "append", "go", "")
}

// The states of a socket, as /proc/net/tcp writes them.
const synSent, synReceived = "02", "03"

func (s *stage) hasSocket(name, state string) bool {
	s.Helper()
	for line := range strings.Lines(s.file(name, "/proc/net/tcp") + s.file(name, "/proc/net/tcp6")) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[3] == state {
			return true
		}
	}
	return false
}

// retransmitted returns the kernel's count RetransSegs.
func (s *stage) retransmitted(name string) int {
	s.Helper()
	rows := strings.Split(s.file(name, "/proc/net/snmp"), "\nTcp: ")
	count, err := strconv.Atoi(strings.Fields(rows[2])[slices.Index(strings.Fields(rows[1]), "RetransSegs")])
	s.must(err)
	return count
}

func (s *stage) echoes() (count int) {
	for _, name := range conversations {
		count += s.logged("n1", name)
	}
	return count
}

// trafficResumesAtTheRepair needs nodes of its own. In them every cut is like a very
// long one: a connection that waits for its retransmission timer waits past the end of the test.
func trafficResumesAtTheRepair(s *stage) {
	s.reset(cluster.Config{})
	for name, peer := range map[string]string{"n1": "n2", "n2": "n1"} {
		equal(s, "the route's errors", string(s.exec(name, "never-retransmit", peer).Errors), "")
	}
	for _, o := range obstacles {
		s.Logf("%s", o.name)
		s.obstruct(o)
		s.until("the dial", func() bool { return s.hasSocket("n1", synSent) })
		time.Sleep(50 * time.Millisecond) // TCP's one early probe should be lost too
		for i, name := range o.at {
			equal(s, "echoes before the repair", s.echoes(), 0)
			s.remove(name, 1)
			// No route slows a dial's timer, so the dial must be seen to have arrived already.
			if i == 0 && name == "n2" && len(o.at) == 2 {
				equal(s, "the server has the dial", s.hasSocket("n2", synReceived), true)
			}
		}
		s.until("the echoes", func() bool { return s.echoes() == len(conversations) })
	}

	// A hold loses nothing, so TCP need not send a window again. The wait for its rush is bounded, so a busy machine may spoil one.
	var resent []int
	for range 3 {
		before, hold := s.retransmitted("n1"), obstacles[len(obstacles)-1]
		s.obstruct(hold)
		s.until("the dial", func() bool { return s.hasSocket("n1", synSent) })
		time.Sleep(50 * time.Millisecond)
		for _, name := range hold.at {
			s.remove(name, 1)
		}
		s.until("the echoes", func() bool { return s.echoes() == len(conversations) })
		resent = append(resent, s.retransmitted("n1")-before)
	}
	equal(s, fmt.Sprint("few of the segments were sent again after a hold: ", resent), slices.Min(resent) < 50, true)

	// What one repair delivers does not get past another rule.
	for _, action := range []control.Action{control.Drop, control.Hold, control.Delay} {
		s.obstruct(obstacle{rule: control.PacketRule{Action: control.Drop}, at: []string{"n2"}})
		s.until("the dial", func() bool { return s.hasSocket("n1", synSent) })
		s.addPacketRule("n2", 2, control.PacketRule{Action: action, From: []string{"n1"}, Delay: map[control.Action]time.Duration{control.Delay: time.Hour}[action]})
		s.remove("n2", 1)
		equal(s, "the dial still waits behind "+string(action), s.hasSocket("n1", synSent), true)
		equal(s, "echoes behind "+string(action), s.echoes(), 0)
		s.remove("n2", 2)
		s.until("the echoes", func() bool { return s.echoes() == len(conversations) })
	}
}

// benchmarkRepair measures the time from the repair of an obstacle to the end of each conversation.
func benchmarkRepair(b *testing.B, nodes []control.Node) {
	for _, o := range obstacles {
		for _, length := range []time.Duration{300 * time.Millisecond, 700 * time.Millisecond, 2 * time.Second, 5 * time.Second} {
			b.Run(fmt.Sprintf("%s/%v", o.name, length), func(b *testing.B) {
				s, took := &stage{TB: b, nodes: nodes}, map[string]time.Duration{}
				for b.Loop() {
					s.obstruct(o)
					time.Sleep(length)
					repaired := time.Now()
					for _, name := range o.at {
						s.remove(name, 1)
					}
					s.until("the echoes", func() bool { return s.echoes() == len(conversations) })
					for _, e := range s.events("log") {
						took[e.text] += e.at.Sub(repaired)
					}
				}
				b.ReportMetric(0, "ns/op")
				for _, name := range conversations {
					b.ReportMetric(took[name].Seconds()*1000/float64(b.N), name+"-ms")
				}
			})
		}
	}
}
