package run

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
)

func TestAReplayStillLacksTheFaultsThatDidNotFit(t *testing.T) {
	o, dir := Options{Nodes: 4}, t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(o.Open("phase-king")) // four nodes cannot spare one
	first, err := Resolve(o)
	must(err)
	must(store.SaveChoices(dir, first.Choices))
	must(os.WriteFile(filepath.Join(dir, store.ScheduleFile), first.Schedule(first.Planned).Encode(), 0o644))

	o, err = Replay(dir, Options{})
	must(err)
	again, err := Resolve(o)
	must(err)
	if again.Scheduled != 0 || len(again.Faults) == 0 {
		t.Errorf("the replay has %d faults, and asks for %v", again.Scheduled, again.Faults)
	}
}

func TestRoundsThatGoByTheClusterKeepToTheTimeLimit(t *testing.T) {
	const s = nemesis.Duration(time.Second)
	o, err := Words{"target": {"raft"}, "time-limit": {"5s"}}.Options()
	if err != nil {
		t.Fatal(err)
	}
	o.Schedule = &nemesis.Schedule{Rounds: 1000, Period: 2 * s, Faults: []nemesis.Fault{{Kind: nemesis.Partition, Aim: nemesis.Leader, Duration: s, OnceSettled: true}}}
	if r, err := Resolve(o); err != nil || len(r.Planned) != 3 {
		t.Errorf("want the three rounds that start in time, got another number or the error %v", err)
	}
}
