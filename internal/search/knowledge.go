package search

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/event"
	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/verdict"
)

// knowledge is what the runs of one entry have taught the search.
type knowledge struct {
	Runs   int          `json:"runs"`
	Events store.Events `json:"events,omitempty"`
	// Reached has the name of every behaviour so far.
	Reached map[string]bool `json:"reached,omitempty"`
	// Under has, for each class, the workloads and the settings of the runs that had it.
	Under map[event.Class][]string `json:"under,omitempty"`
	Kept  []keptRun                `json:"kept,omitempty"`
	// Overhead is about how long a run of a user's system takes beside its load.
	Overhead  nemesis.Duration `json:"overhead,omitempty"`
	Failovers []failover       `json:"failovers,omitempty"`
	Elections elections        `json:"elections,omitzero"`
	// Restarts are times that a crashed follower took to serve again.
	Restarts []nemesis.Duration `json:"restarts,omitempty"`
}

// The limits on what is kept. The oldest go first.
const mostKept, mostFailovers, mostReached = 100, 200, 100_000

// keptRun is the part of a run's schedule that led to something new.
type keptRun struct {
	Seed   uint64          `json:"seed"`
	Drew   store.Draw      `json:"drew"`
	Faults []nemesis.Fault `json:"faults"`
	// Classes are the events that were new, or came in a new way.
	Classes []event.Class `json:"classes"`
	// Turns is how many more runs may vary it.
	Turns int `json:"turns"`
}

type failover struct {
	Settings map[string]string `json:"settings,omitempty"`
	Took     nemesis.Duration  `json:"took"`
}

// learn takes in a run. It returns the run's events, and how many of its behaviours were new.
func (k *knowledge) learn(o run.Outcome, drew store.Draw) (events store.Events, fresh int) {
	scale := time.Duration(drew.Scale)
	events, behaviours := reached(o, 3*scale/2)
	behaviours = slices.DeleteFunc(behaviours, func(b behaviour) bool { return k.Reached[b.name] || len(k.Reached) >= mostReached })
	if k.Reached == nil {
		k.Reached = map[string]bool{}
	}
	for _, b := range behaviours {
		k.Reached[b.name] = true
	}
	// At first everything is new. Later a class that no run has had says most, and then one that few have.
	rare := slices.DeleteFunc(slices.Clone(behaviours), func(b behaviour) bool {
		return k.Runs < 3 || k.Events[b.class] != nil && 4*k.Events[b.class].Runs > k.Runs
	})
	k.Runs, k.Events = k.Runs+1, k.Events.With(events)
	if k.Under == nil {
		k.Under = map[event.Class][]string{}
	}
	for class, count := range events {
		if count.Seen > 0 && k.Events[class] != nil {
			k.Under[class] = slices.Compact(slices.Sorted(slices.Values(append(conditions(drew), k.Under[class]...))))
		}
	}
	if len(rare) > 0 {
		k.keep(o, drew, rare)
	}
	k.Elections.learn(o.Sightings, scale*3/4)
	for _, took := range failovers(o.History, drew.Nodes, scale) {
		k.Failovers = append(k.Failovers, failover{drew.Settings, ms(took)})
	}
	if calm, ok := o.History.Phase(history.Calm); ok && o.Verdict == verdict.Valid && o.RunInfo != nil {
		beside := time.Duration(o.Seconds*float64(time.Second)) - (calm.Start - o.Origin)
		k.Overhead = ms((3*time.Duration(k.Overhead) + beside) / 4)
	}
	k.Failovers = k.Failovers[max(0, len(k.Failovers)-mostFailovers):]
	k.Restarts = append(k.Restarts, restarts(o.History)...)
	k.Restarts = k.Restarts[max(0, len(k.Restarts)-mostFailovers):]
	return events, len(behaviours)
}

func conditions(drew store.Draw) []string {
	all := []string{drew.Workload, fmt.Sprint(drew.Nodes > 1)}
	for name, value := range drew.Settings {
		all = append(all, name+"="+value)
	}
	return all
}

// likelihood falls for each condition of a run under which a class has never come, and the more so the more runs have had it.
func (k *knowledge) likelihood(class event.Class, drew store.Draw) float64 {
	strange := slices.DeleteFunc(conditions(drew), func(c string) bool { return slices.Contains(k.Under[class], c) })
	return math.Pow(1/float64(1+2*k.Events[class].Runs), float64(len(strange)))
}

// keep adds the few faults that came just before the rarest of a run's new behaviours.
func (k *knowledge) keep(o run.Outcome, drew store.Draw, rare []behaviour) {
	seen := func(b behaviour) int { return cmp.Or(k.Events[b.class], &store.EventCount{}).Seen }
	slices.SortStableFunc(rare, func(a, b behaviour) int { return cmp.Compare(seen(a), seen(b)) })
	near := failure{Faults: started(o), At: rare[0].at - o.Origin}.nearest()
	kept := keptRun{Seed: o.Seed, Drew: drew, Faults: near[:min(len(near), few+1)], Turns: 1}
	for _, b := range rare {
		if (b.at-rare[0].at).Abs() < 3*time.Duration(drew.Scale) && !slices.Contains(kept.Classes, b.class) && len(kept.Classes) < 8 {
			kept.Classes = append(kept.Classes, b.class)
		}
		if b.name == string(b.class) {
			kept.Turns = 2
		}
	}
	if len(kept.Faults) > 0 {
		k.Kept = append(k.Kept[max(0, len(k.Kept)-mostKept+1):], kept)
	}
}

// anyLine is the cue for a kind of fault whose own events are not known yet.
const anyLine event.Class = "log:"

// usualFileCalls returns the calls that a node makes all the time under load, each with a weight for a run like this.
func (k *knowledge) usualFileCalls(drew store.Draw) (calls []weighted[event.Class]) {
	for _, class := range slices.Sorted(maps.Keys(k.Events)) {
		if count := k.Events[class]; class.OnFile() && common(count) {
			calls = append(calls, weighted[event.Class]{class, 1 + int(1000*k.likelihood(class, drew))})
		}
	}
	return calls
}

func common(count *store.EventCount) bool { return count.Seen > 40*count.Runs }

// cue picks an event to aim at, and one of the kinds to bring it about, or none. It picks the kind first,
// so that the hundred lines which a restart logs do not crowd out the three of a snapshot. Among the classes,
// those come first that seldom happen but under that kind, and that few faults have waited for.
func (k *knowledge) cue(rng *rand.Rand, kinds []nemesis.Kind, drew store.Draw, files bool) (nemesis.Cue, bool) {
	classes := slices.DeleteFunc(slices.Sorted(maps.Keys(k.Events)), func(c event.Class) bool { return c.OnFile() && !files || k.Events[c].Seen == 0 })
	var byKind []weighted[nemesis.Cue]
	for _, kind := range append([]nemesis.Kind{""}, kinds...) {
		var cues []weighted[nemesis.Cue]
		for _, class := range classes {
			count := k.Events[class]
			under := count.During[kind]
			if kind == "" {
				under = count.Seen
				for _, n := range count.During {
					under -= n
				}
			}
			common, share := common(count), float64(under)/float64(count.Seen)
			weight := 1e6 * share * share * k.likelihood(class, drew) / math.Sqrt(float64(1+count.Awaited))
			switch {
			case common && kind != "" || under == 0:
				continue
			case kind == "" && under < 10*count.Runs:
				weight *= float64(under) / float64(10*count.Runs) // it may well not come while a fault waits
			case class.OnFile():
				weight *= 4 // the moment is exact, and the disk is where a crash does harm
			}
			cues = append(cues, weighted[nemesis.Cue]{nemesis.Cue{Event: string(class), Cause: kind, Common: common}, 1 + int(weight)})
		}
		if len(cues) == 0 && kind != "" {
			cues = []weighted[nemesis.Cue]{{nemesis.Cue{Event: string(anyLine), Cause: kind}, 1}}
		}
		if len(cues) > 0 {
			byKind = append(byKind, weighted[nemesis.Cue]{pick(rng, cues), 1})
		}
	}
	return pick(rng, byKind), len(byKind) > 0
}

// next returns a kept run that has a turn left, and uses the turn. The newest come first, since they were the hardest to reach.
func (k *knowledge) next(rng *rand.Rand) (keptRun, bool) {
	var open []weighted[*keptRun]
	for i := range k.Kept {
		if k.Kept[i].Turns > 0 {
			open = append(open, weighted[*keptRun]{&k.Kept[i], k.Kept[i].Turns * (1 + i)})
		}
	}
	if kept := pick(rng, open); kept != nil {
		kept.Turns--
		return *kept, true
	}
	return keptRun{}, false
}
