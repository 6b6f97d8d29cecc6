package nemesis

import (
	"cmp"
	"context"
	"slices"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
)

// families has every built-in family. Their kinds are listed in this order.
var families = []family{processFaults{}, networkFaults{}, diskFaults{}, clockFaults{}, operatorFaults{}, messageFaults{}, triggerFaults{}, traitorFaults{}}

// family owns some kinds of fault. It is the only code that tells them apart:
// everything else goes by their Descriptions.
type family interface {
	kinds() []Description
	// draw makes the random choices for a fault that has its Kind and shuffled Nodes.
	draw(g *generator, f *Fault)
	// validate refuses what the Description's keys cannot.
	validate(f Fault) error
	// describe puts a fault into words, given its victims in words.
	describe(j *injection, who string) string
	// apply puts a fault in force, calls j.inForce, and repairs it. It sets
	// j.record.Confirmed if it saw the fault's effect. It waits and acts on nodes
	// only through j, so that it means the same in the simulator: see scheduler.
	apply(ctx, load context.Context, j *injection) error
	// vary lists ways of its own to make a fault bite harder, for shrinking.
	vary(f Fault, m Model) []func(*Fault)
}

// A family may have these abilities too.
type (
	// surer adjusts a fault that must take effect on any working system.
	surer interface{ sure(g *generator, f *Fault) }
	// limiter returns a sentence if a schedule goes beyond a limit that the model sets on its kinds.
	limiter interface {
		beyond(faults []Fault, nodes []string, m Model) string
	}
)

// Beyond has a sentence for each limit of the model that a schedule passes, with kinds that the model has.
func (m Model) Beyond(faults []Fault, nodes []string) (sentences []string) {
	for _, f := range families {
		if l, ok := f.(limiter); ok && l.beyond(faults, nodes, m) != "" {
			sentences = append(sentences, l.beyond(faults, nodes, m))
		}
	}
	return append(sentences, m.beyondRoles(faults)...)
}

// Implied returns the kinds that the model claims without naming them, since they only change timing.
func (m Model) Implied() (kinds []Kind) {
	for _, d := range descriptions {
		if d.timing && first(m.Faults, history.Cut, false) != "" && first(m.Faults, history.Paused, false) != "" && !slices.Contains(m.Faults, d.Kind) {
			kinds = append(kinds, d.Kind)
		}
	}
	return kinds
}

// Claims reports whether the target claims to survive a kind of fault.
func (m Model) Claims(k Kind) bool {
	return slices.Contains(m.Faults, k) || slices.Contains(m.Implied(), k)
}

// Description says what a kind of fault is like.
type Description struct {
	Kind    Kind   `json:"name"`
	Summary string `json:"summary"`
	// Messages says that only message nodes can have it.
	Messages bool `json:"messages,omitempty"`
	// Trait is what it does to its victims. Triggered says that it does so only
	// once one of them sends a message, and then for the fault's Delay.
	Trait     history.Trait `json:"-"`
	Triggered bool          `json:"-"`
	// TracesDisk and TracesClock say what it needs the agent to trace in the programs.
	TracesDisk  bool `json:"-"`
	TracesClock bool `json:"-"`
	// Delays says that it makes everything that its victims do of some sort take a little longer.
	Delays bool `json:"-"`
	// Share is its weight when a campaign picks one of the kinds with the same trait.
	Share int `json:"-"`

	// weight is how often it comes in a schedule, beside the other kinds there.
	weight int
	// fewest is the size of the smallest cluster that can have it. 0 is two nodes.
	fewest int
	// timing says that it only changes timing, so that a target which survives cuts and pauses survives it too.
	timing bool
	// asynchronous says that it is one of Asynchronous.
	asynchronous bool
	// keys are those of a schedule file that it takes beside the common ones, and needs those that it must have.
	keys, needs []string
	// action is what its rule does in the agent, if it has one.
	action control.Action
	family family
}

var descriptions = func() (all []Description) {
	for _, f := range families {
		for _, d := range f.kinds() {
			d.family = f
			all = append(all, d)
		}
	}
	return all
}()

// Kinds describes the built-in faults.
func Kinds() []Description { return slices.Clone(descriptions) }

// Asynchronous returns what an algorithm for an asynchronous network with crashes and restarts must survive.
func Asynchronous() (kinds []Kind) {
	for _, d := range descriptions {
		if d.asynchronous {
			kinds = append(kinds, d.Kind)
		}
	}
	return kinds
}

// About describes a kind. One that is not built in is a command of the target's own.
func (k Kind) About() Description {
	for _, d := range descriptions {
		if d.Kind == k {
			return d
		}
	}
	return commandKind(k)
}

// Builtin reports whether k is one of Kinds, and not a target's own fault.
func (k Kind) Builtin() bool { return k.About().family != commandFaults{} }

// Own is the name under which a target's own fault goes if a built-in one has its name.
func (k Kind) Own() Kind {
	if k.Builtin() {
		return "own-" + k
	}
	return k
}

// Fits reports whether a cluster of so many nodes can have the fault.
func (k Kind) Fits(nodes int) bool { return nodes >= cmp.Or(k.About().fewest, 2) }

// TakesOut reports whether the fault takes nodes out of the cluster, at once or when it is triggered.
func (k Kind) TakesOut() bool { return k.is(history.Down, history.Paused, history.Cut) }

// Disrupts reports whether the fault takes its victims out at once.
func (k Kind) Disrupts() bool { return k.TakesOut() && !k.triggered() }

func (k Kind) is(traits ...history.Trait) bool { return slices.Contains(traits, k.About().Trait) }
func (k Kind) triggered() bool                 { return k.About().Triggered }

// faulty reports whether the fault makes its victims count against a limit of f faulty nodes.
func (k Kind) faulty() bool { return k.is(history.Down, history.Lying) }

// first returns the first of the kinds that has a trait and is triggered or not, or "".
func first(kinds []Kind, trait history.Trait, triggered bool) Kind {
	for _, k := range kinds {
		if k.is(trait) && k.triggered() == triggered {
			return k
		}
	}
	return ""
}

// only returns the kinds for which keep is true.
func only(kinds []Kind, keep func(Kind) bool) []Kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k Kind) bool { return !keep(k) })
}

// plain is embedded by a family that has nothing to validate or to vary.
type plain struct{}

func (plain) validate(Fault) error             { return nil }
func (plain) vary(Fault, Model) []func(*Fault) { return nil }

func (k Kind) onlyTiming() bool { return k.About().Trait.OnlyTiming() }
