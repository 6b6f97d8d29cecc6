package search

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/event"
	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
)

const (
	rename event.Class = "rename: snap/db"
	write  event.Class = "write: wal/*"
)

// sighted is a run with a fault of some kind on n0 at 1s, in which n0 has some events just after it.
func sighted(seed uint64, kind nemesis.Kind, classes ...event.Class) run.Outcome {
	const s = time.Second
	o := run.Outcome{
		Result:  store.Result{RunInfo: &store.RunInfo{Seed: seed}},
		Pinned:  []nemesis.Fault{{Kind: kind, Start: ms(s), Duration: ms(s), Aim: nemesis.One}},
		History: &history.History{Faults: []history.Fault{{ID: 1, Kind: string(kind), Nodes: []string{"n0"}, Start: s, End: 2 * s, Confirmed: true}}},
	}
	for i := range 100 {
		o.Sightings = append(o.Sightings, event.Sighting{Class: write, Node: "n1", At: time.Duration(i) * s / 10})
	}
	for _, class := range classes {
		o.Sightings = append(o.Sightings, event.Sighting{Class: class, Node: "n0", At: s + s/10})
	}
	return o
}

var usualDraw = store.Draw{Workload: "register", Nodes: 3, Rate: 300, Concurrency: 12, Scale: ms(400 * time.Millisecond)}

// schooled has seen many lines after kills, and one rename, which only a defrag brought about.
func schooled() *knowledge {
	k := &knowledge{}
	for seed := range uint64(8) {
		k.learn(sighted(seed, nemesis.Kill, "log: a", "log: b", "log: c", "log: d", "log: e", "log: f", "log: g", "log: h"), usualDraw)
	}
	k.learn(sighted(99, "defrag", rename), usualDraw)
	return k
}

func TestOnlyARunThatReachedSomethingNewIsKept(t *testing.T) {
	k := schooled()
	if _, fresh := k.learn(sighted(100, "defrag", rename), usualDraw); fresh != 0 {
		t.Errorf("a repetition had %d new behaviours", fresh)
	}
	if len(k.Kept) != 1 || k.Kept[0].Seed != 99 || !slices.Contains(k.Kept[0].Classes, rename) {
		t.Errorf("kept %+v", k.Kept)
	}
}

func TestARareEventGetsMoreCuesThanAnyOtherAndComesWithItsCause(t *testing.T) {
	k, rng, cues := schooled(), rand.New(rand.NewPCG(1, 1)), map[nemesis.Cue]int{}
	for range 1000 {
		cue, _ := k.cue(rng, []nemesis.Kind{nemesis.Kill, "defrag"}, usualDraw, true)
		cues[cue]++
	}
	if rare, usual := cues[nemesis.Cue{Event: string(rename), Cause: "defrag"}], cues[nemesis.Cue{Event: "log: a", Cause: nemesis.Kill}]; rare < 4*usual || usual == 0 {
		t.Errorf("got %v", cues)
	}
	if cue, _ := k.cue(rng, []nemesis.Kind{"defrag"}, usualDraw, false); cue.Event != string(anyLine) {
		t.Errorf("an untraced run got the cue %+v", cue)
	}
}

func TestAServerGetsEveryScenarioAndAVariedLoadWithinItsModel(t *testing.T) {
	if !run.CanTrace {
		t.Skip("file calls are traced only on amd64")
	}
	o, s := opened(t, run.Words{"target": {"etcd"}, "set": {"image=etcd"}}), &swarm{knowledge: schooled()}
	drawn, rates, triggers := map[string]bool{}, map[float64]bool{}, 0
	for seed := range uint64(300) {
		o.Seed = &seed
		p, err := s.propose(o)
		if err != nil || len(p.Outside) > 0 {
			t.Fatalf("seed %d: %v, or outside the model: %+v", seed, err, p.Resolved)
		}
		drawn[p.Scenario], rates[p.Rate] = true, true
		if slices.ContainsFunc(p.Planned, func(f nemesis.Fault) bool { return f.At.Event == string(rename) }) {
			if triggers++; !p.Watched || !slices.Contains(p.Faults, "defrag") {
				t.Fatalf("seed %d waits for a rename that it cannot have", seed)
			}
		}
	}
	for _, s := range scenarios {
		if s.pattern != "" && drawn[s.name] == (s.pattern == nemesis.Rot) { // etcd does not claim to survive damage
			t.Errorf("the scenario %q came: %t", s.name, drawn[s.name])
		}
	}
	if !drawn[variedRun] || !rates[0] || len(rates) < 4 || triggers == 0 {
		t.Errorf("got the scenarios %v, the rates %v and %d runs with triggers", drawn, rates, triggers)
	}
}

func TestTheFailoverTimeGoesByTheSettingThatDecidesIt(t *testing.T) {
	k := &knowledge{}
	for i := range 8 {
		timeout, took := []string{"short", "long"}[i%2], []time.Duration{200 * time.Millisecond, 1500 * time.Millisecond}[i%2]
		h := &history.History{
			Observations: []history.Observation{{Node: "n0", F: history.Leader, Value: history.ValueOf(history.Leadership{Leader: "n0"})}},
			Faults:       []history.Fault{{ID: 1, Kind: "kill", Nodes: []string{"n0"}, Start: time.Second, Applied: time.Second, Healing: 3 * time.Second, End: 3 * time.Second, Confirmed: true}},
			Ops:          []history.Op{{F: history.Write, Outcome: history.OK, Call: time.Second + took/2, Return: time.Second + took}},
		}
		drew := usualDraw
		drew.Settings = map[string]string{"timeout": timeout, "batch": []string{"a", "b"}[i/4]}
		k.learn(run.Outcome{History: h}, drew)
	}
	if short, long := k.failoverWith(map[string]string{"timeout": "short", "batch": "a"}), k.failoverWith(map[string]string{"timeout": "long", "batch": "a"}); short != 200*time.Millisecond || long != 1500*time.Millisecond {
		t.Errorf("got %s and %s", short, long)
	}
}

func TestShardsCarryOneCorpusOn(t *testing.T) {
	dir := t.TempDir()
	for shard, known := range []*knowledge{schooled(), {Runs: 1, Reached: map[string]bool{"log: other": true}}} {
		k := &campaigner{Campaign: Campaign{Corpus: dir, Shard: shard, Shards: 2}, corpus: &corpus{store.Format, map[string]*knowledge{"store": known}}}
		if k.record.Dir = t.TempDir(); k.saveCorpus() != nil {
			t.Fatal("not saved")
		}
	}
	c, err := readCorpus(dir)
	if err != nil {
		t.Fatal(err)
	}
	if k := c.of("store"); !k.Reached["log: other"] || !k.Reached[string(rename)] || !reflect.DeepEqual(k.Kept, schooled().Kept) {
		t.Errorf("got %+v", k)
	}
}

func TestTheLastLineOfAWinnerIsLearned(t *testing.T) {
	var e elections
	for i := range 4 {
		at := func(ms int) time.Duration { return time.Duration(i)*time.Second + time.Duration(ms)*time.Millisecond }
		sightings := []event.Sighting{
			{Class: "log: long before", Node: "n1", At: at(0)}, {Class: "log: standing", Node: "n1", At: at(500)}, {Class: "log: voting", Node: "n2", At: at(501)},
			{Class: "log: won", Node: "n1", At: at(502)}, {Class: "log: tick", Node: "n1", At: at(510)}, {Class: "log: tick", Node: "n2", At: at(510)},
			{Class: event.Class(fmt.Sprint("log: once ", i)), Node: "n1", At: at(511)}, {Class: event.Elected, Node: "n1", At: at(530)},
		}
		if steps := e.steps(); i < 3 && steps != nil {
			t.Errorf("after %d elections it is sure of %v", i, steps)
		}
		e.learn(sightings, 100*time.Millisecond)
	}
	if got := e.steps(); !slices.Equal(got, []string{"log: won", "log: standing", "log: voting", "log: tick"}) {
		t.Errorf("got %v", got)
	}
}

func TestValuesTakeTheirTurns(t *testing.T) {
	for seed := range uint64(100) {
		rng, owed, counts := rand.New(rand.NewPCG(seed, 1)), turns{}, map[string]int{}
		for range 12 {
			counts[inTurn(rng, owed, "choice", []weighted[string]{{"often", 3}, {"half", 2}, {"seldom", 1}, {"never", 0}})]++
		}
		for value, want := range map[string]int{"often": 6, "half": 4, "seldom": 2} {
			if got := counts[value]; got < want-1 || got > want+1 || counts["never"] > 0 {
				t.Fatalf("seed %d: %v", seed, counts)
			}
		}
	}
}

func TestADamagedCorpusIsRefusedByName(t *testing.T) {
	for _, entry := range []string{
		`null`, `{"events": {"log: a": {"seen": 1, "during": {"kill": 5}}}}`, `{"events": {"typo: a": {"seen": 1}}}`, `{"kept": [{"faults": [{"kind": "kill", "duration": "-1s"}]}]}`,
		`{"elections": {"count": 5, "lines": {"log: a": null}}}`,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "corpus.json"), []byte(`{"format": 1, "entries": {"store": `+entry+`}}`), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := readCorpus(dir); err == nil || !strings.Contains(err.Error(), "corpus.json is damaged") {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}
