package search

import (
	"math/rand/v2"
	"slices"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/nemesis"
)

// scenario is a way to choose a run's few kinds of fault from those that the target claims, and to time them.
type scenario struct {
	name string
	// kinds returns none if the scenario does not suit the target.
	kinds   func(rng *rand.Rand, claimed []nemesis.Kind) []nemesis.Kind
	pattern nemesis.Pattern
	// rates are the loads that it draws from, if not the usual ones.
	rates []weighted[float64]
}

func (s scenario) loads() []weighted[float64] {
	if s.rates == nil {
		return usualRates
	}
	return s.rates
}

// scenarios go by traits, so a new kind of fault gets its share without being named here.
var scenarios = []weighted[scenario]{
	{scenario{name: "crashes", kinds: disturbed(crash)}, 12},
	{scenario{name: "crashes and cuts", kinds: disturbed(crash, cut)}, 12},
	{scenario{name: "crashes, some at a message", kinds: disturbed(crash, crashAtMessage)}, 4},
	{scenario{name: "crashes at a message", kinds: disturbed(crashAtMessage)}, 4},
	{scenario{name: "cuts and pauses", kinds: disturbed(cut, pause)}, 4},
	{scenario{name: "cuts, some at a message", kinds: disturbed(cut, cutAtMessage)}, 4},
	{scenario{name: broad, kinds: disturbed(crash, cut, pause)}, 4},
	// A traitor does most harm where every other message arrives.
	{scenario{name: "traitors alone", kinds: oneOfEach(traitor)}, 31},
	{scenario{name: "all of a small model", kinds: smallModel}, 90},
	{scenario{name: "any mix", kinds: anyMix}, 11},
	// The next election or restart may repair what a change of membership or a disk error has broken.
	{scenario{name: alone, kinds: oneOfEach(stir)}, 36},

	{scenario{name: mixedCuts, kinds: mixed(false), pattern: nemesis.Mixed, rates: lightRates}, 40},
	{scenario{name: "mixed crashes", kinds: mixed(true), pattern: nemesis.Mixed, rates: fullRates}, 20},
	{scenario{name: "storm of crashes", kinds: slowed(0.5, disturbed(crash)), pattern: nemesis.Storm, rates: busyRates}, 16},
	{scenario{name: "storm of short cuts", kinds: slowed(0.6, stirred(cut)), pattern: nemesis.Storm}, 4},
	{scenario{name: "two on one node", kinds: slowed(0.6, stirred(cut, cut, cut, pause)), pattern: nemesis.Overlap}, 5},
	{scenario{name: "one after another", kinds: slowed(0.6, stirred(cut, outage)), pattern: nemesis.Relay}, 5},
	{scenario{name: "crash while catching up", kinds: slowed(0.6, oneOfEach(crash, outage)), pattern: nemesis.CatchUp, rates: busyRates}, 12},
	{scenario{name: "fresh cluster", kinds: oneOfEach(crash), pattern: nemesis.Fresh}, 7},
	{scenario{name: "crashes at events", kinds: slowed(0.5, oneOfEach(crash)), pattern: nemesis.AtEvents}, 18},
	{scenario{name: atFileCalls, kinds: oneOfEach(crash), pattern: nemesis.AtEvents}, 12},
	{scenario{name: "cuts and pauses at events", kinds: slowed(0.5, oneOfEach(cutOrPause)), pattern: nemesis.AtEvents}, 6},
}

// The scenarios that a drawing treats apart.
const (
	alone       = "one kind alone"
	atFileCalls = "crashes at file calls"
	broad       = "crashes, cuts and pauses"
	mixedCuts   = "mixed cuts"
)

// variedRun names the runs that vary an earlier one. They take this share of all, while there is one to vary.
const variedRun, variedShare = "variation", 0.07

// drawKinds takes at least one of the claimed kinds, if there are any. weigh may change a scenario's weight.
func drawKinds(rng *rand.Rand, claimed []nemesis.Kind, weigh func(scenario, int) int, owed turns) (s scenario, kinds []nemesis.Kind) {
	var offered []weighted[string]
	for _, w := range scenarios {
		offered = append(offered, weighted[string]{w.value.name, weigh(w.value, w.weight)})
	}
	for try := 0; len(kinds) == 0 && len(claimed) > 0; try++ {
		name := inTurn(rng, owed, "scenario", offered)
		s = scenario{name: "any mix", kinds: anyMix}
		if i := slices.IndexFunc(scenarios, func(w weighted[scenario]) bool { return w.value.name == name }); i >= 0 && try <= 1000 {
			s = scenarios[i].value
		}
		kinds = s.kinds(rng, claimed)
	}
	return s, slices.DeleteFunc(append([]nemesis.Kind{}, claimed...), func(k nemesis.Kind) bool { return !slices.Contains(kinds, k) })
}

// Scenarios returns their names.
func Scenarios() (names []string) {
	for _, s := range scenarios {
		names = append(names, s.value.name)
	}
	return append(names, variedRun)
}

// sort is a set of kinds that do much the same.
type sort func(nemesis.Description) bool

// onlyTiming reports whether a trait changes no more than when things happen, or seem to.
func onlyTiming(t history.Trait) bool {
	return t == history.Disturbed || t == history.Slowed || t == history.Skewed
}

func having(trait history.Trait, triggered bool) sort {
	return func(d nemesis.Description) bool { return d.Trait == trait && d.Triggered == triggered }
}

var (
	crash, crashAtMessage      = having(history.Down, false), having(history.Down, true)
	cut, cutAtMessage          = having(history.Cut, false), having(history.Cut, true)
	pause, traitor             = having(history.Paused, false), having(history.Lying, false)
	outage                sort = func(d nemesis.Description) bool { return d.Kind.Disrupts() }
	cutOrPause            sort = func(d nemesis.Description) bool { return cut(d) || pause(d) }
	// stir is every kind that does more to a node than change its timing, and does not take it out.
	stir sort = func(d nemesis.Description) bool { return disturbance(d) && !onlyTiming(d.Trait) }
	// disturbance is every other kind: one that leaves the nodes in the cluster.
	disturbance sort = func(d nemesis.Description) bool { return !d.Kind.TakesOut() && !traitor(d) }
)

func (s sort) among(claimed []nemesis.Kind) (kinds []weighted[nemesis.Kind]) {
	for _, k := range claimed {
		if d := k.About(); s(d) {
			kinds = append(kinds, weighted[nemesis.Kind]{k, d.Share})
		}
	}
	return kinds
}

func oneOfEach(sorts ...sort) func(*rand.Rand, []nemesis.Kind) []nemesis.Kind {
	return func(rng *rand.Rand, claimed []nemesis.Kind) (kinds []nemesis.Kind) {
		for _, s := range sorts {
			kinds = append(kinds, pick(rng, s.among(claimed)))
		}
		if slices.Contains(kinds, "") {
			return nil
		}
		return kinds
	}
}

// disturbed is oneOfEach with up to two disturbances beside them.
func disturbed(sorts ...sort) func(*rand.Rand, []nemesis.Kind) []nemesis.Kind {
	const none, second = 4, 0.7
	return func(rng *rand.Rand, claimed []nemesis.Kind) []nemesis.Kind {
		kinds, others := oneOfEach(sorts...)(rng, claimed), append(disturbance.among(claimed), weighted[nemesis.Kind]{"", none})
		if kinds == nil {
			return nil
		} else if rng.Float64() < second {
			kinds = append(kinds, pick(rng, others))
		}
		return append(kinds, pick(rng, others))
	}
}

// stirred is oneOfEach with about half of the kinds that do something to a node and leave it running.
func stirred(sorts ...sort) func(*rand.Rand, []nemesis.Kind) []nemesis.Kind {
	return func(rng *rand.Rand, claimed []nemesis.Kind) []nemesis.Kind {
		kinds := oneOfEach(sorts...)(rng, claimed)
		// Wrong clocks cost the same tracing whether there is one kind or two, and take nothing from the other faults.
		skewed := rng.Float64() < 0.6
		for _, k := range disturbance.among(claimed) {
			trait := k.value.About().Trait
			// Damage lasts, and leaves the rest of the run with a node too few.
			chance := map[bool]float64{false: 0.5, true: 0.15}[trait == history.Damaged]
			if kinds != nil && (trait == history.Skewed && skewed || !onlyTiming(trait) && rng.Float64() < chance) {
				kinds = append(kinds, k.value)
			}
		}
		return kinds
	}
}

// mixed takes the many kinds that the rounds of the pattern Mixed share out between them: those of the network and the clocks, or those of the disk.
func mixed(disks bool) func(*rand.Rand, []nemesis.Kind) []nemesis.Kind {
	outages := oneOfEach(cut)
	chances := map[history.Trait]float64{history.Cut: 0.9, history.Paused: 1, history.Down: 0.4, history.Commanded: 1, history.Removed: 0.3, history.Skewed: 0.9, history.Disturbed: 1}
	if disks {
		outages = oneOfEach(crash, crash)
		chances = map[history.Trait]float64{history.Cut: 0.5, history.Down: 0.5, history.Commanded: 0.85, history.Removed: 0.75, history.Slowed: 1, history.Failing: 1}
	}
	return func(rng *rand.Rand, claimed []nemesis.Kind) []nemesis.Kind {
		kinds := outages(rng, claimed)
		for _, k := range claimed {
			d := k.About()
			if kinds != nil && !d.Triggered && (disks || !d.TracesDisk) && (d.Trait != history.Disturbed || d.Delays) && rng.Float64() < chances[d.Trait] {
				kinds = append(kinds, k)
			}
		}
		// Damage would hide what a change of membership has broken.
		removes := slices.ContainsFunc(kinds, func(k nemesis.Kind) bool { return k.About().Trait == history.Removed })
		if damage := having(history.Damaged, false).among(claimed); disks && kinds != nil && !removes && len(damage) > 0 && rng.Float64() < 0.9 {
			kinds = append(kinds, pick(rng, damage))
		}
		return kinds
	}
}

// slowed adds with some chance a slow network, and a slow disk where there are crashes.
func slowed(chance float64, draw func(*rand.Rand, []nemesis.Kind) []nemesis.Kind) func(*rand.Rand, []nemesis.Kind) []nemesis.Kind {
	return func(rng *rand.Rand, claimed []nemesis.Kind) []nemesis.Kind {
		kinds := draw(rng, claimed)
		crashes := len(crash.among(kinds)) > 0
		for _, k := range claimed {
			if d := k.About(); kinds != nil && d.Delays && (crashes || !d.TracesDisk) && rng.Float64() < chance {
				kinds = append(kinds, k)
			}
		}
		return kinds
	}
}

// smallModel takes all kinds if there are only two, which cannot crowd each other out.
func smallModel(_ *rand.Rand, claimed []nemesis.Kind) []nemesis.Kind {
	if len(claimed) > 2 || len(traitor.among(claimed)) > 0 {
		return nil
	}
	return claimed
}

// anyMix gives every combination its chance. Some bugs show only while nearly everything is healthy, so it may be thin.
func anyMix(rng *rand.Rand, claimed []nemesis.Kind) []nemesis.Kind {
	share := pick(rng, []weighted[float64]{{0.1, 1}, {0.4, 1}, {0.6, 1}})
	return slices.DeleteFunc(slices.Clone(claimed), func(k nemesis.Kind) bool { return traitor(k.About()) || rng.Float64() >= share })
}
