package nemesis

import (
	"slices"
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
)

// Each sort of round must come in a good part of the runs, since a campaign has few.
func TestMixedSchedulesHaveEverySortOfRound(t *testing.T) {
	cuts := []Kind{Partition, Reset, PacketHold, Pause, Kill, PacketDelay, ClockDrift, "transfer"}
	crashes := []Kind{Kill, PowerLoss, DiskSlow, DiskError, DiskCorrupt, "defrag"}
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
			return f.Relieves && next.Relieves && f.At.Event == "log: won" && next.At.Follows && next.Start > f.Start
		}},
		"a candidate hears nothing": {cuts, func(f, _ Fault) bool { return f.At.Event == "log: standing" && f.Relieves }},
		"a follower's part in a command cuts the leader off": {cuts, func(f, next Fault) bool {
			return f.Aim == Leader && f.At.In == string(Follower) && next.Kind == "transfer" && meets(f, next)
		}},
		"a leader goes at its first write": {cuts, func(f, _ Fault) bool { return f.At.Event == "leader: first write" && f.Relieves }},
		"a deaf node is muted too":         {cuts, func(f, next Fault) bool { return f.Shape == deaf && next.Shape == oneWay && next.At.follows() }},
		"the leader restarts among slow links": {cuts, func(f, next Fault) bool {
			return f.Kind == Kill && f.OthersReadOnly && next.Kind == PacketDelay && next.End() > f.End()
		}},
		"a follower is cut off as it catches up": {cuts, func(f, _ Fault) bool { return f.Aim == Follower && f.At.In == string(Leader) }},
		"a follower's old traffic comes late":    {cuts, func(f, _ Fault) bool { return f.Kind == PacketHold && f.Aim == Follower && f.Shape == deaf }},
		"a sync of many writes is torn": {crashes, func(f, next Fault) bool {
			return f.Kind == DiskSlow && next.At.In == f.Nodes[0] && next.Takes == "torn"
		}},
		"the last copy of some writes is damaged": {crashes, func(f, next Fault) bool { return f.Relieves && next.Kind == DiskCorrupt && meets(f, next) }},
		"the leader restarts while a node joins":  {changes, func(f, next Fault) bool { return f.At.follows() && next.At.follows() && next.Kind == Kill }},
		"all timers run out together":             {cuts, func(f, _ Fault) bool { return f.Kind == Pause && f.Aim == All }},
		"a follower stands against its leader":    {cuts, func(f, _ Fault) bool { return f.OthersReadOnly && f.Shape == bridge }},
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
		const seeds = 200
		hits := 0
		for seed := range uint64(seeds) {
			faults := Generate(Recipe{
				Seed: seed, Nodes: names(3 + int(seed%2)*2), Kinds: c.kinds, Model: Model{Faults: c.kinds, Scale: 200 * time.Millisecond}, Length: 5 * time.Second,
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
		if hits < seeds/5 {
			t.Errorf("%s in only %d of %d schedules", name, hits, seeds)
		}
	}
}
