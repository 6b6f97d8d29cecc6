package run

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/secret"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/internal/suggest"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/targets"
	"github.com/nemesis/nemesis/targets/maelstrom"
	"github.com/nemesis/nemesis/workload"
)

// The limits on a run's options.
const (
	maxNodes       = 64
	MaxConcurrency = 1000
	maxTimeLimit   = 24 * time.Hour
	maxLatency     = time.Minute

	maxKeyCount     = 10_000
	maxTxnLength    = 100
	maxWritesPerKey = 10_000
)

// Resolved is a run with every choice made and found possible. Nothing has started yet.
type Resolved struct {
	store.Choices
	Model nemesis.Model
	Plan  targets.Plan
	// Planned is the schedule.
	Planned []nemesis.Fault
	// Watched says that the agents see the programs' file calls.
	Watched     bool
	tracesClock bool
	// drawnFor is the schedule's Failover.
	drawnFor nemesis.Duration

	chosen   Options
	target   targets.Target
	info     targets.Info
	setup    targets.Setup
	workload workload.Workload
	// settings has the values of the secret ones too, which Settings leaves blank.
	settings map[string]string
	secrets  secret.Hider
}

// RandomSeed is for a run or a campaign that was given none.
func RandomSeed() uint64 { return uint64(rand.Uint32N(1_000_000_000)) }

// Resolve makes every choice that was left open, or says why the run cannot be made.
func Resolve(chosen Options) (*Resolved, error) {
	if chosen.Target == nil {
		return nil, errors.New("a run needs a target")
	}
	o := chosen.withSchedule().withOwnKinds()
	if err := cmp.Or(o.checkRanges(), o.checkFlags(), o.checkRuntime()); err != nil {
		return nil, err
	}
	r := &Resolved{chosen: chosen, target: o.Target, info: o.Target.Info()}
	r.Format, r.Source, r.Target = store.Format, o.source, r.info.Name
	r.Seed = *cmp.Or(o.Seed, new(RandomSeed()))
	for _, step := range []func(Options) error{r.pickWorkload, r.pickBug, r.pickSettings, r.makePlan, r.pickConsistency, r.pickClients, r.pickFaults, r.qualify} {
		if err := step(o); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// withSchedule fills in the choices that were left to the schedule.
func (o Options) withSchedule() Options {
	s := o.Schedule
	if s == nil {
		return o
	}
	o.Workload, o.Nodes, o.Seed = cmp.Or(o.Workload, s.Workload), cmp.Or(o.Nodes, s.Nodes), cmp.Or(o.Seed, s.Seed)
	o.FailFast = o.FailFast || s.Rounds > 1 // the later rounds are only there in case the first do not fail
	o.Concurrency, o.Rate = cmp.Or(o.Concurrency, s.Concurrency), cmp.Or(o.Rate, s.Rate)
	o.TimeLimit = cmp.Or(o.TimeLimit, time.Duration(s.TimeLimit))
	if o.TimeLimit == 0 && len(s.Faults) > 0 {
		o.TimeLimit = nemesis.End(s.Unrolled()) + max(time.Second, o.Target.Info().Model.Settle())
	}
	if o.Traitors == nil && s.Traitors > 0 {
		o.Traitors = &s.Traitors
	}
	return o
}

func (o Options) checkRanges() error {
	switch {
	case o.Nodes < 0 || o.Nodes > maxNodes:
		return fmt.Errorf("the number of nodes must be from 1 to %d, not %d", maxNodes, o.Nodes)
	case o.Concurrency < 0 || o.Concurrency > MaxConcurrency:
		return fmt.Errorf("the concurrency must be from 1 to %d, not %d", MaxConcurrency, o.Concurrency)
	case o.TimeLimit < 0 || o.TimeLimit > maxTimeLimit:
		return fmt.Errorf("the time limit must be above zero and at most 24h, not %s", o.TimeLimit)
	case o.FaultInterval != 0 && o.FaultInterval < time.Millisecond:
		return fmt.Errorf("the fault interval must be at least 1ms, not %s", o.FaultInterval)
	case o.Latency < 0 || o.Latency > maxLatency:
		return fmt.Errorf("the latency must be from 0 to %s, not %s", maxLatency, o.Latency)
	case o.Rate != nil && (*o.Rate < 0 || *o.Rate > 0 && *o.Rate < 0.01 || math.IsNaN(*o.Rate) || math.IsInf(*o.Rate, 0)):
		return fmt.Errorf("the rate must be at least 0.01 calls per second, or 0 for unlimited, not %v", *o.Rate)
	case o.Traitors != nil && *o.Traitors < 0:
		return fmt.Errorf("the number of traitors cannot be negative")
	case o.Schedule != nil && (o.Faults != nil || o.FaultInterval != 0):
		return errors.New("a schedule has its own faults: leave out --faults and --fault-interval")
	}
	return nil
}

// checkFlags holds options that were set in Go to the limits of their flags.
func (o Options) checkFlags() error {
	for _, f := range Flags {
		if text := f.get(o); text != "" {
			if err := f.Check(text); err != nil {
				return fmt.Errorf("%s cannot be %.60q: %w", f.Name, text, err)
			}
		}
	}
	return nil
}

// pickWorkload takes the one that was named, or else the first that has the models which were asked for.
func (r *Resolved) pickWorkload(o Options) error {
	all := r.info.Workloads
	takesModels := func(w workload.Workload) bool { return w.Takes(o.Consistency) == nil }
	i := slices.IndexFunc(all, func(w workload.Workload) bool { return o.Workload == "" || w.Is(o.Workload) })
	if i < 0 {
		var names []string
		for _, w := range all {
			names = append(names, w.Name)
		}
		return fmt.Errorf("%s has no workload %q: %s", r.Target, o.Workload, suggest.Choice(o.Workload, names))
	}
	// A campaign may take a workload from its corpus, which knows nothing of the models. One that the user named has passed here before.
	if (o.Workload == "" || o.inCampaign) && !takesModels(all[i]) {
		if i = slices.IndexFunc(all, takesModels); i < 0 {
			return r.noWorkloadTakes(o.Consistency)
		}
		r.chosen.Workload = all[i].Name
	}
	r.workload, r.Workload, r.OwnWorkload = all[i], all[i].Name, !all[i].Builtin()
	return nil
}

func (r *Resolved) pickBug(o Options) error {
	var names []string
	for _, bug := range r.info.Bugs {
		names = append(names, bug.Name)
	}
	switch r.Bug = o.Bug; {
	case o.Bug == "" || slices.Contains(names, o.Bug):
		return nil
	case len(names) == 0:
		return fmt.Errorf("%s has no planted bugs", r.Target)
	}
	return fmt.Errorf("%s has no bug %q: %s", r.Target, o.Bug, suggest.Choice(o.Bug, names))
}

func (r *Resolved) pickSettings(o Options) error {
	r.Settings, r.settings = map[string]string{}, map[string]string{}
	for _, s := range r.info.Settings {
		value, given := o.Settings[s.Name]
		if !given {
			value = s.Default
		} else if len(s.Values) > 0 && !slices.Contains(s.Values, value) {
			return fmt.Errorf("the setting %s cannot be %q: %s", s.Name, value, suggest.Choice(value, s.Values))
		}
		r.Settings[s.Name], r.settings[s.Name] = value, value
		if s.Secret {
			value, err := secret.Resolve(s.Name, value)
			if r.settings[s.Name] = value; err != nil {
				return err
			} else if value != "" {
				r.Settings[s.Name] = secret.Blank
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(o.Settings)) {
		if len(r.Settings) == 0 {
			return fmt.Errorf("%s has no settings", r.Target)
		}
		if _, known := r.Settings[key]; !known {
			return fmt.Errorf("%s has no setting %q: %s", r.Target, key, suggest.Choice(key, slices.Sorted(maps.Keys(r.Settings))))
		}
	}
	return nil
}

func (r *Resolved) makePlan(o Options) (err error) {
	r.Nodes = nodeNames(cmp.Or(o.Nodes, r.info.Nodes, 3) + r.info.Extra)
	if r.info.Tolerates != nil {
		r.Faulty = r.info.Tolerates(len(r.Nodes))
	}
	if err := r.pickTraitors(o); err != nil {
		return err
	}
	r.TimeLimit = nemesis.Duration(cmp.Or(o.TimeLimit, r.info.TimeLimit, 10*time.Second))
	r.setup = targets.Setup{
		Nodes: r.Nodes, Workload: r.Workload, Bug: r.Bug, Faulty: r.Faulty, Settings: r.settings, TimeLimit: time.Duration(r.TimeLimit),
	}
	r.Plan, err = r.target.Plan(r.setup)
	secrets := r.Plan.Secrets
	for name, value := range r.Settings {
		if value == secret.Blank {
			secrets = append(secrets, r.settings[name])
		}
	}
	if r.secrets = secret.NewHider(secrets...); err != nil {
		return r.secrets.Error(err)
	}
	r.Model = *cmp.Or(r.Plan.Model, &r.info.Model)
	r.Model.Scale = cmp.Or(r.Model.Scale, time.Second)
	if r.workload.CrashesOnly && r.Model.Quiet == 0 {
		r.Model = r.Model.CrashesOnly()
		r.Plan.Faults = r.Model.Faults
	}
	if o.FaultInterval != 0 {
		r.Model.Quickest = 0 // the user has chosen the pace
	}
	r.Model.Recovery = cmp.Or(o.recovery, r.Model.Recovery, max(15*time.Second, 30*r.Model.Scale))
	if o.Schedule != nil && o.Schedule.ClockSpeed > 1 {
		// The nodes still get their time by their own clocks. Their work is no faster, so there is a floor.
		r.Model.Recovery = min(r.Model.Recovery, max(30*time.Second, time.Duration(float64(r.Model.Recovery)/o.Schedule.ClockSpeed)))
	}
	r.Latency, r.LatencyDist = nemesis.Duration(o.Latency), o.LatencyDist
	// A write may have to pass through every node in turn, and a varying delay may be above its mean at most of them.
	travel := time.Duration(len(r.Nodes)+8) * o.Latency
	if r.latency().Varies() {
		travel *= 2
	}
	r.Model.Recovery += travel
	r.Scale, r.Recovery, r.MaxOutage = r.Model.Scale, nemesis.Duration(r.Model.Recovery), nemesis.Duration(r.Model.MaxOutage)
	r.NoCAS, r.InCampaign, r.Scenario = r.info.NoCAS || r.Plan.NoCAS, o.inCampaign, o.scenario
	r.Deduplicates, r.Bound, r.Porcupine = r.info.Deduplicates, r.Plan.Bound, o.Porcupine
	r.Roles, r.Shape = r.Model.Roles, o.Shape
	r.Outside, r.Notes = slices.Clone(r.Plan.Outside), slices.Clone(r.Plan.Notes)
	return nil
}

func nodeNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("n", i)
	}
	return names
}

func lies(k nemesis.Kind) bool { return k.About().Trait == history.Lying }

func (r *Resolved) pickTraitors(o Options) error {
	kinds := o.Faults
	if kinds == nil {
		kinds = r.info.Model.Faults
	}
	asked := slices.ContainsFunc(kinds, lies)
	switch {
	case o.Traitors != nil:
		r.Traitors = *o.Traitors
	case asked && o.Faults != nil:
		r.Traitors = max(1, r.Faulty)
	case asked:
		r.Traitors = r.Faulty
	}
	switch {
	case r.Traitors > 0 && len(r.info.Model.Forgeable) == 0:
		return fmt.Errorf("%s cannot have traitors: it does not declare which values in its messages can be falsified", r.Target)
	case r.Traitors >= len(r.Nodes):
		return fmt.Errorf("%d traitors among %d nodes leave no loyal node to judge", r.Traitors, len(r.Nodes))
	}
	r.Faulty = max(r.Faulty, r.Traitors)
	return nil
}

func (r *Resolved) pickClients(o Options) error {
	if o.Latency > 0 && !r.info.Messages {
		return fmt.Errorf("--latency is for message nodes: for %s use the fault packet-delay", r.Target)
	}
	r.CountsMessages = r.Plan.Opaque && r.info.Messages
	r.Concurrency = cmp.Or(o.Concurrency, r.info.Concurrency, max(12, 2*len(r.Served())))
	r.Rate = *cmp.Or(o.Rate, new(cmp.Or(r.info.Rate, 500)))
	r.Timeout = nemesis.Duration(cmp.Or(r.Plan.Timeout, r.info.Timeout, 3*r.Scale) + 8*o.Latency)
	if o.Availability != nil {
		r.Availability = *o.Availability
	} else if r.Source.Bin != "" && r.Workload == workload.Echo.Name {
		r.Availability = 1 // Maelstrom fails an echo that gets no answer
	}
	if r.Availability > 0 {
		r.Timeout = max(r.Timeout, nemesis.Duration(maelstrom.Timeout)) // an answer that is only slow counts as one
	}
	if o.Latency > 0 && !r.Model.SurvivesLatency() {
		r.Outside = append(r.Outside, fmt.Sprintf("%s does not claim to survive delayed messages.", r.Target))
	}
	return nil
}

// Failover is the time that the faults go by.
func (r *Resolved) Failover() time.Duration { return cmp.Or(time.Duration(r.drawnFor), r.Scale) }

// Size is the number of nodes as --nodes counts them.
func (r *Resolved) Size() int { return len(r.Nodes) - r.info.Extra }

// Schedule returns faults as a file that makes this run's clients again.
func (r *Resolved) Schedule(faults []nemesis.Fault) nemesis.Schedule {
	return nemesis.Schedule{
		Workload: r.Workload, Nodes: r.Size(), Traitors: r.Traitors, Seed: &r.Seed,
		TimeLimit: r.TimeLimit, Concurrency: r.Concurrency, Rate: &r.Rate, WritesFirst: r.WritesFirst, ClockSpeed: r.ClockSpeed, Failover: r.drawnFor, Faults: faults,
	}
}

// AsGiven returns the run's schedule, with its rounds if it has any.
func (r *Resolved) AsGiven() nemesis.Schedule {
	s := r.Schedule(r.Planned)
	if given := r.chosen.Schedule; given != nil && given.Rounds > 1 {
		s.Faults, s.Rounds, s.Period = r.Planned[:len(given.Faults)], given.Rounds, given.Period
	}
	return s
}
