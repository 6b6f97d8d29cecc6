package nemesis

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/internal/prose"
)

// injection is one fault on its way through a run.
type injection struct {
	in    *Injector
	fault Fault
	// order is the whole cluster with the victims first, and troubled are the
	// nodes that clients are told about.
	victims, order, troubled []string
	leader                   string
	// source is the node that had the fault's event, and landed lets it go on.
	source string
	landed func()
	fired  chan string
	// out says that it has taken its victims out, and the injector's lock guards it. relieved ends that early.
	out      bool
	relieved chan string
	// cutShort says that it ended early because the cluster had moved on.
	cutShort bool
	record   history.Fault
	// telling guards the record's Effect while the victims are acted on at once.
	telling sync.Mutex
}

// run applies the fault, waits, and repairs it. The history hears of it before
// anything is touched, so a harness that dies has hidden no fault.
func (j *injection) run(ctx, load context.Context) error {
	if err := j.resolveType(ctx); err != nil {
		return err
	}
	about := j.fault.Kind.About()
	j.record.Summary, j.record.Down, j.record.Start = j.describe(), about.Trait == history.Down, j.now()
	j.in.stage.Recorder.Fault(j.record)
	j.in.announce(j)
	if err := about.family.apply(ctx, load, j); err != nil {
		return err
	}
	if verb, ok := verbs[about.action]; ok && j.record.Count > 0 {
		j.record.Effect = fmt.Sprintf("%s %s.", verb, prose.Count(int(j.record.Count), map[bool]string{false: "packet", true: "message"}[about.Messages]))
	}
	j.record.End, j.record.Healed = j.now(), true
	j.in.stage.Recorder.Fault(j.record)
	return nil
}

// verbs say what a rule did to the packets or messages that it counted.
var verbs = map[control.Action]string{
	control.Drop: "Dropped", control.Delay: "Delayed", control.Hold: "Held", control.Duplicate: "Duplicated", control.Reorder: "Reordered", control.Falsify: "Falsified",
}

// tell adds a sentence about a node to what the fault was seen to do. lasting says that the repair does not undo it.
func (j *injection) tell(n *heldNode, lasting bool, format string, args ...any) {
	j.telling.Lock()
	defer j.telling.Unlock()
	j.record.Effect = strings.TrimSpace(fmt.Sprintf("%s %s %s.", j.record.Effect, n.Member().Name, fmt.Sprintf(format, args...)))
	j.record.Lasting = j.record.Lasting || lasting
}

// note puts a sentence in the run's result.
func (j *injection) note(n *heldNode, sentence string) {
	j.in.stage.Recorder.Observe(n.Member().Name, observed.Noted, history.ValueOf(sentence))
}

// seed is for the random choices that a node's agent makes in this fault.
func (j *injection) seed(n *heldNode) uint64 {
	return j.in.stage.Seed<<20 + uint64(j.record.ID)<<8 + uint64(slices.Index(j.in.names, n.Member().Name))
}

// pause waits a moment between two attempts, and reports whether ctx is still live.
func (j *injection) pause(ctx context.Context) bool {
	return j.in.sleep(ctx, min(j.in.stage.Model.Scale/8, 100*time.Millisecond))
}

// attempt asks something of a node, which another fault may keep from answering.
func (j *injection) attempt(ctx context.Context, n *heldNode, ask func(context.Context, cluster.Node) error) error {
	ctx, cancel := context.WithTimeout(ctx, max(3*j.in.stage.Model.Scale, time.Second))
	defer cancel()
	return ask(ctx, n)
}

// untilTheEnd is more time scales than any load has.
const untilTheEnd = 1 << 16

// repeat tries something that another fault may be in the way of, for up to some time scales or until ctx ends.
func (j *injection) repeat(ctx context.Context, scales time.Duration, try func() error) error {
	for giveUp := j.now() + scales*j.in.stage.Model.Scale; ; {
		if err := try(); err == nil || j.now() >= giveUp || !j.pause(ctx) {
			return err
		}
	}
}

// insist repeats something that other faults may be in the way of. It gives up,
// with the last error, once the cluster has had its time to recover after the load.
func (j *injection) insist(ctx, load context.Context, try func() error) error {
	for calm := j.now(); ; {
		err := try()
		if load.Err() == nil {
			calm = j.now()
		}
		if err == nil || j.now()-calm > j.in.stage.Model.Recovery || !j.pause(ctx) {
			return err
		}
	}
}

// exclusive waits until no other exclusive fault is under way. It gives up when
// the load ends, or at once if another of its kind is waiting already.
func (j *injection) exclusive(load context.Context) (release func(), free bool) {
	if _, waiting := j.in.queued.LoadOrStore(j.fault.Kind, true); !waiting {
		defer j.in.queued.Delete(j.fault.Kind)
		for load.Err() == nil {
			if j.in.changing.TryLock() {
				j.record.Start = j.now()
				j.in.stage.Recorder.Fault(j.record)
				return j.in.changing.Unlock, true
			}
			j.pause(load)
		}
	}
	j.record.Effect = "It was left out, since another change to the cluster was under way."
	return nil, false
}

// describe puts the fault into words, now that its victims are known.
func (j *injection) describe() string {
	who := list(j.victims)
	switch {
	case len(j.victims) == len(j.order) && len(j.order) > 1:
		who = "every node"
	case len(j.victims) == 1 && j.victims[0] == j.leader:
		who += " (the leader)"
	case slices.Contains(j.victims, j.leader):
		who += fmt.Sprintf(" (%s leads)", j.leader)
	}
	if j.fault.Role != "" && len(j.victims) < len(j.order) && !slices.Contains(j.victims, j.leader) {
		who += fmt.Sprintf(" (%s)", j.fault.Role)
	}
	words := j.fault.Kind.About().family.describe(j, who)
	if j.source != "" {
		words += j.fault.At.words(j.source, j.victims)
	}
	return words
}

// share is "30% of ", or nothing if the fault acts on all.
func (f Fault) share() string {
	if f.Share == 0 {
		return ""
	}
	return fmt.Sprintf("%.3g%% of ", 100*f.Share)
}

func (j *injection) now() time.Duration { return j.in.now() }

// inForce records that the fault is applied, and waits until its repair is due.
func (j *injection) inForce(load context.Context, length time.Duration) {
	j.record.Applied = j.now()
	j.in.stage.Recorder.Fault(j.record)
	j.in.land(j)
	if j.landed != nil {
		j.landed()
	}
	// Neither another fault nor the end of the load may make an outage shorter than the target claims to survive.
	least, lasting := min(length, j.in.stage.Model.Shortest), load
	if j.fault.Kind.TakesOut() {
		lasting = j.in.running
	}
	if j.in.sleep(lasting, least) && length > least {
		j.last(load, length-least)
	}
	j.record.Healing = j.now()
}

func (j *injection) each(nodes []string, act func(*heldNode) error) error {
	return j.in.each(nodes, act)
}

// hold is apply for a fault that does one thing to each victim, and undoes it. The first function reports whether it had an effect.
func (j *injection) hold(ctx, load context.Context, apply func(*heldNode, context.Context) (bool, error), release func(*heldNode, context.Context) error) error {
	var changed atomic.Bool
	err := j.each(j.victims, func(n *heldNode) error {
		did, err := apply(n, ctx)
		if did {
			changed.Store(true)
		}
		return err
	})
	if err != nil {
		return err
	}
	j.record.Confirmed = changed.Load()
	j.inForce(load, time.Duration(j.fault.Duration))
	return j.each(j.victims, func(n *heldNode) error { return release(n, ctx) })
}

// lift removes the fault's rules, and returns the nodes in which they acted.
func (j *injection) lift(ctx context.Context, nodes []string) (acted []string, err error) {
	var mu sync.Mutex
	err = j.each(nodes, func(n *heldNode) error {
		count, err := n.RemoveRule(ctx, j.record.ID)
		mu.Lock()
		defer mu.Unlock()
		if j.record.Count += count; count > 0 {
			acted = append(acted, n.Member().Name)
		}
		return err
	})
	return acted, err
}

// pinned is the fault with what chance decided written in.
func (j *injection) pinned() Fault {
	f := j.fault
	if f.Type != "" {
		f.TypeIndex = 0
	}
	if hit := slices.Contains(j.victims, j.leader); f.Aim == One && hit {
		f.Aim = Leader
	} else if f.Aim == One && slices.Contains(j.peers(), j.leader) {
		f.Aim = Follower
	} else if f.Aim == Minority || f.Aim == Majority {
		f.LeaderFirst = hit
	}
	return f
}
