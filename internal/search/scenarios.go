package search

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/nemesis"
)

// scenario is a way to choose a run's few kinds of fault from those that the target claims, and to time them.
type scenario struct {
	name    string
	weights weights
	// kinds returns none if the scenario does not suit the target.
	kinds   func(rng *rand.Rand, claimed []nemesis.Kind) []nemesis.Kind
	pattern nemesis.Pattern
	// rates are the loads that it draws from, if not the usual ones.
	rates []weighted[float64]
	// pace and crowd, if set, take the place of drawn ones.
	pace  float64
	crowd int
	// length is the part of the usual time limit that it plans for, if not all. Rounds that wait for the cluster take longer than planned.
	length float64
	// larger is the chance that it takes a cluster which can lose two nodes, whatever size was drawn.
	larger float64
	// bulkiestOf is how many systems it draws, to take the one with the largest values. Many keep older data in other files than the newest.
	bulkiestOf int
}

// weights say how often a scenario comes beside the others.
type weights struct {
	// opening is for the first runs on a cluster of servers. The scenarios that try a little of everything find most at first.
	opening, servers int
	// single is for one node. With no peer to disagree with, little but a crash can show anything.
	single int
	// messages is for message nodes, whose messages can be faulted one by one.
	messages int
}

func (s scenario) loads() []weighted[float64] {
	if s.rates == nil {
		return usualRates
	}
	return s.rates
}

// scenarios go by traits, so a new kind of fault gets its share without being named here.
var scenarios = []scenario{
	{name: "crashes", weights: weights{0, 1, 4, 12}, kinds: disturbed(crash)},
	{name: "crashes and cuts", weights: weights{1, 1, 0, 12}, kinds: disturbed(crash, cut)},
	{name: "crashes, some at a message", weights: weights{0, 1, 1, 4}, kinds: disturbed(crash, crashAtMessage)},
	{name: "crashes at a message", weights: weights{0, 1, 1, 4}, kinds: disturbed(crashAtMessage)},
	{name: "cuts and pauses", weights: weights{0, 1, 0, 4}, kinds: disturbed(cut, pause)},
	{name: "cuts, some at a message", weights: weights{0, 1, 0, 4}, kinds: disturbed(cut, cutAtMessage)},
	{name: broad, weights: weights{0, 1, 0, 4}, kinds: disturbed(crash, cut, pause)},
	{name: firstLook, weights: weights{0, 0, 0, 8}, kinds: firstKinds, pace: 0.7, crowd: 3},
	// A traitor does most harm where every other message arrives.
	{name: traitorsAlone, weights: weights{10, 10, 0, 31}, kinds: oneOfEach(traitor)},
	{name: "all of a small model", weights: weights{10, 30, 30, 90}, kinds: smallModel},
	{name: "any mix", weights: weights{1, 2, 3, 11}, kinds: anyMix},
	// The next election or restart may repair what a disk error or a command has broken.
	{name: alone, weights: weights{1, 3, 0, 36}, kinds: oneOfEach(stir), length: 0.5},

	{name: mixedCuts, weights: weights{92, 36, 0, 0}, kinds: failoverKinds, pattern: nemesis.Mixed, rates: lightRates, length: 0.7},
	{name: "mixed crashes", weights: weights{56, 22, 0, 0}, kinds: recoveryKinds, pattern: nemesis.Recoveries, rates: fullRates, length: 0.8},
	{name: "changes of membership", weights: weights{36, 8, 0, 0}, kinds: changeKinds, pattern: nemesis.Changes, rates: fullRates, length: 0.7, larger: 0.4},
	{name: "late damage", weights: weights{6, 16, 0, 0}, kinds: oneOfEach(damage), pattern: nemesis.Rot, rates: busyRates, bulkiestOf: 2},
	{name: "storm of crashes", weights: weights{4, 24, 16, 4}, kinds: slowed(0.75, disturbed(crash)), pattern: nemesis.Storm, rates: busyRates},
	{name: "storm of short cuts", weights: weights{0, 2, 0, 1}, kinds: slowed(0.6, stirred(cut)), pattern: nemesis.Storm},
	{name: "two on one node", weights: weights{0, 2, 0, 1}, kinds: slowed(0.6, stirred(cut, cut, cut, pause)), pattern: nemesis.Overlap},
	{name: "one after another", weights: weights{0, 3, 0, 1}, kinds: slowed(0.6, stirred(cut, outage)), pattern: nemesis.Relay},
	{name: "crash while catching up", weights: weights{0, 4, 0, 3}, kinds: slowed(0.6, oneOfEach(crash, outage)), pattern: nemesis.CatchUp, rates: busyRates},
	{name: "fresh cluster", weights: weights{3, 10, 3, 1}, kinds: oneOfEach(crash), pattern: nemesis.Fresh},
	{name: "crashes at events", weights: weights{3, 12, 18, 4}, kinds: slowed(0.5, oneOfEach(crash)), pattern: nemesis.AtEvents},
	{name: atFileCalls, weights: weights{2, 6, 96, 0}, kinds: oneOfEach(crash), pattern: nemesis.AtEvents},
	{name: "cuts and pauses at events", weights: weights{0, 3, 0, 1}, kinds: slowed(0.5, oneOfEach(cutOrPause)), pattern: nemesis.AtEvents},
}

// The scenarios that a drawing treats apart.
const (
	alone         = "one kind alone"
	atFileCalls   = "crashes at file calls"
	broad         = "crashes, cuts and pauses"
	firstLook     = "a little of everything"
	traitorsAlone = "traitors alone"
	mixedCuts     = "mixed cuts"
)

// variedRun names the runs that vary an earlier one. They take this share of all, while there is one to vary.
const variedRun, variedShare = "variation", 0.07

// drawKinds takes at least one of the claimed kinds, if there are any.
func drawKinds(rng *rand.Rand, claimed []nemesis.Kind, weigh func(scenario) int, owed turns) (s scenario, kinds []nemesis.Kind) {
	var offered []weighted[string]
	for _, s := range scenarios {
		offered = append(offered, weighted[string]{s.name, weigh(s)})
	}
	for try := 0; len(kinds) == 0 && len(claimed) > 0; try++ {
		name := inTurn(rng, owed, "scenario", offered)
		s = scenario{name: "any mix", kinds: anyMix}
		if i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name }); i >= 0 && try <= 1000 {
			s = scenarios[i]
		}
		kinds = s.kinds(rng, claimed)
	}
	return s, slices.DeleteFunc(append([]nemesis.Kind{}, claimed...), func(k nemesis.Kind) bool { return !slices.Contains(kinds, k) })
}

// Scenarios returns their names.
func Scenarios() (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return append(names, variedRun)
}

// ForServers returns the names of those that a cluster of servers can get, if it claims every kind of fault that a server can have.
func ForServers() (names []string) {
	var claimed []nemesis.Kind
	for _, d := range nemesis.Kinds() {
		if !d.Messages && !traitor(d) {
			claimed = append(claimed, d.Kind)
		}
	}
	for _, s := range scenarios {
		if s.weights.servers > 0 && len(s.kinds(rand.New(rand.NewPCG(1, 1)), claimed)) > 0 {
			names = append(names, s.name)
		}
	}
	return names
}

// sort is a set of kinds that do much the same.
type sort func(nemesis.Description) bool

func having(trait history.Trait, triggered bool) sort {
	return func(d nemesis.Description) bool { return d.Trait == trait && d.Triggered == triggered }
}

var (
	crash, crashAtMessage      = having(history.Down, false), having(history.Down, true)
	cut, cutAtMessage          = having(history.Cut, false), having(history.Cut, true)
	pause, traitor             = having(history.Paused, false), having(history.Lying, false)
	removal, damage            = having(history.Removed, false), having(history.Damaged, false)
	outage                sort = func(d nemesis.Description) bool { return d.Kind.Disrupts() }
	cutOrPause            sort = func(d nemesis.Description) bool { return cut(d) || pause(d) }
	// stir is every kind that does more to a node than change its timing, and does not take it out.
	stir sort = func(d nemesis.Description) bool { return disturbance(d) && !d.Trait.OnlyTiming() }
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
			if kinds != nil && (trait == history.Skewed && skewed || !trait.OnlyTiming() && rng.Float64() < chance) {
				kinds = append(kinds, k.value)
			}
		}
		return kinds
	}
}

// The rounds of a mixed pattern share many kinds out between them. Each kind is there with a chance that goes by its trait.
var (
	failoverKinds = beside(oneOfEach(cut), false, map[history.Trait]float64{history.Cut: 0.9, history.Paused: 1, history.Down: 0.8, history.Commanded: 1, history.Skewed: 0.7, history.Disturbed: 1})
	recoveryKinds = beside(oneOfEach(crash, crash), true, map[history.Trait]float64{history.Cut: 0.5, history.Down: 0.8, history.Commanded: 0.85, history.Slowed: 1, history.Failing: 1, history.Damaged: 0.6})
	changeKinds   = beside(oneOfEach(removal, outage), false, map[history.Trait]float64{history.Cut: 0.7, history.Down: 1})
)

// beside adds kinds to those that a draw gives. disks allows those for which the file calls must be traced.
func beside(draw func(*rand.Rand, []nemesis.Kind) []nemesis.Kind, disks bool, chances map[history.Trait]float64) func(*rand.Rand, []nemesis.Kind) []nemesis.Kind {
	return func(rng *rand.Rand, claimed []nemesis.Kind) []nemesis.Kind {
		claimed = slices.DeleteFunc(slices.Clone(claimed), func(k nemesis.Kind) bool { return k.About().Triggered || k.About().TracesDisk && !disks })
		kinds, lots := draw(rng, claimed), map[history.Trait]float64{history.Skewed: rng.Float64()}
		for _, k := range claimed {
			// Wrong clocks cost the same tracing whether there is one kind or two.
			d := k.About()
			if kinds != nil && (d.Trait != history.Disturbed || d.Delays || k == nemesis.PacketDuplicate) && cmp.Or(lots[d.Trait], rng.Float64()) < chances[d.Trait] {
				kinds = append(kinds, k)
			}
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

// firstKinds is a crash, a cut and a crash at a message, as far as the target claims them, among messages that come out of order and twice but are not lost.
func firstKinds(rng *rand.Rand, claimed []nemesis.Kind) []nemesis.Kind {
	kinds := []nemesis.Kind{nemesis.MessageReorder, nemesis.MessageDuplicate}
	for _, s := range []sort{crash, cut, crashAtMessage} {
		kinds = append(kinds, pick(rng, s.among(claimed)))
	}
	return slices.DeleteFunc(kinds, func(k nemesis.Kind) bool { return !slices.Contains(claimed, k) })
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
