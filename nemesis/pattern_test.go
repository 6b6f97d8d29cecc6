package nemesis

import (
	"slices"
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
)

func patterned(t *testing.T, p Pattern, seed uint64, kinds ...Kind) []Fault {
	t.Helper()
	r := Recipe{
		Seed: seed, Nodes: names(3), Kinds: kinds, Model: Model{Faults: kinds, Scale: 200 * time.Millisecond, Shortest: 7 * time.Millisecond}, Length: 5 * time.Second, Pattern: p,
		Cues: []Cue{{Event: "rename: snap", Cause: "defrag"}},
	}
	s := Schedule{Faults: Generate(r)}
	if err := s.Validate(r.Nodes, append(kinds, "defrag"), r.Length); err != nil || len(s.Faults) == 0 {
		t.Fatalf("%s, seed %d: %d faults, %v", p, seed, len(s.Faults), err)
	}
	return s.Faults
}

func TestEveryPatternTakesEveryKindAndKeepsToTheModel(t *testing.T) {
	var kinds []Kind
	for _, d := range Kinds() {
		if d.Trait != history.Lying {
			kinds = append(kinds, d.Kind)
		}
	}
	for _, p := range []Pattern{Storm, Overlap, Relay, CatchUp, Fresh, AtEvents, Mixed, Recoveries, Changes, Rot} {
		for seed := range uint64(200) {
			faults := patterned(t, p, seed, kinds...)
			if beyond := (Model{Faults: kinds}).Beyond(faults, names(3)); beyond != nil {
				t.Fatalf("%s, seed %d: %v", p, seed, beyond)
			}
			if slices.ContainsFunc(faults, func(f Fault) bool { return f.Kind.Disrupts() && time.Duration(f.Duration) < 7*time.Millisecond }) {
				t.Fatalf("%s, seed %d: an outage is shorter than the model allows", p, seed)
			}
		}
	}
}

func TestEachPatternHasItsShape(t *testing.T) {
	for seed := range uint64(50) {
		storm := patterned(t, Storm, seed, Kill)
		if len(storm) < 5 || slices.ContainsFunc(storm, func(f Fault) bool { return time.Duration(f.Duration) > 30*time.Millisecond }) {
			t.Errorf("a storm has many short kills: %+v", storm)
		}
		if two := patterned(t, Overlap, seed, Pause, PacketHold); two[1].Aim != Same || two[0].Kind == two[1].Kind || time.Duration(two[1].Start) > two[0].End() {
			t.Errorf("the second fault must meet the first on its node: %+v", two[:2])
		}
		if up := patterned(t, CatchUp, seed, Kill, Pause); up[0].Aim != Follower || up[1].Kind != Kill || up[1].Aim != Same || time.Duration(up[1].Start) <= up[0].End() {
			t.Errorf("a follower must be crashed after it has come back: %+v", up[:2])
		}
		if fresh := patterned(t, Fresh, seed, Kill); len(fresh) != 1 || time.Duration(fresh[0].Start) > 100*time.Millisecond {
			t.Errorf("a fresh cluster is hit once, at once: %+v", fresh)
		}
		if rot := patterned(t, Rot, seed, DiskCorrupt); len(rot) < 3 || time.Duration(rot[0].Start) < 2*time.Second {
			t.Errorf("damage comes again and again, once the files have filled: %+v", rot)
		}
		if at := patterned(t, AtEvents, seed, Kill); at[0].At.Event != "rename: snap" || at[1].Kind != "defrag" || time.Duration(at[1].Start) > at[0].End() {
			t.Errorf("the trigger must be armed when its cause comes: %+v", at[:2])
		}
	}
}

func TestAStormCrashesANodeWhileItsDiskLags(t *testing.T) {
	for seed := range uint64(100) {
		faults := patterned(t, Storm, seed, Kill, DiskSlow)
		if faults[0].Kind != DiskSlow || faults[len(faults)-1].Kind != Kill {
			t.Fatalf("seed %d: it must begin with a slow disk, and end with a crash: %+v", seed, faults)
		}
		for i, slow := range faults {
			if slow.Kind != DiskSlow {
				continue
			}
			crash := faults[i+1]
			lagging, _ := slow.victims(names(3), "n1")
			crashed, _ := crash.victims(names(3), "n1")
			if crash.Kind != Kill || len(lagging) != 1 || !slices.Contains(crashed, lagging[0]) {
				t.Fatalf("seed %d: one of the victims must lag: %+v", seed, faults[i:i+2])
			}
			if crash.Start < slow.Start+3*slow.Delay || time.Duration(crash.Start) >= slow.End() {
				t.Fatalf("seed %d: the crash must come once work has piled up: %+v", seed, faults[i:i+2])
			}
		}
	}
}

func TestSameAndOtherGoByANode(t *testing.T) {
	for aim, want := range map[Aim]string{Same: "n2", Other: "n0", One: "n2"} {
		f := Fault{Aim: aim, Nodes: []string{"n2", "n0", "n1"}}
		if aim == Same {
			f.Nodes = nil
		}
		if got, _ := f.beside("n2", names(3)).victims(names(3), "n1"); list(got) != want {
			t.Errorf("%s hits %v", aim, got)
		}
	}
}

func TestABadTriggerIsRefused(t *testing.T) {
	const s = Duration(time.Second)
	for _, at := range []Trigger{
		{Event: "became leader", Within: s}, {Event: "log: x"}, {Within: s}, {Event: "log: x", Within: s, Hold: true}, {Event: "log: x", Within: s, In: "n9"},
		{Event: "fault: ended", Within: s}, {Event: "fault: in force", Within: s, Skip: 1}, {Follows: true, Within: s},
	} {
		if err := (&Schedule{Faults: []Fault{{Kind: Kill, Aim: Same, Duration: s, At: at}}}).Validate(names(3), []Kind{Kill}, time.Minute); err == nil {
			t.Errorf("%+v was taken", at)
		}
	}
}
