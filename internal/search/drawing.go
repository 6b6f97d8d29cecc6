package search

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
)

// drawing is one run whose system has been chosen, and whose load and faults are being drawn.
type drawing struct {
	*swarm
	rng      *rand.Rand
	o        run.Options
	defaults *run.Resolved
	// model is the target's, with the failover time that earlier runs have measured.
	model nemesis.Model
	// own says that the system is a user's, and no reference algorithm, whose timing is known.
	own bool
	// free says that the search may time the faults as it likes.
	free       bool
	clockSpeed float64
}

// mostBytes is how much a drawn load writes in a second. Nodes keep their data in memory.
const mostBytes = 3 << 20

// drawLoad takes the rate and the clients of an earlier run, if it is given one.
func (d *drawing) drawLoad(s scenario, earlier store.Draw) {
	crowd, rate := cmp.Or(s.crowd, pick(d.rng, crowds)), d.defaults.Rate
	switch {
	case d.own:
		rate *= pick(d.rng, s.loads())
		if rate == 0 || rate > d.defaults.Rate {
			crowd++
		}
		crowd = max(1, crowd-1)
	case d.o.Target.Info().Tolerates == nil: // rounds that come late are not judged, so a synchronous target keeps its rate
		rate *= float64(1+crowd) / 2
	}
	if earlier.Concurrency > 0 {
		rate, d.o.Concurrency = earlier.Rate, cmp.Or(d.o.Concurrency, earlier.Concurrency)
	}
	if size := d.defaults.Plan.ValueSize; size > 0 {
		rate = min(cmp.Or(rate, math.Inf(1)), float64(1+mostBytes/size))
	}
	if crowd > 1 {
		d.o.Concurrency = cmp.Or(d.o.Concurrency, min(crowd*d.defaults.Concurrency, run.MaxConcurrency))
	}
	if rate != d.defaults.Rate {
		d.o.Rate = cmp.Or(d.o.Rate, &rate)
	}
}

// measure puts the measured failover time in the place of the declared one, within reason.
func (d *drawing) measure() {
	if !d.own {
		return
	}
	if run.CanTrace && d.model.FastClocks > 1 {
		d.clockSpeed = d.model.FastClocks
		d.model.Scale = realTime(d.model.Scale, d.clockSpeed)
	}
	if len(d.defaults.Nodes) == 1 {
		return // it has no failover
	}
	// A few samples from a busy machine are rough, so a declared time that is about right stays.
	took := d.failoverWith(d.system().Settings)
	if near := took < d.model.Scale*3/2 && took > d.model.Scale*2/3; near {
		d.model.Quickest = 0
	} else if took > 0 {
		d.model.Scale, d.model.Quickest = min(max(took, d.model.Scale/20, 20*time.Millisecond), 5*d.model.Scale), 0
	}
}

func (d *drawing) system() store.Draw {
	return proposed(d.defaults, d.o.Target.Info().Settings, 0).drew
}

func (d *drawing) length() time.Duration {
	// A cluster that is slow to start and to read back earns a longer load.
	length := searchTime(d.model)
	if d.own {
		length = max(length, min(5*time.Duration(d.Overhead)/2, 20*time.Second).Round(time.Second))
	}
	return cmp.Or(d.o.TimeLimit, max(d.o.FaultInterval, min(time.Duration(d.defaults.TimeLimit), length)))
}

// claimed returns the kinds that this run may have.
func (d *drawing) claimed() []nemesis.Kind {
	kinds := d.defaults.Searchable()
	if d.o.Faults != nil {
		kinds = slices.Clone(d.defaults.Faults)
	}
	return slices.DeleteFunc(kinds, func(k nemesis.Kind) bool { return !d.model.Fits(k, len(d.defaults.Nodes)) })
}

// tracesDisk reports whether the target's runs may be traced, to see their file calls.
func (d *drawing) tracesDisk() bool {
	return d.defaults.Plan.OwnFiles && slices.ContainsFunc(d.claimed(), func(k nemesis.Kind) bool { return k.About().TracesDisk })
}

// opening is how much load the runs of a campaign's opening have in all.
const opening = 110 * time.Second

// inOpening reports whether the opening is still on. There is none if all its scenarios are left out.
func (s *swarm) inOpening() bool {
	return s.loaded < opening && slices.ContainsFunc(scenarios, func(sc scenario) bool { return sc.weights.opening > 0 && !slices.Contains(s.without, sc.name) })
}

// firstScenarios are those that a campaign begins with, since they find most in one run.
func (d *drawing) firstScenarios() []string {
	switch {
	case d.defaults.Plan.OwnFiles:
		return []string{mixedCuts}
	case d.defaults.Traitors > 0 && len(traitor.among(d.claimed())) > 0:
		return []string{traitorsAlone}
	case d.own:
		return []string{broad, firstLook} // even the shortest campaign has crashes, cuts and pauses
	}
	return []string{firstLook}
}

// weigh gives a scenario its weight for this target, at this point of the campaign.
func (d *drawing) weigh(s scenario) int {
	servers, nodes := d.defaults.Plan.OwnFiles, len(d.defaults.Nodes)
	switch {
	case slices.Contains(d.without, s.name) || s.pattern != "" && !d.free || s.pattern == nemesis.AtEvents && len(d.Events) == 0:
		return 0
	case s.name == atFileCalls && (!d.tracesDisk() || len(d.usualFileCalls(d.system())) == 0):
		return 0
	case nodes > 1 && slices.Index(d.firstScenarios(), s.name) == d.proposals:
		return 1 << 20
	case nodes == 1 && d.o.Faults == nil:
		return s.weights.single
	case !servers:
		return s.weights.messages
	case d.free && d.o.Faults == nil && d.inOpening():
		return s.weights.opening
	}
	return s.weights.servers
}

func (d *drawing) drawFaults(s scenario, kinds []nemesis.Kind) (*run.Resolved, error) {
	name, claimed := s.name, d.claimed()
	kinds = slices.DeleteFunc(kinds, func(k nemesis.Kind) bool { return !slices.Contains(claimed, k) }) // a setting may take a claim away
	if d.proposals == 0 && name == mixedCuts && len(crash.among(kinds)) == 0 {
		kinds = append(kinds, oneOfEach(crash)(d.rng, slices.DeleteFunc(claimed, func(k nemesis.Kind) bool { return k.About().TracesDisk }))...)
	}
	if d.o.Faults != nil {
		name, kinds = "", d.defaults.Faults
	}
	d.drawLoad(s, store.Draw{})
	o := d.o
	if o.Faults, o.TimeLimit = kinds, d.length(); s.length > 0 && name != "" {
		o.TimeLimit = cmp.Or(d.o.TimeLimit, max(o.FaultInterval, time.Duration(ms(time.Duration(s.length*float64(o.TimeLimit))))))
	}
	if len(kinds) > 0 {
		// Many kinds at a quick pace leave the cluster no time to do anything wrong.
		pace := cmp.Or(s.pace, pick(d.rng, paces)) * max(1, float64(len(kinds))/4)
		o.FaultInterval = cmp.Or(o.FaultInterval, max(time.Duration(pace*float64(max(d.model.Scale, d.model.Shortest))), 10*time.Millisecond).Round(time.Millisecond))
	}
	if !d.free || !d.own && s.pattern == "" {
		return run.Resolve(run.InCampaign(o, name)) // its command line makes it again
	}
	recipe := nemesis.Recipe{
		Seed: d.defaults.Seed, Nodes: d.defaults.Nodes, Kinds: kinds, Model: d.model, Interval: o.FaultInterval, Length: o.TimeLimit, FixedPace: true, Pattern: s.pattern,
		Restart: min(d.restart(), 5*d.model.Scale), Elections: d.Elections.steps(),
	}
	var writesFirst time.Duration
	switch s.pattern {
	case nemesis.AtEvents:
		recipe.Cues = d.drawCues(s)
	case nemesis.Fresh:
		// A whole cluster may take much longer to start than one node does to fail over.
		declared := realTime(d.defaults.Scale, d.clockSpeed)
		recipe.Length = cmp.Or(d.o.TimeLimit, min(recipe.Length, max(time.Second, 6*max(d.model.Scale, declared), 4*d.model.Shortest)))
		writesFirst = recipe.Length / 2
	}
	faults := nemesis.Generate(recipe)
	// The first runs with crashes are traced, so that the search soon knows of the file calls. And a cluster
	// that serves many runs is launched either for tracing or not, so all of them trace something.
	disk, clock := run.Traces(run.KindsOf(faults))
	traced := d.tracesDisk() && (s.pattern == nemesis.AtEvents || d.Runs < 2 && s.name != mixedCuts || d.defaults.Reuses() && !disk && !clock)
	return d.resolve(name, faults, recipe.Length, writesFirst, traced)
}

// drawCues returns an event for each round. Like the kinds of a run, the faults that bring events about are about half of all.
func (d *drawing) drawCues(s scenario) (cues []nemesis.Cue) {
	const rounds = 24
	causes := slices.DeleteFunc(d.claimed(), func(k nemesis.Kind) bool { return !outage(k.About()) && !stir(k.About()) || d.rng.IntN(2) == 0 })
	calls := d.usualFileCalls(d.system())
	for range rounds {
		if s.name == atFileCalls {
			cues = append(cues, nemesis.Cue{Event: string(pick(d.rng, calls)), Common: true})
		} else if cue, ok := d.cue(d.rng, causes, d.system(), d.tracesDisk()); ok {
			cues = append(cues, cue)
		}
	}
	return cues
}

// vary repeats the faults that led a run to something new, a little differently in each round, and aims one more at what was new.
func (d *drawing) vary(parent keptRun) (*run.Resolved, error) {
	claimed := d.claimed()
	core := slices.DeleteFunc(slices.Clone(parent.Faults), func(f nemesis.Fault) bool { return !slices.Contains(claimed, f.Kind) })
	outages := outage.among(claimed)
	// Faults that all wait for events would have nothing to bring those about.
	if len(core) == 0 || onlyWaits(core) || len(outages) == 0 {
		return nil, nil
	}
	core = compact(core, d.model)
	d.drawLoad(scenario{}, parent.Drew)
	var faults []nemesis.Fault
	for at := time.Duration(0); at+time.Duration(core[0].Start) < d.length(); {
		round := slices.Clone(core)
		if d.rng.IntN(2) == 0 {
			round = varied(d.rng, round, d.model)
		}
		// Faults that follow each other keep their order.
		var late time.Duration
		for i := range round {
			if i == 0 || !slices.ContainsFunc(round, follows) {
				late = time.Duration(d.rng.Float64() * float64(d.model.Scale) / 4)
			}
			round[i].Start += ms(at + late)
		}
		if class := parent.Classes; len(class) > 0 && d.rng.IntN(3) > 0 {
			first := core[0].Start + ms(at)
			f := nemesis.Fault{Kind: pick(d.rng, outages), Start: first, Aim: nemesis.Same, Duration: ms(max(d.model.Shortest, d.model.Scale/10<<d.rng.IntN(5)))}
			f.At = nemesis.Trigger{Event: string(class[d.rng.IntN(len(class))]), Within: ms(nemesis.End(round)+d.model.Scale) - first}
			if len(d.model.Roles) > 0 {
				f.Role = d.model.Roles[0].Name
			}
			round = append(round, f)
		}
		faults, at = append(faults, round...), nemesis.End(round)-time.Duration(core[0].Start)+d.model.Scale
	}
	faults = slices.DeleteFunc(faults, func(f nemesis.Fault) bool { return time.Duration(f.Start) >= d.length()-d.model.Scale })
	slices.SortStableFunc(faults, func(a, b nemesis.Fault) int { return cmp.Compare(a.Start, b.Start) })
	r, err := d.resolve(variedRun, faults, d.length(), 0, d.tracesDisk())
	if err != nil {
		return nil, nil //nolint:nilerr // the corpus is from a target that has changed since
	}
	return r, nil
}

// resolve returns the run with these faults, or none if they go beyond what the target claims.
func (d *drawing) resolve(scenario string, faults []nemesis.Fault, length, writesFirst time.Duration, traced bool) (*run.Resolved, error) {
	schedule := nemesis.Schedule{TimeLimit: ms(length), WritesFirst: ms(writesFirst), ClockSpeed: d.clockSpeed, Faults: faults}
	if d.model.Scale != d.defaults.Scale {
		schedule.Failover = ms(d.model.Scale)
	}
	r, err := run.Resolve(run.Drawn(run.InCampaign(d.o, scenario), schedule, traced))
	if err != nil || len(r.Outside) > len(d.defaults.Outside) {
		return nil, err
	}
	return r, nil
}
