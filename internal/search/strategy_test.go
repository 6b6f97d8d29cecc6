package search

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/targets/reference"
)

func drawn(t *testing.T, o run.Options, seed uint64) *run.Resolved {
	t.Helper()
	o.Seed = &seed
	r, err := (&swarm{knowledge: &knowledge{}, proposals: int(seed)}).propose(o)
	if err != nil {
		t.Fatal(err)
	}
	return r.Resolved
}

func opened(t *testing.T, words run.Words) run.Options {
	t.Helper()
	o, err := words.Options()
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestTheSearchKeepsWithinEachModelAndKnowsNoBug(t *testing.T) {
	for _, target := range reference.All() {
		info := target.Info()
		for seed := range uint64(50) {
			r := drawn(t, run.Options{Target: target}, seed)
			if len(r.Outside) > 0 || len(r.Planned) == 0 {
				t.Fatalf("%s, seed %d: %d faults, and outside the model in that %v", info.Name, seed, len(r.Planned), r.Outside)
			}
			for _, f := range r.Planned {
				if !slices.Contains(r.Model.Faults, f.Kind) {
					t.Fatalf("%s, seed %d: it drew %s", info.Name, seed, f.Kind)
				}
			}
			bugged := drawn(t, run.Options{Target: target, Bug: info.Bugs[int(seed)%len(info.Bugs)].Name}, seed)
			if !reflect.DeepEqual(bugged.Schedule(bugged.Planned), r.Schedule(r.Planned)) {
				t.Fatalf("%s, seed %d: the bug changed the run", info.Name, seed)
			}
		}
	}
}

func TestTheSearchLeavesAUsersChoices(t *testing.T) {
	o := opened(t, run.Words{"target": {"paxos"}, "nodes": {"7"}, "workload": {"append"}, "faults": {"pause"}, "concurrency": {"3"}})
	for seed := range uint64(20) {
		if r := drawn(t, o, seed); len(r.Nodes) != 7 || r.Workload != "append" || !slices.Equal(r.Faults, o.Faults) || r.Concurrency != 3 {
			t.Fatalf("seed %d: got %+v", seed, r.Choices)
		}
	}
}

func TestTheSearchDrawsNoRunWithoutFaults(t *testing.T) {
	for _, faults := range [][]string{nil, {"partition"}} {
		o := opened(t, run.Words{"target": {"etcd"}, "set": {"image=etcd"}, "faults": faults})
		for seed := range uint64(100) {
			if r := drawn(t, o, seed); len(r.Planned) == 0 {
				t.Fatalf("seed %d has no fault of %v on %d nodes", seed, r.Faults, len(r.Nodes))
			}
		}
	}
}

func TestEachScenarioForServersCanRunAlone(t *testing.T) {
	for _, name := range ForServers() {
		if i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name }); scenarios[i].pattern == nemesis.AtEvents {
			continue // it needs a run to learn from
		}
		o := opened(t, run.Words{"target": {"raft"}})
		o.Seed = new(uint64(1))
		p, err := (&swarm{knowledge: &knowledge{}, without: slices.DeleteFunc(Scenarios(), func(other string) bool { return other == name })}).propose(o)
		if err != nil {
			t.Fatal(err)
		} else if p.Scenario != name {
			t.Errorf("with only %q left, it drew %q", name, p.Scenario)
		}
	}
}

// Each case has a share of the draws that no other scenario would give it.
func TestEveryScenarioGetsItsShare(t *testing.T) {
	type kinds = []nemesis.Kind
	const kill, pause, cut, trigger = nemesis.Kill, nemesis.Pause, nemesis.Partition, nemesis.MessageKill
	all, cases := nemesis.Asynchronous(), 0
	for name, c := range map[string]struct {
		claimed, outages kinds
		percent          int
	}{
		"crashes":                    {all, kinds{kill}, 15},
		"crashes and cuts":           {all, kinds{kill, cut}, 12},
		"crashes, some at a message": {all, kinds{kill, trigger}, 4},
		"crashes at a message":       {all, kinds{trigger}, 4},
		"cuts and pauses":            {all, kinds{pause, cut}, 4},
		"cuts, some at a message":    {all, kinds{cut, nemesis.MessageCut}, 4},
		"crashes, cuts and pauses":   {all, kinds{kill, pause, cut}, 4},
		firstLook:                    {all, kinds{kill, cut, trigger}, 8},
		"traitors alone":             {kinds{kill, trigger, nemesis.Byzantine}, nil, 40},
		"all of a small model":       {kinds{kill, trigger}, kinds{kill, trigger}, 60},
		"any mix":                    {kinds{nemesis.PacketDelay, nemesis.PacketLoss, nemesis.ClockJump}, nil, 100},
		alone:                        {kinds{nemesis.PacketDelay, nemesis.Membership, "own"}, nil, 50},
	} {
		const draws = 1000
		rng, owed, hits := rand.New(rand.NewPCG(1, 1)), turns{}, 0
		for range draws {
			drew, got := drawKinds(rng, c.claimed, atRandom, owed)
			if drew.name == name && len(got) > 0 && slices.Equal(slices.DeleteFunc(got, func(k nemesis.Kind) bool { return !k.TakesOut() }), c.outages) {
				hits++
			}
		}
		if cases++; hits*100 < c.percent*draws {
			t.Errorf("%s came in %d of %d draws", name, hits, draws)
		}
	}
	if unpatterned := slices.IndexFunc(scenarios, func(s scenario) bool { return s.pattern != "" }); cases != unpatterned {
		t.Errorf("%d scenarios have no case here", unpatterned-cases)
	}
}

func TestMostDrawsDisturbTheMessages(t *testing.T) {
	rng, owed, counts := rand.New(rand.NewPCG(1, 1)), turns{}, map[nemesis.Kind]int{}
	for range 1000 {
		_, kinds := drawKinds(rng, append(nemesis.Asynchronous(), nemesis.ClockJump), atRandom, owed)
		for _, k := range kinds {
			counts[k]++
		}
	}
	if counts[nemesis.MessageReorder] < 350 || counts[nemesis.MessageDelay] < 300 || counts[nemesis.ClockJump] < 150 {
		t.Errorf("got %v", counts)
	}
}

// atRandom leaves out the scenarios that have a pattern.
func atRandom(s scenario) int {
	if s.pattern != "" {
		return 0
	}
	return s.weights.messages
}

func TestTheFirstRunHasFaultsWithoutTraitors(t *testing.T) {
	if r := drawn(t, opened(t, run.Words{"target": {"generals"}, "traitors": {"0"}}), 0); len(r.Planned) == 0 {
		t.Errorf("the scenario %q gave none", r.Scenario)
	}
}
