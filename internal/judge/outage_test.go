package judge

import (
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/verdict"
	"github.com/nemesis/nemesis/workload"
)

func TestAnOutageIsBlamedOnlyWhileAMajorityIsHealthyAndAsked(t *testing.T) {
	nodes := []string{"n0", "n1", "n2"}
	fault := func(from, to time.Duration, victims ...string) history.Fault {
		return history.Fault{Start: from, End: to, Nodes: victims, Confirmed: true}
	}
	ring, damage := fault(2*s, 7*s), fault(s, s, "n0")
	ring.Links, damage.Trait = []history.Link{{From: "n0", To: "n1"}}, history.Damaged
	lull := fault(2*s, 7*s, "n0")
	lull.OthersReadOnly = true
	// n2 is a proxy before the other two.
	proxied := func(storeNeeds, proxyNeeds int) []nemesis.Role {
		return []nemesis.Role{{Nodes: nodes[:2], Needs: storeNeeds}, {Nodes: nodes[2:], Needs: proxyNeeds, Serves: true}}
	}
	for name, c := range map[string]struct {
		faults []history.Fault
		stalls []history.Stall
		roles  []nemesis.Role
		asked  []string
		length time.Duration
		want   verdict.Verdict
	}{
		"no fault":                   {asked: nodes, length: 6 * s, want: verdict.Violation},
		"one node after another":     {faults: []history.Fault{fault(2*s, 4*s, "n0"), fault(4*s+1, 8*s, "n1")}, asked: []string{"n0", "n2"}, length: 6 * s, want: verdict.Violation},
		"two faults at once":         {faults: []history.Fault{fault(2*s, 6*s, "n0"), fault(3*s, 8*s, "n1")}, asked: nodes, length: 2 * s, want: verdict.Valid},
		"a cut with no victim":       {faults: []history.Fault{ring}, asked: nodes, length: s, want: verdict.Valid},
		"a kill beside old damage":   {faults: []history.Fault{damage, fault(2*s, 7*s, "n1")}, asked: nodes, length: s, want: verdict.Valid},
		"writes for a victim alone":  {faults: []history.Fault{lull}, asked: nodes, length: s, want: verdict.Valid},
		"a stalled machine":          {stalls: []history.Stall{{Start: 4 * s, End: 7 * s}}, asked: nodes, length: 2 * s, want: verdict.Valid},
		"a node that nobody asked":   {asked: nodes[:2], length: 6 * s, want: verdict.Inconclusive},
		"a role with what it needs":  {roles: proxied(1, 1), faults: []history.Fault{fault(2*s, 7*s, "n0")}, asked: nodes[2:], length: 6 * s, want: verdict.Violation},
		"a role short of that":       {roles: proxied(2, 1), faults: []history.Fault{fault(2*s, 7*s, "n0")}, asked: nodes[2:], length: s, want: verdict.Valid},
		"a role that is not needed":  {roles: proxied(0, 1), faults: []history.Fault{fault(2*s, 7*s, "n0", "n1")}, asked: nodes[2:], length: 6 * s, want: verdict.Violation},
		"no node left to call":       {roles: proxied(1, 0), faults: []history.Fault{fault(2*s, 7*s, "n2")}, asked: nodes[2:], length: s, want: verdict.Valid},
		"clients that made no write": {length: 6 * s, want: verdict.Inconclusive},
	} {
		// Writes succeed from 1 s, but for the time from 2 s to 8 s. Reads succeed all along, and compare-and-sets find other values.
		h := &history.History{Faults: c.faults, Stalls: c.stalls, Phases: []history.Phase{{Name: history.Calm, Start: 10 * s}}, End: 30 * s}
		for at := s; at <= 10*s; at += s / 4 {
			h.Ops = append(h.Ops, history.Op{F: history.Read, Node: "n2", Outcome: history.OK, Call: at - 1, Return: at})
			h.Ops = append(h.Ops, history.Op{F: history.CAS, Node: "n2", Outcome: history.OK, Mismatch: true, Call: at - 1, Return: at})
			if at <= 2*s || at >= 8*s {
				h.Ops = append(h.Ops, history.Op{F: history.Write, Node: "n0", Outcome: history.OK, Call: at, Return: at})
				continue
			}
			for _, node := range c.asked {
				h.Ops = append(h.Ops, history.Op{F: history.Write, Node: node, Outcome: history.Fail, Call: at - 1, Return: at})
			}
		}
		o := store.Choices{Params: workload.Params{Nodes: nodes}, Roles: c.roles, MaxOutage: nemesis.Duration(3 * s)}
		gaps := outages(h, o)
		checks := checkAvailability(h, o, gaps)
		if gaps[0].Length() != c.length || checks[0].Verdict != c.want {
			t.Errorf("%s: the longest is %s, and the check %+v", name, gaps[0].Length(), checks[0])
		}
	}
}

func TestTheWritesThatClientsHoldBackBeforeAFaultAreNoOutage(t *testing.T) {
	write := func(at time.Duration) history.Op {
		return history.Op{F: history.Write, Outcome: history.OK, Call: at, Return: at}
	}
	h := &history.History{
		Ops: []history.Op{write(s), write(3 * s)}, End: 3 * s,
		Faults: []history.Fault{{Start: 2 * s, End: 3 * s, Nodes: []string{"n0"}, ReadsOnly: true}},
	}
	if gaps := outages(h, store.Choices{Params: workload.Params{Nodes: []string{"n0", "n1", "n2"}, Scale: 4 * s}}); len(gaps) != 1 || gaps[0] != (store.Span{Start: 2 * s, End: 3 * s}) {
		t.Errorf("got %v", gaps)
	}
}
