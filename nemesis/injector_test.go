package nemesis

import (
	"context"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
)

// fakeNode keeps the state that faults change. Its triggers go off after 5ms, if it then runs.
type fakeNode struct {
	control.Node
	name  string
	fired func(node string, id int)

	mu           sync.Mutex
	dead, paused bool
	rules        map[int]uint64
}

func (n *fakeNode) Member() cluster.Member { return cluster.Member{Name: n.name} }

func (n *fakeNode) change(act func() bool) (bool, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return act(), nil
}

func set(flag *bool, to bool) (changed bool) {
	changed, *flag = *flag != to, to
	return changed
}

func (n *fakeNode) Start(context.Context) (bool, error) {
	return n.change(func() bool { return set(&n.dead, false) })
}

func (n *fakeNode) Kill(context.Context) (bool, error) {
	return n.change(func() bool { n.paused = false; return set(&n.dead, true) })
}

func (n *fakeNode) Pause(context.Context) (bool, error) {
	return n.change(func() bool { return set(&n.paused, !n.dead) })
}

func (n *fakeNode) Resume(context.Context) (bool, error) {
	return n.change(func() bool { return set(&n.paused, false) })
}

func (n *fakeNode) Status(context.Context) (cluster.Status, error) {
	return cluster.Status{Sent: map[string]uint64{"ping": 1}}, nil
}

func (n *fakeNode) AddPacketRule(ctx context.Context, id int, _ control.PacketRule) error {
	return n.AddMessageRule(ctx, id, control.MessageRule{})
}

func (n *fakeNode) AddMessageRule(_ context.Context, id int, rule control.MessageRule) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rules[id] = 0
	if rule.Action != control.KillAfter && rule.Action != control.CutAfter {
		return nil
	}
	time.AfterFunc(5*time.Millisecond, func() {
		n.mu.Lock()
		_, fires := n.rules[id]
		if fires = fires && !n.dead && !n.paused; fires {
			n.rules[id], n.dead = 1, rule.Action == control.KillAfter
		}
		n.mu.Unlock()
		if fires {
			n.fired(n.name, id)
		}
	})
	return nil
}

func (n *fakeNode) AddEventRule(ctx context.Context, id int, _ control.EventRule) error {
	return n.AddMessageRule(ctx, id, control.MessageRule{})
}

func (n *fakeNode) RemoveRule(_ context.Context, id int) (uint64, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer delete(n.rules, id)
	return n.rules[id], nil
}

// inject starts faults on three fake nodes, for a load of that length. wait returns once all are healed.
func inject(t *testing.T, faults []Fault, length time.Duration) (nodes []*fakeNode, wait func()) {
	_, nodes, wait = injectOn(t, Model{}, faults, length)
	return nodes, wait
}

func injectOn(t *testing.T, m Model, faults []Fault, length time.Duration) (in *Injector, nodes []*fakeNode, wait func()) {
	stage := Stage{Model: m, Recorder: history.NewRecorder(io.Discard), Leader: func() string { return "n1" }}
	for _, name := range []string{"n0", "n1", "n2"} {
		node := &fakeNode{name: name, rules: map[int]uint64{}, fired: func(node string, id int) { in.Fired(node, id) }}
		nodes, stage.Nodes = append(nodes, node), append(stage.Nodes, node)
	}
	in = NewInjector(stage)
	var wg sync.WaitGroup
	wg.Go(func() {
		load, cancel := context.WithTimeout(t.Context(), length)
		defer cancel()
		if err := in.Run(t.Context(), load, faults); err != nil {
			t.Error(err)
		}
	})
	return in, nodes, wg.Wait
}

func TestANodeRecoversWhenItsLastFaultEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const s = Duration(time.Second)
		n0 := []string{"n0"}
		nodes, wait := inject(t, []Fault{
			{Kind: Kill, Start: 1 * s, Duration: 2 * s, Nodes: n0},
			{Kind: Kill, Start: 2 * s, Duration: 2 * s, Nodes: n0},
			{Kind: Pause, Start: 3 * s, Duration: 2 * s, Nodes: n0},
			{Kind: MessageKill, Start: 6 * s, Duration: s, Delay: 2 * s, Nodes: n0},
			{Kind: Kill, Start: 7 * s, Duration: s / 4, Nodes: n0},
		}, time.Minute)
		time.Sleep(time.Second / 2)
		for second, want := range []string{"runs", "dead", "dead", "dead", "paused", "runs", "dead", "dead", "runs"} {
			nodes[0].mu.Lock()
			got := map[[2]bool]string{{}: "runs", {true, false}: "dead", {false, true}: "paused"}[[2]bool{nodes[0].dead, nodes[0].paused}]
			nodes[0].mu.Unlock()
			if got != want {
				t.Errorf("at %d.5s: got %s, want %s", second, got, want)
			}
			time.Sleep(time.Second)
		}
		wait()
	})
}

func TestEveryFaultIsRepairedWheneverTheLoadEnds(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			const scale = 20 * time.Millisecond
			faults := Generate(Recipe{
				Seed: seed, Nodes: []string{"n0", "n1", "n2"}, Kinds: Asynchronous(), Model: Model{Scale: scale}, Interval: scale / 4, Length: time.Second,
			})
			nodes, wait := inject(t, faults, time.Duration(seed+1)*10*time.Millisecond)
			wait()
			time.Sleep(scale) // no trigger may be left to go off
			for _, n := range nodes {
				n.mu.Lock()
				if n.dead || n.paused || len(n.rules) > 0 {
					t.Errorf("seed %d: %s is left dead %t, paused %t, with the rules %v", seed, n.name, n.dead, n.paused, n.rules)
				}
				n.mu.Unlock()
			}
		})
	}
}

func TestAFaultRelievesEarlierOutagesButNotBeforeTheirShortestTime(t *testing.T) {
	const s = Duration(time.Second)
	for shortest, back := range map[time.Duration]time.Duration{0: 2 * time.Second, 3 * time.Second: 4 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			in, _, wait := injectOn(t, Model{Shortest: shortest}, []Fault{
				{Kind: Kill, Start: s, Duration: 9 * s, Nodes: []string{"n0"}}, {Kind: Kill, Start: 2 * s, Duration: 5 * s, Nodes: []string{"n1"}, Relieves: true},
			}, time.Minute)
			time.Sleep(back - time.Millisecond)
			early := in.Trouble("n0").Down
			if time.Sleep(2 * time.Millisecond); !early || in.Trouble("n0").Down || !in.Trouble("n1").Down {
				t.Errorf("n0 alone must be back at %s", back)
			}
			wait()
		})
	}
}

func TestOthersReadOnlyLeavesTheWritesToTheVictim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, _, wait := injectOn(t, Model{}, []Fault{{Kind: Pause, Duration: Duration(time.Second), Nodes: []string{"n0"}, OthersReadOnly: true}}, time.Minute)
		if time.Sleep(time.Second / 2); in.Trouble("n0").ReadsOnly || !in.Trouble("n2").ReadsOnly {
			t.Errorf("n0 has %+v, and n2 %+v", in.Trouble("n0"), in.Trouble("n2"))
		}
		if wait(); in.Trouble("n2").ReadsOnly {
			t.Error("n2 gets no writes after the repair")
		}
	})
}

func TestATriggerCanWaitInTheLastVictimAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const s = Duration(time.Second)
		in, _, wait := injectOn(t, Model{}, []Fault{
			{Kind: Pause, Duration: s, Nodes: []string{"n2"}},
			{Kind: Kill, Start: 2 * s, Duration: 9 * s, Aim: Same, At: Trigger{Event: "leader: new term", In: "same", Within: 9 * s}},
		}, time.Minute)
		for _, node := range []string{"n0", "n2"} {
			time.Sleep(3 * time.Second)
			in.Saw(node, "leader: new term")
			if synctest.Wait(); in.Trouble(node).Down != (node == "n2") {
				t.Errorf("after its event, %s has %+v", node, in.Trouble(node))
			}
		}
		wait()
	})
}

func TestTheEndOfTheLoadLeavesAnOutageItsShortestTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const s = Duration(time.Second)
		in, _, wait := injectOn(t, Model{Shortest: 3 * time.Second}, []Fault{{Kind: Kill, Start: s, Duration: 9 * s, Nodes: []string{"n0"}}}, 2*time.Second)
		if wait(); in.now() != 4*time.Second {
			t.Errorf("it was over at %s", in.now())
		}
	})
}
