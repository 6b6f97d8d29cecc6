package nemesis

import (
	"slices"
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
)

// Each sort of round must come in a good part of the runs, since a campaign has few.
func TestMixedSchedulesHaveEverySortOfRound(t *testing.T) {
	cuts := []Kind{Partition, Reset, PacketHold, Pause, PacketDelay, ClockDrift, "transfer"}
	crashes := []Kind{Kill, PowerLoss, DiskSlow, DiskError, "defrag"}
	changes := []Kind{Membership, Kill, Partition}
	meets := func(f, next Fault) bool { return time.Duration(next.Start) < f.End() }
	for name, c := range map[string]struct {
		kinds []Kind
		// has looks at a fault and a later one.
		has func(f, next Fault) bool
	}{
		"a leader with a slow clock is cut off": {cuts, func(f, next Fault) bool {
			return f.Aim == Leader && f.Rate > 0 && f.Rate < 1 && next.Aim == Leader && next.Kind.is(history.Cut) && meets(f, next)
		}},
		"a leader wakes while it is cut off": {cuts, func(f, next Fault) bool {
			return f.Aim == Leader && f.Kind.is(history.Cut) && next.Kind == Pause && next.Aim == Same && next.End() < f.End()
		}},
		"one new leader after another is hit": {cuts, func(f, next Fault) bool {
			return f.Relieves && next.Relieves && f.At.Event == "log: won" && next.At.Event == f.At.Event
		}},
		"a candidate hears nothing": {cuts, func(f, _ Fault) bool { return f.At.Event == "log: standing" && f.Relieves }},
		"a follower's part in a command cuts the leader off": {cuts, func(f, next Fault) bool {
			return f.Aim == Leader && f.At.In == string(Follower) && next.Kind == "transfer" && meets(f, next)
		}},
		"all timers run out together":          {cuts, func(f, _ Fault) bool { return f.Kind == Pause && f.Aim == All }},
		"a follower stands against its leader": {cuts, func(f, _ Fault) bool { return f.OthersReadOnly && f.Shape == bridge }},
		"a command meets a slow leader": {cuts, func(f, next Fault) bool {
			return f.Kind == PacketDelay && f.Aim == Leader && next.Kind == "transfer" && meets(f, next)
		}},
		"a blackout finds slow disks": {crashes, func(f, next Fault) bool { return f.Kind == DiskSlow && next.Aim == All && meets(f, next) }},
		"crashes step through a recovery": {crashes, func(f, next Fault) bool {
			return f.At.In == string(Same) && next.At.In == string(Same) && next.At.Skip > f.At.Skip && meets(f, next)
		}},
		"a crash interrupts a command": {crashes, func(f, next Fault) bool {
			return f.At.In == string(Follower) && next.Kind == "defrag" && meets(f, next)
		}},
		"the leader is the last to come back": {crashes, func(f, next Fault) bool {
			return f.Aim == All && next.Aim == Leader && next.AfterFailover > 0 && meets(f, next)
		}},
		"a leader goes while a member is out": {changes, func(f, next Fault) bool { return f.Kind == Membership && next.Aim == Leader && meets(f, next) }},
		"a follower misses a whole change":    {changes, func(f, next Fault) bool { return f.Aim == Follower && next.Kind == Membership && next.End() < f.End() }},
		"all crash after a change":            {changes, func(f, next Fault) bool { return f.Kind == Membership && next.Aim == All }},
	} {
		const seeds = 100
		hits := 0
		for seed := range uint64(seeds) {
			faults := Generate(Recipe{
				Seed: seed, Nodes: names(5), Kinds: c.kinds, Model: Model{Faults: c.kinds, Scale: 200 * time.Millisecond}, Length: 5 * time.Second,
				Pattern:   map[Kind]Pattern{cuts[0]: Mixed, crashes[0]: Recoveries, changes[0]: Changes}[c.kinds[0]],
				Elections: []string{"log: won", "log: standing"},
			})
			for i, f := range faults {
				if slices.ContainsFunc(faults[i+1:], func(next Fault) bool { return c.has(f, next) }) {
					hits++
					break
				}
			}
		}
		if hits < seeds/4 {
			t.Errorf("%s in only %d of %d schedules", name, hits, seeds)
		}
	}
}
