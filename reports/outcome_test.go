package reports

import (
	"testing"

	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/verdict"
)

func TestARunThatShowsAnAnomalyTwiceCountsOnce(t *testing.T) {
	diverged := store.Finding{Verdict: verdict.Violation, Check: "replicas", Anomaly: "replicas diverged"}
	run := store.Brief{Verdict: verdict.Violation, Check: "linearizability", Anomaly: "stale read", Others: []store.Finding{diverged, diverged}}
	if groups := groupsOf(store.Entry{Runs: []store.Brief{run}}); len(groups) != 2 || len(groups[0].Runs) != 1 || len(groups[1].Runs) != 1 {
		t.Errorf("got %+v", groups)
	}
}

func TestATriggerForAnyEventIsNotTheRarest(t *testing.T) {
	var page tried
	kill := map[nemesis.Kind]int{nemesis.Kill: 1}
	if page.listEvents(store.Events{"log:": {Hit: kill}, "log: elected": {Seen: 9, Hit: kill}}); len(page.Hit) != 2 || page.Hit[0].Class != "log: elected" {
		t.Errorf("got %+v", page.Hit)
	}
}
