package run

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/nemesis"
)

func TestALineThatComesAllTheTimeIsNoNews(t *testing.T) {
	n := newNews(nodeNames(2), time.Second)
	for at := time.Duration(0); at < 5*time.Second; at += 100 * time.Millisecond {
		if got := n.take("n0", "log: served a call", at); got != (at == 0) {
			t.Fatalf("at %s it was news: %t", at, got)
		}
	}
	if !n.take("n1", "log: served a call", 5*time.Second) || !n.take("n0", "log: elected", 5*time.Second) || !n.take("n0", "log: elected", 6*time.Second) {
		t.Error("another node's line, another line, and one that comes back after a while are news")
	}
}

func TestTheLeaderProbeComesSoonestAtNewsAndThenInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const beat = 100 * time.Millisecond
		u := &run{Resolved: &Resolved{}, news: newNews(nodeNames(2), 4*beat), nodes: map[string]control.Node{"n0": namedNode{name: "n0"}, "n1": namedNode{name: "n1"}}}
		u.Scale, u.injector = 4*beat, nemesis.NewInjector(nemesis.Stage{Nodes: []control.Node{u.nodes["n0"], u.nodes["n1"]}})
		waits := func(when, node string, want time.Duration) {
			t.Helper()
			if began := time.Now(); !u.awaitProbe(t.Context(), node) || time.Since(began) != want {
				t.Errorf("%s, %s was asked after %s", when, node, time.Since(began))
			}
		}
		waits("with no leader", "n1", beat)
		u.leaders.Update("n0", history.Leadership{Leader: "n0", Term: 1})
		u.led.Store(true)
		waits("as the leader", "n0", 2*beat)
		waits("as a follower", "n1", 6*beat)
		u.news.take("n1", "log: elected", 0)
		waits("with news", "n1", beat/8)
	})
}

type namedNode struct {
	control.Node
	name string
}

func (n namedNode) Member() cluster.Member { return cluster.Member{Name: n.name} }
