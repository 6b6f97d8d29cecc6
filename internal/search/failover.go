package search

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/nemesis"
)

// failoverWith estimates the failover time under some settings, or returns 0. One setting, such as
// a timeout, usually decides it. That is the one by whose values the samples fall into the tightest groups.
func (k *knowledge) failoverWith(settings map[string]string) time.Duration {
	const enough = 4
	deciding, tightest := "", 0.75*k.scatter("")
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if samples := len(k.grouped(name)[settings[name]]); samples < enough/2 && len(k.Failovers) < 10*enough {
			return 0 // this may be the one
		} else if scatter := k.scatter(name); scatter < tightest {
			deciding, tightest = name, scatter
		}
	}
	if times := k.grouped(deciding)[settings[deciding]]; len(times) >= enough {
		return times[(len(times)-1)/2]
	}
	return 0
}

// grouped returns the samples in order, by the value that a setting had. With "" they are all in one group.
func (k *knowledge) grouped(setting string) map[string][]time.Duration {
	groups := map[string][]time.Duration{}
	for _, f := range k.Failovers {
		groups[f.Settings[setting]] = append(groups[f.Settings[setting]], max(time.Duration(f.Took), time.Millisecond))
	}
	for _, times := range groups {
		slices.Sort(times)
	}
	return groups
}

// scatter sums how far each sample is from the median of its group, in ratios.
func (k *knowledge) scatter(setting string) (sum float64) {
	groups := k.grouped(setting)
	for _, value := range slices.Sorted(maps.Keys(groups)) {
		for _, took := range groups[value] {
			sum += math.Abs(math.Log(float64(took) / float64(groups[value][len(groups[value])/2])))
		}
	}
	return sum
}

// failovers returns how long it took for a write to succeed again, each time that one node alone was taken out and writes stopped.
// If they did not go on before the repair, the failover takes longer than that fault, and counts as half as long again.
func failovers(h *history.History, nodes int, expected time.Duration) (times []time.Duration) {
	for _, f := range h.Faults {
		if !f.Confirmed || !nemesis.Kind(f.Kind).Disrupts() || len(f.Nodes) != 1 || nodes < 3 || leaderAt(h, f.Start) != f.Nodes[0] {
			continue
		}
		resumed := f.Healing
		for i := range h.Ops {
			if op := &h.Ops[i]; op.Outcome == history.OK && op.Writes() && !op.Mismatch && op.Call > f.Applied {
				resumed = min(resumed, op.Return)
			}
		}
		// A client that waits for its timeout sees the new leader later than the probe does.
		for _, o := range h.Observed(history.Leader) {
			if view, _ := history.Decode[history.Leadership](o.Value); o.Time > f.Applied && view.Leader != "" && view.Leader != f.Nodes[0] {
				resumed = min(resumed, o.Time)
			}
		}
		crowded := slices.ContainsFunc(h.Faults, func(other history.Fault) bool {
			// A command or a change of membership may hand the leadership over without an election.
			beside := nemesis.Kind(other.Kind).TakesOut() && !slices.Equal(other.Nodes, f.Nodes) || other.Trait == history.Commanded || other.Trait == history.Removed
			return beside && other.Confirmed && other.Overlaps(f.Start-expected/4, resumed)
		})
		switch took := resumed - f.Start; {
		case crowded || f.Trait == history.Cut && len(f.Links) != 2*(nodes-1):
		case resumed < f.Healing:
			times = append(times, took)
		case took > expected:
			times = append(times, took*3/2)
		}
	}
	return times
}

// restarts returns how long it took for a call to succeed through a node again, each time that it alone had crashed and did not lead.
func restarts(h *history.History) (times []nemesis.Duration) {
	for _, f := range h.Faults {
		if !f.Confirmed || f.Trait != history.Down || len(f.Nodes) != 1 || slices.Contains([]string{"", f.Nodes[0]}, leaderAt(h, f.Start)) {
			continue
		}
		served := h.End
		for i := range h.Ops {
			if op := &h.Ops[i]; op.Outcome == history.OK && op.Node == f.Nodes[0] && op.Return > f.End {
				served = min(served, op.Return)
			}
		}
		crowded := slices.ContainsFunc(h.Faults, func(other history.Fault) bool {
			return other.ID != f.ID && other.Confirmed && !other.Trait.OnlyTiming() && other.Overlaps(f.Start, served)
		})
		if !crowded && served < h.End {
			times = append(times, ms(served-f.Healing))
		}
	}
	return times
}

// restart estimates how long a crashed node takes to serve again, or returns 0.
func (k *knowledge) restart() time.Duration {
	if len(k.Restarts) < 3 {
		return 0
	}
	return time.Duration(slices.Sorted(slices.Values(k.Restarts))[len(k.Restarts)/2])
}

// leaderAt returns the node that was last said to lead before a time, or "".
func leaderAt(h *history.History, at time.Duration) string {
	var leaders observed.Leaders
	for _, o := range h.Observed(history.Leader) {
		if view, err := history.Decode[history.Leadership](o.Value); err == nil && o.Time <= at {
			leaders.Update(o.Node, view)
		}
	}
	return leaders.Current()
}

// realTime is how long a time on the nodes' clocks takes when they run at some speed. A speed of 0 is 1.
func realTime(d time.Duration, clockSpeed float64) time.Duration {
	return time.Duration(float64(d) / max(1, clockSpeed))
}
