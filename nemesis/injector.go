package nemesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/workload"
)

// Stage is the cluster that faults are injected into.
type Stage struct {
	Nodes []control.Node
	Model Model
	// Failover is the time that the faults were drawn for, if that is not the model's Scale.
	Failover time.Duration
	Seed     uint64
	Recorder recorder
	// Scheduler is nil but in the simulator.
	Scheduler scheduler
	// Leader returns the node that leads as far as anyone knows, or "".
	Leader func() string
	// Command starts or ends a target's own fault in a node.
	Command         func(ctx context.Context, kind Kind, end bool, node cluster.Node, all []cluster.Member) error
	Reconfiguration *Reconfiguration
	// Config returns what runs in a node that has been changed, and Serves makes one attempt to see that it answers calls.
	Config func(self cluster.Member, v Variant) (cluster.Config, error)
	Serves func(ctx context.Context, node cluster.Node) error
	// Surge, if set, has the clients call flat out for a time.
	Surge func(time.Duration)
	// Written, if set, returns when the latest write that a node has acknowledged was sent.
	Written func(node string) time.Duration
	// ReadBack, if set, reports whether clients have read through a node since it had so many repairs.
	ReadBack func(node string, repairs int) bool
}

// recorder is what faults need of a history.Recorder.
type recorder interface {
	Now() time.Duration
	Fault(history.Fault)
	Observe(node, f string, value history.Value)
}

// Injector is the one place where faults are applied. It serves one run.
type Injector struct {
	stage   Stage
	names   []string
	members []cluster.Member
	nodes   map[string]*heldNode
	// changing is held by the one fault that is exclusive, and queued has the kinds that wait for it.
	changing sync.Mutex
	queued   sync.Map
	moved    chan time.Duration
	chain    chain
	// running ends when the run is given up.
	running context.Context

	mu      sync.Mutex
	active  map[int]*injection
	watches map[int]*watch
	// victim is the first victim of the latest fault that did more than change their timing.
	victim         string
	started, ended int
	// outages counts the faults that have taken nodes out.
	outages int
	// hit are the nodes that faults have taken out or removed since the cluster last settled.
	hit        []string
	latest     string
	met        []Fault
	repairs    map[string]int
	unfinished error
}

// NewInjector returns an injector for a cluster whose programs are running.
func NewInjector(stage Stage) *Injector {
	if stage.Scheduler == nil {
		stage.Scheduler = realTime{}
	}
	stage.Failover = cmp.Or(stage.Failover, stage.Model.Scale)
	in := &Injector{stage: stage, moved: make(chan time.Duration, 1), nodes: map[string]*heldNode{}, active: map[int]*injection{}, watches: map[int]*watch{}, repairs: map[string]int{}}
	for _, node := range stage.Nodes {
		name := node.Member().Name
		in.names, in.members = append(in.names, name), append(in.members, node.Member())
		in.nodes[name] = &heldNode{Node: node}
	}
	return in
}

// Run injects the faults at their times, counted from now. When load ends it
// starts no more and repairs the rest. It returns once all are healed, or with
// an error if one could not be applied or repaired; ctx gives that up too.
func (in *Injector) Run(ctx, load context.Context, faults []Fault) error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	load, stop := context.WithCancel(load)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	in.mu.Lock()
	in.met, in.chain, in.running = slices.Clone(faults), chainOf(faults), ctx
	in.mu.Unlock()
	var once sync.Once
	var failure error
	t := &timetable{Injector: in, faults: faults, origin: in.now(), start: func(i int, at time.Duration) {
		if err := in.inject(ctx, load, i+1, faults[i], at); err != nil {
			once.Do(func() { failure = fmt.Errorf("fault %d (%s): %w", i+1, faults[i].Kind, err) })
			giveUp()
		}
	}}
	if t.follow(load, stretches(faults), t.origin); len(faults) == 0 {
		in.moved <- 0
	}
	return failure
}

// inject sees one fault through, unless the load ends before its start.
func (in *Injector) inject(ctx, load context.Context, id int, f Fault, start time.Duration) error {
	defer in.chain.pass(id, leftOut)
	if f.At.Event != "" {
		if !in.sleep(load, start-in.now()) {
			return nil
		}
		return in.injectAtEvent(ctx, load, id, f)
	}
	var j *injection
	// Clients hear of such a fault a little early, so that no write is pending when it starts.
	if f.ReadsOnly || f.OthersReadOnly || f.Unasked {
		if !in.sleep(load, start-in.notice(f)-in.now()) {
			return nil
		}
		j = in.aim(id, f, "")
		defer in.retire(j)
	}
	if surge := in.surge(); in.stage.Surge != nil && f.Kind.Disrupts() && in.sleep(load, start-surge*2/3-in.now()) {
		in.stage.Surge(surge)
	} else if in.stage.Surge != nil && f.Kind.is(history.Commanded) && in.sleep(load, start-in.now()) {
		in.stage.Surge(6 * surge) // a command takes its time
	}
	if !in.sleep(load, start-in.now()) {
		return nil
	}
	if j == nil {
		j = in.aim(id, f, "")
		defer in.retire(j)
	}
	return j.run(ctx, load)
}

// aim picks a fault's victims, and makes them known to the clients. source is the node that had its event, if it waited for one.
func (in *Injector) aim(id int, f Fault, source string) *injection {
	j := &injection{in: in, fault: f, source: source, leader: in.stage.Leader(), fired: make(chan string, len(in.names)), relieved: make(chan string, 1)}
	in.mu.Lock()
	defer in.mu.Unlock()
	among := in.stage.Model.among(f, in.names)
	j.victims, j.order = f.beside(cmp.Or(source, in.victim), among).victims(among, j.leader)
	j.order = append(j.order, without(in.names, j.order)...)
	if len(j.victims) > 0 && !f.Kind.triggered() && !f.Kind.onlyTiming() {
		in.victim = j.victims[0]
	}
	j.record = history.Fault{ID: id, Kind: string(f.Kind), Trait: f.Kind.About().Trait, Event: f.At.Event, Nodes: j.victims, ReadsOnly: f.ReadsOnly || f.Unasked, OthersReadOnly: f.OthersReadOnly, Outside: !in.stage.Model.Claims(f.Kind)}
	if f.Kind.is(history.Cut) && !f.Kind.triggered() {
		j.record.Links, j.record.Nodes = f.Shape.links(j.victims, j.divided())
	}
	// A node whose packets alone come late is cut off for that long from whatever the others do.
	if f.Kind.is(history.Paused, history.Cut) || f.Kind.is(history.Disturbed) && f.Kind.About().Delays && len(j.victims) == 1 {
		j.troubled = j.record.Nodes
	}
	in.active[id] = j
	return j
}

func (in *Injector) announce(j *injection) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.started++
	in.latest = j.record.Summary
	met := &in.met[j.record.ID-1]
	start := met.Start
	*met = j.pinned()
	met.Start, met.OnceSettled = start, false
}

// land counts a fault that is now in force, and ends those that it relieves.
func (in *Injector) land(j *injection) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if j.out = j.fault.Kind.Disrupts(); j.out {
		in.outages++
	}
	if j.out || j.fault.Kind.is(history.Removed) {
		in.hit = append(without(in.hit, j.victims), j.victims...)
	}
	if j.record.Confirmed || !j.fault.Kind.triggered() {
		in.chain.pass(j.record.ID, slices.Concat(j.victims, j.order)[0])
	}
	for _, other := range in.active {
		if j.fault.Relieves && other != j && other.out {
			offer(other.relieved, j.record.Summary)
		}
	}
}

func (in *Injector) retire(j *injection) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.active, j.record.ID)
	in.ended++
	// One that the cluster's progress has cut short would otherwise outlast its round, at the fixed times that it is pinned to.
	if met := &in.met[j.record.ID-1]; j.record.Healed && j.record.Healing > 0 && j.cutShort {
		lasted := j.record.Healing - j.record.Applied
		if j.fault.AfterFailover > 0 {
			lasted += in.stage.Failover / 2 // the next failover may be slower
		}
		met.Duration = min(met.Duration, ms(max(lasted, in.stage.Model.Shortest)))
	}
	for _, node := range in.names {
		// A ring has no victims, and cuts every node off from some other.
		if j.record.Confirmed && (len(j.record.Nodes) == 0 || slices.Contains(j.record.Nodes, node)) {
			in.repairs[node]++
		}
	}
}

// Progress returns how many faults have started, and the last of them in words.
func (in *Injector) Progress() (started int, latest string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.started, in.latest
}

// Pinned returns the schedule with what chance decided in this run written
// in: the types of message, whether a fault hit the leader, and when the cluster had settled.
func (in *Injector) Pinned() []Fault {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.met)
}

// Trouble tells clients what the faults are doing to a node.
func (in *Injector) Trouble(node string) workload.Trouble {
	in.mu.Lock()
	defer in.mu.Unlock()
	trouble := workload.Trouble{Down: in.nodes[node].kills.Load() > 0, Damaged: in.nodes[node].damaged.Load(), Recoveries: in.ended, Repairs: in.repairs[node]}
	trouble.Restarts, trouble.Outages = int(in.nodes[node].restarts.Load()), in.outages
	for id, j := range in.active {
		if slices.Contains(j.troubled, node) {
			trouble.Fault = max(trouble.Fault, id)
			trouble.Leads = trouble.Leads || j.leader == node && j.fault.Kind.Disrupts()
			trouble.Unasked = trouble.Unasked || j.fault.Unasked
			trouble.ReadsOnly = trouble.ReadsOnly || j.fault.ReadsOnly || j.fault.Unasked
		} else {
			trouble.ReadsOnly = trouble.ReadsOnly || j.fault.OthersReadOnly
		}
	}
	return trouble
}

// Excuse reports whether an exit of the node is a safe answer to a fault, which also sees
// to any restart. If that fault turns out to have done nothing, retract is called.
func (in *Injector) Excuse(node string, retract func()) bool {
	n := in.nodes[node]
	if n.mayStop.Load() == 0 && !n.damaged.Load() {
		return false
	}
	n.excused.Store(&retract)
	return true
}

// Unfinished returns the error of a change of membership that was given up. Its node counts
// as damaged, so that the run can still show whether the others have stopped working.
func (in *Injector) Unfinished() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.unfinished
}

// delaying returns the faults in force that can keep a request on its way.
func (in *Injector) delaying() (ids []int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for id, j := range in.active {
		if j.fault.Kind.is(history.Paused, history.Cut, history.Disturbed, history.Slowed) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Damaged returns the nodes whose files a fault has damaged.
func (in *Injector) Damaged() []string {
	return slices.DeleteFunc(slices.Clone(in.names), func(name string) bool { return !in.nodes[name].damaged.Load() })
}

// Fired takes the news that a fault's trigger has gone off in a node.
func (in *Injector) Fired(node string, id int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if j := in.active[id]; j != nil {
		offer(j.fired, node)
	} else if w := in.watches[id]; w != nil {
		offer(w.fired, node)
	}
}

// Restart starts the programs of a node that have exited, unless a fault wants it dead.
func (in *Injector) Restart(ctx context.Context, node string) error {
	held := in.nodes[node]
	held.mu.Lock()
	defer held.mu.Unlock()
	return held.revive(ctx)
}

// each acts on some nodes at once.
func (in *Injector) each(nodes []string, act func(*heldNode) error) error {
	errs := make([]error, len(nodes))
	in.stage.Scheduler.Each(len(nodes), func(i int) { errs[i] = act(in.nodes[nodes[i]]) })
	return errors.Join(errs...)
}
