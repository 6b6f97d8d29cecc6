package run

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/event"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/workload"
)

func TestEachLeaderHasOneFirstWrite(t *testing.T) {
	u := &run{Resolved: &Resolved{}, recorder: history.NewRecorder(io.Discard), injector: nemesis.NewInjector(nemesis.Stage{})}
	u.sightings.counts, u.sightings.last, u.sightings.terms = map[event.Class]int{}, map[[2]string]time.Duration{}, map[string]history.Leadership{}
	u.InCampaign, u.env = true, &workload.Env{Params: workload.Params{Nodes: nodeNames(3)}}
	u.enter(Loading)
	for term, leader := range []string{"n0", "n1", "uncalled"} {
		u.learnLeader(leader, history.Leadership{Leader: leader, Term: int64(term + 1)})
		for _, node := range []string{"n2", "n0", "n0", "n1"} {
			clear(u.sightings.last)
			u.wrote(node)
		}
	}
	var first []string
	for _, s := range u.sightings.take() {
		if s.Class == event.FirstWrite {
			first = append(first, s.Node)
		}
	}
	if !slices.Equal(first, []string{"n0", "n1", "uncalled"}) {
		t.Errorf("it came in %v", first)
	}
}
