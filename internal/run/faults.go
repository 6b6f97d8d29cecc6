package run

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/event"
	"github.com/nemesis/nemesis/internal/suggest"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/targets/maelstrom"
	"github.com/nemesis/nemesis/workload"
)

// impossible says why a built-in kind of fault cannot be injected into this target, whether it survives that or not.
func (r *Resolved) impossible(d nemesis.Description) error {
	switch {
	case d.Messages && !r.info.Messages:
		return fmt.Errorf("the fault %s is for message nodes, and %s has servers", d.Kind, r.Target)
	case d.Trait == history.Lying && len(r.Model.Forgeable) == 0:
		return fmt.Errorf("%s does not declare which values in its messages a traitor can falsify", r.Target)
	case d.Trait == history.Removed && r.Plan.Reconfiguration == nil:
		return fmt.Errorf(`the fault %s needs the commands that remove and add a node: "membership" under "faults" in a target file`, d.Kind)
	case d.Trait == history.Upgraded && !r.Plan.Upgrades:
		return fmt.Errorf(`the fault %s needs another program or image: "upgrade-command" or "upgrade" in a target file, or --set upgrade=PATH where the target has that setting`, d.Kind)
	case d.Trait == history.Upgraded && r.Model.Claims(d.Kind) && !r.Model.Claims(nemesis.Kill) && !r.Model.Claims(nemesis.PowerLoss):
		return fmt.Errorf(`the fault %s kills the nodes, which %s does not claim to survive: list kill under "survives", or with --bin, --set durable=true`, d.Kind, r.Target)
	}
	return nil
}

// possible returns the kinds of fault that can be injected, and refuses any of the wanted ones that cannot.
func (r *Resolved) possible(wanted []nemesis.Kind) (kinds []nemesis.Kind, err error) {
	for _, d := range nemesis.Kinds() {
		if why := r.impossible(d); why == nil {
			kinds = append(kinds, d.Kind)
		} else if slices.Contains(wanted, d.Kind) {
			return nil, why
		}
	}
	return append(kinds, r.info.Commands...), nil
}

// withOwnKinds makes a name that is both built in and one of the target's own faults mean the target's.
func (o Options) withOwnKinds() Options {
	own := o.Target.Info().Commands
	rename := func(k *nemesis.Kind) {
		if slices.Contains(own, k.Own()) {
			*k = k.Own()
		}
	}
	o.Faults = slices.Clone(o.Faults)
	for i := range o.Faults {
		rename(&o.Faults[i])
	}
	if o.Schedule != nil {
		o.Schedule = new(*o.Schedule)
		o.Schedule.Faults = slices.Clone(o.Schedule.Faults)
		for i := range o.Schedule.Faults {
			rename(&o.Schedule.Faults[i].Kind)
		}
	}
	return o
}

// Traces says what the agents must trace for some kinds of fault.
func Traces(kinds []nemesis.Kind) (disk, clock bool) {
	for _, k := range kinds {
		disk, clock = disk || k.About().TracesDisk, clock || k.About().TracesClock
	}
	return disk, clock
}

// qualify says where the run goes beyond the target's claims, and what it leaves untested.
func (r *Resolved) qualify(o Options) error {
	if beyond := slices.DeleteFunc(slices.Clone(r.Faults), r.Model.Claims); len(beyond) > 0 {
		r.Outside = append(r.Outside, fmt.Sprintf("%s does not claim to survive the fault %s (it claims: %s).",
			r.Target, kindList(beyond, " or "), kindList(r.Model.Faults, ", ")))
	}
	r.Outside = append(r.Outside, r.Model.Beyond(r.Planned, r.Nodes)...)
	disk, clock := Traces(KindsOf(r.Planned))
	r.Watched = disk || o.traced || slices.ContainsFunc(r.Planned, func(f nemesis.Fault) bool { return event.Class(f.At.Event).OnFile() })
	r.tracesClock = clock || r.ClockSpeed > 1
	r.Plan.Image.Traced = r.Watched || r.tracesClock
	if r.ClockSpeed > max(1, r.Model.FastClocks) {
		r.Outside = append(r.Outside, fmt.Sprintf("%s does not claim to work with all clocks %g times as fast.", r.Target, r.ClockSpeed))
	} else if r.ClockSpeed > 1 {
		r.Notes = append(r.Notes, fmt.Sprintf("The clocks of all nodes ran %g times as fast, to shorten their timeouts.", r.ClockSpeed))
	}

	// Other runs of a campaign have whatever the target claims.
	tested := r.Faults
	if r.Scenario != "" {
		tested = r.Model.Faults
	}
	disk, clock = Traces(slices.DeleteFunc(slices.Clone(tested), func(k nemesis.Kind) bool { return k.About().Trait == history.Slowed }))
	const unsynced = "a kill leaves unsynced writes in the page cache, so only power-loss tests the use of fsync."
	switch {
	case !r.Plan.OwnFiles:
	case !disk && !clock:
		r.Notes = append(r.Notes, "Disks and clocks were not tested: "+unsynced)
	case !disk:
		r.Notes = append(r.Notes, "Disks were not tested: "+unsynced)
	case !clock:
		r.Notes = append(r.Notes, "Clocks were not tested.")
	}
	return nil
}

// Searchable returns the kinds that a campaign draws from: those that the target names,
// and for a system with sockets or files of its own, those that follow from them.
func (r *Resolved) Searchable() []nemesis.Kind {
	implied := slices.DeleteFunc(r.Model.Implied(), func(k nemesis.Kind) bool { return !r.Plan.OwnFiles && (!r.Plan.Opaque || k.About().TracesDisk) })
	return slices.DeleteFunc(slices.Concat(r.Model.Faults, implied), func(k nemesis.Kind) bool {
		return k.About().TracesDisk && !CanTrace && slices.Contains(implied, k)
	})
}

// CanTrace says whether nodes on a machine like this one can have their programs traced.
const CanTrace = runtime.GOARCH == "amd64"

func (r *Resolved) pickFaults(o Options) error {
	length := time.Duration(r.TimeLimit)
	r.FaultInterval = nemesis.Duration(cmp.Or(o.FaultInterval, max(3*r.Scale, 150*time.Millisecond)))
	switch {
	case o.Schedule != nil:
		possible, err := r.possible(KindsOf(o.Schedule.Faults))
		if err = cmp.Or(err, o.Schedule.Validate(r.Nodes, possible, length, r.Roles...)); err != nil {
			return err
		}
		r.Planned, r.Faults = o.Schedule.Unrolled(), append(KindsOf(o.Schedule.Faults), o.unfitted...)
		// Rounds that go by the cluster would otherwise go on whatever the time limit.
		if slices.ContainsFunc(r.Planned, func(f nemesis.Fault) bool { return f.OnceSettled }) {
			r.Planned = slices.DeleteFunc(r.Planned, func(f nemesis.Fault) bool { return time.Duration(f.Start) >= length })
		}
		r.WritesFirst, r.ClockSpeed, r.drawnFor = o.Schedule.WritesFirst, o.Schedule.ClockSpeed, o.Schedule.Failover
		if o.drawn {
			r.noteDrawn(o, r.Faults)
			r.Planned = append(r.Planned, r.closingPartition()...)
			break
		}
		for _, f := range o.Schedule.Faults {
			if f.Type != "" && !slices.Contains(r.MessageTypes, f.Type) {
				r.MessageTypes = append(r.MessageTypes, f.Type)
			}
			if f.At.Event != "" && !slices.Contains(r.Events, f.At.Event) {
				r.Events = append(r.Events, f.At.Event)
			}
		}
	case r.Plan.Script != nil && o.Faults == nil:
		r.Planned, r.Faults = r.Plan.Script, KindsOf(r.Plan.Script)
	case length/time.Duration(r.FaultInterval) > nemesis.MostFaults:
		return fmt.Errorf("a fault every %s for %s is over the limit of %d faults", r.FaultInterval, length, nemesis.MostFaults)
	default:
		if err := r.pickKinds(o); err != nil {
			return err
		}
		r.Planned = nemesis.Generate(nemesis.Recipe{
			Seed: r.Seed, Nodes: r.Nodes, Kinds: r.Faults, Model: r.Model, Interval: time.Duration(r.FaultInterval), Length: length,
			FixedPace: o.FaultInterval != 0,
			Limited:   r.info.Tolerates != nil, Faulty: r.Faulty, Traitors: r.Traitors,
		})
		r.Planned = append(r.Planned, r.closingPartition()...)
	}
	r.Scheduled = len(r.Planned)
	return nil
}

// closingPartition isolates a node for the last tenth of the load, if that is judged by whether the nodes converge.
// Otherwise the adds after the last partition would repair nodes that pass their state on only when they get one.
func (r *Resolved) closingPartition() []nemesis.Fault {
	served, length := r.Served(), time.Duration(r.TimeLimit)
	eventual := slices.Equal(r.workload.Models.Names, workload.GSet.Models.Names)
	if !eventual || len(served) < 2 || len(r.Planned) == nemesis.MostFaults || !slices.Contains(KindsOf(r.Planned), nemesis.Partition) {
		return nil
	}
	start := (length - max(length/10, r.Model.Shortest)).Truncate(time.Millisecond)
	start = max(start, time.Duration(r.Planned[len(r.Planned)-1].Start))
	return []nemesis.Fault{{Kind: nemesis.Partition, Start: nemesis.Duration(start), Duration: nemesis.Duration(length - start), Nodes: []string{served[r.Seed%uint64(len(served))]}}}
}

func (r *Resolved) pickKinds(o Options) error {
	kinds := o.Faults
	if kinds == nil {
		kinds = r.defaultKinds()
	} else {
		r.noteDrawn(o, kinds)
	}
	possible, err := r.possible(slices.DeleteFunc(slices.Clone(kinds), lies))
	if err != nil {
		return err
	}
	for _, k := range kinds {
		if !slices.Contains(possible, k) {
			return fmt.Errorf("unknown fault %q: %s", k, suggest.Choice(k, append(possible, "none")))
		}
	}
	// Maelstrom lets its own command lines ask a single node for partitions, of which it then makes none.
	if len(r.Nodes) == 1 && r.Source.Bin != "" && maelstrom.Owns(r.Workload) && slices.Contains(kinds, nemesis.Partition) {
		kinds = slices.DeleteFunc(slices.Clone(kinds), func(k nemesis.Kind) bool { return k == nemesis.Partition })
		r.Notes = append(r.Notes, "A single node cannot be partitioned, so partitions were not tested.")
	}
	// One order, so that the schedule does not depend on how the list was typed.
	r.Faults = slices.DeleteFunc(possible, func(k nemesis.Kind) bool {
		if lies(k) {
			return r.Traitors == 0
		}
		return !slices.Contains(kinds, k)
	})
	return nil
}

// noteDrawn tells the kinds that the search chose for a run from those that it must test.
func (r *Resolved) noteDrawn(o Options, kinds []nemesis.Kind) {
	if o.scenario == "" {
		return
	}
	// A kind that nobody claimed by name, or that needs messages which opaque nodes may never send, need not take effect.
	r.Drawn = slices.DeleteFunc(slices.Clone(kinds), func(k nemesis.Kind) bool {
		return slices.Contains(r.defaultKinds(), k) || slices.Contains(r.Model.Faults, k) && !r.Plan.Opaque
	})
	r.Undrawn = slices.DeleteFunc(slices.Clone(r.Model.Faults), func(k nemesis.Kind) bool { return slices.Contains(kinds, k) || lies(k) })
}

// defaultKinds are the target's default faults, but for those that a single node cannot have.
func (r *Resolved) defaultKinds() []nemesis.Kind {
	kinds := r.Model.Faults
	if r.Plan.Faults != nil {
		kinds = r.Plan.Faults
	} else if r.info.Faults != nil {
		kinds = r.info.Faults
	}
	if feasible := slices.DeleteFunc(slices.Clone(kinds), func(k nemesis.Kind) bool { return !r.Model.Fits(k, len(r.Nodes)) }); len(feasible) > 0 {
		return feasible
	}
	return kinds
}

// KindsOf lists the kinds of some faults.
func KindsOf(faults []nemesis.Fault) []nemesis.Kind {
	kinds := []nemesis.Kind{}
	for _, f := range faults {
		if !slices.Contains(kinds, f.Kind) {
			kinds = append(kinds, f.Kind)
		}
	}
	return kinds
}
