package nemesis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/event"
)

// Trigger makes a fault of any kind wait for an event in a node.
type Trigger struct {
	// Event is a source and a part of the event's text: "rename: snap/db" or "log: became leader".
	Event string `json:"event"`
	// In narrows it to the "leader", to any "follower", to the "same" node that the fault before hit, or
	// to one node by its name. The roles are those at the fault's Start.
	In string `json:"in,omitempty"`
	// Follows lets no event count until the fault before has taken effect, and the roles are then those at that moment. If that fault is left
	// out, so is this one. Delays and wrong clocks are not "the fault before". The event "fault: in force" is that moment itself.
	Follows bool `json:"follows,omitempty"`
	// Skip lets that many matching events of a node pass first.
	Skip int `json:"skip,omitempty"`
	// Within is how long the fault waits. If no event comes, it is left out.
	Within Duration `json:"within"`
	// After is the time from the event to the fault. With none, the program is held until the fault
	// is in force. With Hold, a file call is held through that time too, while other threads go on.
	After Duration `json:"after,omitempty"`
	Hold  bool     `json:"hold,omitempty"`
}

func (t Trigger) class() event.Class { return event.Class(t.Event) }

// follows reports whether the trigger waits for the fault before.
func (t Trigger) follows() bool { return t.Follows || t.class() == event.InForce }

func (t Trigger) validate(nodes []string) error {
	source, _ := t.class().Split()
	places := append([]string{string(Leader), string(Follower), string(Same)}, nodes...)
	switch {
	case t == Trigger{}:
		return nil
	case !slices.Contains(event.Sources, source):
		return fmt.Errorf(`an "event" is a source and a text, such as "log: became leader": %w`, unknown("source", source, event.Sources))
	case source == event.Fault && (t.class() != event.InForce || t.Skip != 0 || t.In != ""):
		return fmt.Errorf(`the only event of a fault is %q, which takes no "skip" and no "in"`, event.InForce)
	case t.Within <= 0 || t.Skip < 0 || t.After < 0:
		return errors.New(`"at" needs a "within" above zero, and its "skip" and "after" cannot be negative`)
	case t.Hold && !t.class().OnFile():
		return errors.New(`only a file call can have "hold"`)
	}
	return oneOf(`value of "in"`, t.In, places)
}

// holds reports whether the program waits at the event. A fault that needs the node's help must not hold it.
func (f Fault) holds() bool {
	return f.At.Hold || f.At.After == 0 && (f.Kind.Disrupts() || f.Kind.is(history.Failing, history.Slowed))
}

// words says when a fault came, after its own words. It calls the event's node "it" if that is the one victim.
func (t Trigger) words(node string, victims []string) string {
	if slices.Equal(victims, []string{node}) {
		node = "it"
	}
	switch clause := t.class().Clause(node); {
	case t.Hold && t.After > 0:
		return fmt.Sprintf(" just before %s, in a call that had been held for %s", clause, t.After)
	case t.After > 0:
		return fmt.Sprintf(" %s after %s", t.After, clause)
	case t.class().OnFile():
		return " just before " + clause
	default:
		return " as " + clause
	}
}

// watch is a trigger that is armed.
type watch struct {
	class event.Class
	nodes []string
	// skip counts down the events that the harness sees itself. The injector's lock guards it.
	skip  int
	fired chan string
}

// await arms a fault's trigger, and returns the node in which it went off, or "". That node may be held until release.
// The rules have the negative of the fault's id, since the fault may need its own.
func (in *Injector) await(ctx, load context.Context, id int, f Fault) (source string, release func() error, err error) {
	giveUp := in.now() + time.Duration(f.At.Within)
	if f.At.follows() {
		if source = in.awaitTurn(load, id, giveUp); source == "" || f.At.class() == event.InForce {
			return source, func() error { return nil }, nil
		}
	}
	leader := in.stage.Leader()
	w := &watch{class: f.At.class(), skip: f.At.Skip, fired: make(chan string, len(in.names))}
	in.mu.Lock()
	w.nodes = slices.DeleteFunc(slices.Clone(in.stage.Model.among(f, in.names)), func(node string) bool {
		return !map[string]bool{"": true, string(Leader): node == leader, string(Follower): node != leader, string(Same): node == in.victim, node: true}[f.At.In]
	})
	in.watches[-id] = w
	in.mu.Unlock()
	defer func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.watches, -id)
	}()
	if !w.class.InNode() {
		return in.stage.Scheduler.Wait(load, giveUp-in.now(), w.fired), func() error { return nil }, nil
	}
	lift := func(nodes []string) error {
		return in.each(nodes, func(n *heldNode) error {
			_, err := n.RemoveRule(ctx, -id)
			return err
		})
	}
	rule := control.EventRule{Class: w.class, Skip: f.At.Skip, Hold: f.holds()}
	if err := in.each(w.nodes, func(n *heldNode) error { return n.AddEventRule(ctx, -id, rule) }); err != nil {
		return "", nil, err
	}
	source = in.stage.Scheduler.Wait(load, giveUp-in.now(), w.fired)
	if !rule.Hold && source != "" {
		// Nothing is held, so the fault need not wait for the rules to go.
		return source, func() error { return lift(w.nodes) }, nil
	}
	return source, func() error { return lift(without(w.nodes, without(w.nodes, []string{source}))) }, lift(without(w.nodes, []string{source}))
}

// Saw takes an event that only the harness can see, such as a change of leader.
func (in *Injector) Saw(node string, class event.Class) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, w := range in.watches {
		if slices.Contains(w.nodes, node) && w.class.Takes(class) {
			if w.skip--; w.skip < 0 {
				offer(w.fired, node)
			}
		}
	}
}

// offer never waits. Only the first news of each node matters, and there is room for that.
func offer(news chan<- string, node string) {
	select {
	case news <- node:
	default:
	}
}

// injectAtEvent sees a fault with a trigger through, from its Start.
func (in *Injector) injectAtEvent(ctx, load context.Context, id int, f Fault) error {
	armed := in.now()
	source, release, err := in.await(ctx, load, id, f)
	if err != nil {
		return err
	}
	waited := in.now() - armed
	if source == "" || !in.sleep(load, time.Duration(f.At.After)) {
		now := in.now()
		in.stage.Recorder.Fault(history.Fault{
			ID: id, Kind: string(f.Kind), Trait: f.Kind.About().Trait, Event: f.At.Event, Start: now, Applied: now, Healing: now, End: now, Healed: true,
			Summary: fmt.Sprintf("%s, left out", f.Kind), Effect: fmt.Sprintf("It waited %s for the event %q, which did not come in time.", ms(waited), f.At.Event),
		})
		return release()
	}
	j := in.aim(id, f, source)
	defer in.retire(j)
	var released error
	j.landed = func() {
		j.landed, released = nil, release()
	}
	if err = j.run(ctx, load); j.landed != nil {
		j.landed()
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.met[id-1].At.Within = min(f.At.Within, ms(waited*3/2+in.stage.Model.Scale))
	return errors.Join(err, released)
}
