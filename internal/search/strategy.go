package search

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/targets"
	"github.com/nemesis/nemesis/workload"
)

// strategy proposes the runs of one entry of a campaign.
type strategy interface {
	// propose makes the choices that the entry leaves open, for the seed that it has.
	propose(entry run.Options) (proposal, error)
}

// proposal is a run, with what was chosen for it.
type proposal struct {
	*run.Resolved
	drew store.Draw
}

func proposed(r *run.Resolved, varied []targets.Setting, scale time.Duration) proposal {
	drew := store.Draw{Workload: r.Workload, Nodes: r.Size(), Rate: r.Rate, Concurrency: r.Concurrency, Kinds: r.Faults, Scale: ms(scale)}
	for _, s := range varied {
		if len(s.Searched) > 0 {
			if drew.Settings == nil {
				drew.Settings = map[string]string{}
			}
			drew.Settings[s.Name] = r.Settings[s.Name]
		}
	}
	return proposal{r, drew}
}

// asGiven leaves them at the target's defaults.
type asGiven struct{}

func (asGiven) propose(entry run.Options) (proposal, error) {
	r, err := run.Resolve(run.InCampaign(entry, ""))
	if err != nil {
		return proposal{}, err
	}
	return proposed(r, nil, r.Scale), nil
}

// swarm draws them at random, within the target's model. A run with every kind of fault spreads
// them thin, and each hides the others' work. So a seed takes only a few kinds, and gives each many
// chances, as in "Swarm Testing" by Groce and others (2012). What earlier runs have reached tells it
// which events to aim at, how long a failover takes, and which schedules to vary.
type swarm struct {
	*knowledge
	// without are the names of scenarios to leave out.
	without []string
	// proposals counts those made so far, and loaded sums their time limits.
	proposals int
	loaded    time.Duration
	// A single node has other scenarios than a cluster, and so its own turns.
	turns, loneTurns turns
}

// The mean time between faults, in time scales. The number of clients and their rate, in the target's defaults: a rate of 0 is flat out.
var (
	paces      = []weighted[float64]{{0.5, 1}, {0.8, 1}, {1, 2}, {1.4, 1}, {1.8, 1}, {2.5, 1}}
	crowds     = []weighted[int]{{1, 1}, {2, 2}, {3, 1}}
	lightRates = []weighted[float64]{{0.4, 3}, {0.7, 1}}
	fullRates  = []weighted[float64]{{0.4, 1}, {1, 2}}
	usualRates = []weighted[float64]{{0.15, 2}, {0.4, 5}, {1, 9}, {2.5, 3}, {0, 1}}
	busyRates  = []weighted[float64]{{0.4, 1}, {1, 4}, {2.5, 4}, {0, 2}}
)

// smallFirst is how many runs have the smallest cluster that can lose a node. It starts soonest, and needs the fewest things to go wrong together.
const smallFirst = 6

// propose draws again while no fault can happen, since such a run would test nothing.
func (s *swarm) propose(entry run.Options) (p proposal, err error) {
	const most = 50
	if s.turns == nil {
		s.turns, s.loneTurns = turns{}, turns{}
	}
	rng := rand.New(rand.NewPCG(*entry.Seed, 1<<40))
	for try := range most {
		// The last try is a plain one, which is always within the model.
		if p, err = s.draw(rng, entry, try == most-1); err != nil || entry.Schedule != nil || p.Resolved != nil && canMeetFaults(p.Resolved, entry.Faults) {
			break
		}
	}
	if s.proposals++; p.Resolved != nil {
		s.loaded += time.Duration(p.TimeLimit)
	}
	return p, err
}

// canMeetFaults reports whether the schedule has the kinds that the user named, and a fault that can take effect.
func canMeetFaults(r *run.Resolved, named []nemesis.Kind) bool {
	scheduled := run.KindsOf(r.Planned)
	switch {
	case r.Scenario == "":
		return len(scheduled) >= max(len(r.Faults), len(slices.Compact(slices.Sorted(slices.Values(named)))))
	case r.Plan.Opaque && len(r.Nodes) > 1 && slices.ContainsFunc(r.Model.Faults, nemesis.Kind.Disrupts):
		// Such nodes may send each other nothing, and only call a service.
		return slices.ContainsFunc(scheduled, nemesis.Kind.Disrupts)
	}
	return len(scheduled) > 0 || len(r.Model.Faults) == 0
}

// draw returns no run if what it drew does not suit the target.
func (s *swarm) draw(rng *rand.Rand, entry run.Options, plain bool) (proposal, error) {
	var parent keptRun
	varies := false
	// A campaign on servers first tries a little of everything.
	if !plain && (!s.inOpening() || entry.Target.Info().Messages) && entry.Faults == nil && entry.FaultInterval == 0 && !slices.Contains(s.without, variedRun) && rng.Float64() < variedShare {
		parent, varies = s.next(rng)
	}
	d, err := s.begin(rng, s.drawSystem(rng, entry, parent.Drew, ""), plain)
	switch {
	case err != nil && varies:
		return proposal{}, nil // the corpus is from a target that has changed since
	case err != nil:
		return proposal{}, err
	case d.defaults.Plan.Script != nil || d.o.Schedule != nil:
		return proposed(d.defaults, entry.Target.Info().Settings, d.defaults.Scale), nil
	}
	var r *run.Resolved
	if varies = varies && d.free; varies {
		r, err = d.vary(parent)
	} else {
		scenario, kinds := drawKinds(rng, d.claimed(), d.weigh, map[bool]turns{false: s.turns, true: s.loneTurns}[len(d.defaults.Nodes) == 1])
		if scenario.pattern != "" && d.defaults.Plan.OwnFiles {
			if d, err = s.redraw(rng, entry, d.o.Nodes, scenario); err != nil || !d.free {
				return proposal{}, err
			}
		}
		r, err = d.drawFaults(scenario, kinds)
	}
	if r == nil || err != nil {
		return proposal{}, err
	}
	p := proposed(r, entry.Target.Info().Settings, d.model.Scale)
	if varies {
		p.drew.Varies = &parent.Seed
	}
	return p, nil
}

// redraw draws a system again for a scenario, within which the values of the settings take their own turns.
func (s *swarm) redraw(rng *rand.Rand, entry run.Options, nodes int, sc scenario) (best *drawing, _ error) {
	larger := slices.DeleteFunc(slices.Clone(entry.Target.Info().Sizes), func(n int) bool { return n < 5 })
	if len(larger) > 0 && s.proposals >= smallFirst && rng.Float64() < sc.larger {
		nodes = slices.Min(larger)
	}
	for range max(1, sc.bulkiestOf) {
		d, err := s.begin(rng, s.drawSystem(rng, entry, store.Draw{Nodes: nodes}, sc.name), false)
		if err != nil {
			return nil, err
		} else if best == nil || d.defaults.Plan.ValueSize > best.defaults.Plan.ValueSize {
			best = d
		}
	}
	return best, nil
}

// begin starts a drawing for a system.
func (s *swarm) begin(rng *rand.Rand, o run.Options, plain bool) (*drawing, error) {
	defaults, err := run.Resolve(run.InCampaign(o, ""))
	if err != nil {
		return nil, err
	}
	// The faults of a target that counts its faulty nodes, or that must settle, have an order that a pattern would break.
	free := !plain && o.Target.Info().Tolerates == nil && defaults.Model.Quiet == 0 && o.FaultInterval == 0 && (o.Faults == nil || len(o.Faults) > 0)
	d := &drawing{swarm: s, rng: rng, o: o, defaults: defaults, model: defaults.Model, free: free, own: defaults.Plan.OwnFiles || defaults.Plan.Opaque}
	if free {
		d.measure()
	}
	return d, nil
}

// drawSystem chooses the settings, the workload and the size. What the user has fixed stays, and then what an earlier run had.
func (s *swarm) drawSystem(rng *rand.Rand, o run.Options, earlier store.Draw, scenario string) run.Options {
	info, given := o.Target.Info(), o.Settings
	o.Settings = map[string]string{}
	for _, setting := range info.Settings {
		if len(setting.Searched) > 0 {
			o.Settings[setting.Name] = inTurn(rng, s.turns, scenario+" set "+setting.Name, alike(setting.Searched))
			if value, ok := earlier.Settings[setting.Name]; ok && slices.Contains(setting.Searched, value) {
				o.Settings[setting.Name] = value
			}
		}
	}
	if maps.Copy(o.Settings, given); o.Schedule != nil {
		return o
	}
	unfit := func(w workload.Workload) bool { return w.Takes(o.Consistency) != nil }
	if workloads := slices.DeleteFunc(slices.Clone(info.Workloads[:cmp.Or(info.Searched, len(info.Workloads))]), unfit); len(workloads) > 1 {
		var names []weighted[string]
		for i, w := range workloads {
			weight := len(workloads) - i
			if scenario != "" {
				weight *= weight
			}
			names = append(names, weighted[string]{w.Name, weight})
		}
		o.Workload = cmp.Or(o.Workload, earlier.Workload, inTurn(rng, s.turns, scenario+" workload", names))
	}
	if len(info.Sizes) > 0 && o.Traitors == nil {
		// A larger cluster costs more, and needs more to go wrong together. One that cannot lose a node tests less.
		var sizes []weighted[int]
		for _, n := range slices.Sorted(slices.Values(info.Sizes)) {
			sizes = append(sizes, weighted[int]{n, max(1, 360000/map[bool]int{true: n * n * n * n, false: 270}[n >= 3])})
		}
		if o.Nodes = cmp.Or(o.Nodes, earlier.Nodes); o.Nodes == 0 && s.proposals < smallFirst {
			o.Nodes = slices.MaxFunc(sizes, func(a, b weighted[int]) int { return a.weight - b.weight }).value
		} else if o.Nodes == 0 {
			o.Nodes = inTurn(rng, s.turns, "size", sizes)
		}
	}
	return o
}

// searchTime is how long a campaign's run lasts: long enough for some dozens of
// faults. Lost data may show only in the final reads, so longer runs find it later.
func searchTime(model nemesis.Model) time.Duration {
	return max(2*time.Second, min(25*model.Scale, max(12*time.Second, 8*model.Scale)), 4*model.Quiet+10*model.Scale, 8*model.Shortest).Round(100 * time.Millisecond)
}
