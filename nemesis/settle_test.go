package nemesis

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/history"
)

// electing injects faults into a cluster whose failover time is a second, and returns the schedule as it was run and how far it moved.
// Its leader n0 is replaced by n1 at one time, every node takes writes from another on, and n0 answers from a third.
func electing(t *testing.T, elected, writes, serves time.Duration, faults ...Fault) (pinned []Fault, moved time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		recorder := history.NewRecorder(io.Discard)
		stage := Stage{
			Model: Model{Scale: time.Minute}, Failover: time.Second, Recorder: recorder,
			Leader: func() string { return map[bool]string{false: "n0", true: "n1"}[recorder.Now() >= elected] },
			Written: func(string) time.Duration {
				return map[bool]time.Duration{true: recorder.Now()}[recorder.Now() >= writes]
			},
		}
		stage.Serves = func(_ context.Context, node cluster.Node) error {
			return map[bool]error{true: io.EOF}[node.Member().Name == "n0" && recorder.Now() < serves]
		}
		for _, name := range names(3) {
			stage.Nodes = append(stage.Nodes, &fakeNode{name: name, rules: map[int]uint64{}})
		}
		in := NewInjector(stage)
		load, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := in.Run(t.Context(), load, faults); err != nil {
			t.Fatal(err)
		}
		if pinned, moved = in.Pinned(), <-in.Moved(); moved > in.MostMoved(faults) {
			t.Errorf("it moved by %s, and promised at most %s", moved, in.MostMoved(faults))
		}
	})
	return pinned, moved
}

func TestFaultsGoByTheCluster(t *testing.T) {
	const s, never = time.Second, 24 * time.Hour
	for name, c := range map[string]struct{ elected, writes, next time.Duration }{
		"a quick failover":               {2 * s, 2 * s, 2500 * time.Millisecond},
		"a slow one":                     {4 * s, 6 * s, 6500 * time.Millisecond},
		"writes through the same leader": {never, 0, 9 * s},
		"writes after the repair":        {never, 11 * s, 11 * s},
	} {
		pinned, moved := electing(t, c.elected, c.writes, c.writes,
			Fault{Kind: PacketDelay, Duration: Duration(time.Minute), Aim: All, Delay: Duration(time.Millisecond)},
			Fault{Kind: Kill, Start: Duration(s), Duration: Duration(8 * s), Aim: Leader, AfterFailover: Duration(s / 2)},
			Fault{Kind: Pause, Start: Duration(5 * s), Duration: Duration(s), Aim: One, OnceSettled: true},
			Fault{Kind: Pause, Start: Duration(7 * s), Duration: Duration(s), Aim: One},
		)
		next := time.Duration(pinned[2].Start)
		switch {
		case next < c.next || next > c.next+s/2:
			t.Errorf("%s: the next round began at %s, and not soon after %s", name, next, c.next)
		case moved != next-5*s || time.Duration(pinned[3].Start) != next+2*s || pinned[2].OnceSettled:
			t.Errorf("%s: what follows must move with it, by %s: %+v", name, moved, pinned)
		case pinned[0].End() > next:
			t.Errorf("%s: the delay lasted into the next round: %+v", name, pinned)
		}
	}
}

func TestARoundOfDelaysAloneRunsItsCourse(t *testing.T) {
	pinned, _ := electing(t, 0, 0, 0,
		Fault{Kind: PacketDelay, Duration: Duration(3 * time.Second), Aim: All, Delay: Duration(time.Millisecond)},
		Fault{Kind: Pause, Start: Duration(time.Second), Duration: Duration(time.Second), Aim: One, OnceSettled: true},
	)
	if time.Duration(pinned[1].Start) < 3*time.Second {
		t.Errorf("got %+v", pinned)
	}
}

func TestAStuckClusterIsLeftAsItIs(t *testing.T) {
	const s, never = time.Second, 24 * time.Hour
	for name, c := range map[string]struct{ writes, serves time.Duration }{"no write succeeds": {never, 0}, "the victim does not answer": {0, never}} {
		pinned, _ := electing(t, 0, c.writes, c.serves,
			Fault{Kind: Kill, Duration: Duration(s), Nodes: []string{"n0"}}, Fault{Kind: Pause, Start: Duration(2 * s), Duration: Duration(s), Aim: One, OnceSettled: true},
		)
		if left := pinned[1]; !left.OnceSettled || time.Duration(left.Start) < longestUnsettled*s {
			t.Errorf("%s, and the next fault was %+v", name, left)
		}
	}
}

// The check of max-outage excuses a quarter of the declared scale before such a fault, whatever failover time a campaign has measured.
func TestWritesStopNoEarlierThanAnOutageIsExcused(t *testing.T) {
	const scale = 40 * time.Millisecond
	in := NewInjector(Stage{Model: Model{Scale: scale}, Failover: 5 * scale})
	if got := in.notice(Fault{OthersReadOnly: true}); got != scale/4 {
		t.Errorf("the clients stop writing %s before the fault, want %s", got, scale/4)
	}
}

func TestADelayThatComesAfterItsRoundIsWaitedFor(t *testing.T) {
	const s = Duration(time.Second)
	pinned, _ := electing(t, 0, 0, 0,
		Fault{Kind: Kill, Duration: s / 10, Aim: Leader},
		Fault{Kind: PacketDelay, Start: s / 5, Duration: 3 * s, Aim: All, Delay: s / 10},
		Fault{Kind: Pause, Start: s, Duration: s, Aim: One, OnceSettled: true},
	)
	if pinned[1].Duration != 3*s || pinned[2].Start < 3*s+s/5 {
		t.Errorf("got %+v", pinned)
	}
}
