package linearizability

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/nemesis/nemesis/verdict"
)

// guarded is one search by porcupine, held to a budget.
//
// Porcupine takes no context and has no memory limit, so the model's Step
// enforces both: once the budget is spent it refuses everything, the search
// unwinds, and its "illegal" is thrown away.
type guarded struct {
	inner  porcupine.Model
	budget *budget
	// held is what porcupine keeps, which grows by entry for each state that it has not met before.
	held, entry int64
	// reached is the operation with the latest call that the search has tried.
	reached  *op
	accepted map[*op]bool
	err      error
}

func (g *guarded) model() porcupine.Model {
	m := g.inner
	m.Init = func() any {
		defer g.catch()
		return g.inner.Init()
	}
	m.Step = func(state, input, _ any) (ok bool, next any) {
		if g.err != nil || g.budget.spent(g.held) {
			return false, nil
		}
		defer g.catch()
		o := input.(*op)
		if g.reached == nil || o.call > g.reached.call {
			g.reached = o
			clear(g.accepted)
		}
		if ok, next = g.inner.Step(state, o, nil); ok {
			g.held += g.entry
			if g.accepted != nil {
				g.accepted[o] = true
			}
		}
		return ok, next
	}
	// Porcupine compares states only to look them up, so a match means that it keeps nothing new.
	m.Equal = func(a, b any) (equal bool) {
		defer g.catch()
		if g.inner.Equal != nil {
			equal = g.inner.Equal(a, b)
		} else {
			equal = a == b
		}
		if equal {
			g.held -= g.entry
		}
		return equal
	}
	if g.inner.Hash != nil {
		m.Hash = func(state any) uint64 {
			defer g.catch()
			return g.inner.Hash(state)
		}
	}
	return m
}

// catch stops a panic in a user's model, which on porcupine's goroutine would end the program.
func (g *guarded) catch() {
	if r := recover(); r != nil && g.err == nil {
		g.err = fmt.Errorf("the model panicked: %v", r)
	}
}

// guard prepares a search. The sizes are porcupine's, with room for the allocator's rounding and the growth of its map.
func guard(model porcupine.Model, ops []op, b *budget) (*guarded, []porcupine.Operation) {
	n := int64(len(ops))
	g := &guarded{inner: model, budget: b, held: 600 * n, entry: n/7 + 200}
	if b.spent(g.held) {
		return g, nil
	}
	last := never
	for _, o := range ops {
		if last = max(last, o.call); o.ret != forever {
			last = max(last, o.ret)
		}
	}
	operations := make([]porcupine.Operation, n)
	for i := range ops {
		o := &ops[i]
		operations[i] = porcupine.Operation{Input: o, Call: int64(o.call), Return: int64(min(o.ret, last+1))}
	}
	return g, operations
}

func (g *guarded) verdict(result porcupine.CheckResult) verdict.Verdict {
	switch {
	case g.err != nil:
		return verdict.Error
	case g.budget.reached != 0:
		return verdict.Inconclusive
	case result == porcupine.Ok:
		return verdict.Valid
	}
	return verdict.Violation
}

// judgeOps is porcupine's verdict on some of the part's operations.
func (p *part) judgeOps(ops []op, b *budget) verdict.Verdict {
	g, operations := guard(p.model, ops, b)
	return g.verdict(porcupine.CheckOperationsTimeout(g.model(), operations, 0))
}

// byPorcupine is porcupine's answer on the whole part.
func (p *part) byPorcupine(b *budget) answer {
	g, operations := guard(p.model, p.ops, b)
	g.accepted = map[*op]bool{}
	a := answer{porcupine: true}
	a.verdict = g.verdict(porcupine.CheckOperationsTimeout(g.model(), operations, 0))
	if a.err = g.err; a.verdict == verdict.Violation {
		culprit := g.stuckAt(p.ops)
		a.at = culprit.ret
		a.witness = func(*budget) *witness {
			w := p.unexplained(p.ops, culprit)
			w.confirmed = true
			return w
		}
	}
	return a
}

// stuckAt names the operation that the search could not get past. It returns
// after the latest call that was tried, and is one that was not accepted since, if there is any.
func (g *guarded) stuckAt(ops []op) op {
	best := g.reached
	for i := range ops {
		o := &ops[i]
		if o.call > g.reached.call || o.ret < g.reached.call {
			continue
		}
		if g.accepted[best] && !g.accepted[o] || g.accepted[best] == g.accepted[o] && o.ret < best.ret {
			best = o
		}
	}
	return *best
}

// Witnesses up to these sizes are confirmed whatever the budget, and drawn.
const (
	alwaysConfirmed = 10
	maxDrawn        = 100
)

// confirm has porcupine judge the witness, and returns its page if it finds it illegal.
func (w *witness) confirm(b *budget) (verdict.Verdict, string) {
	if len(w.ops) > maxDrawn && w.confirmed {
		return verdict.Violation, ""
	} else if len(w.ops) > maxDrawn {
		return w.judgeOps(w.ops, b), ""
	}
	if len(w.ops) <= alwaysConfirmed {
		b = unlimited()
	}
	g, operations := guard(w.model, w.ops, b)
	var processes []int
	for i := range operations {
		from := w.source(w.ops[i])
		if !slices.Contains(processes, from.Process) {
			processes = append(processes, from.Process)
		}
		operations[i].ClientId = slices.Index(processes, from.Process)
		operations[i].Metadata = w.who(from) + w.at(from, from.Call)
	}
	result, info := porcupine.CheckOperationsVerbose(g.model(), operations, 0)
	if v := g.verdict(result); v != verdict.Violation {
		return v, ""
	}
	return verdict.Violation, w.page(g, info)
}

// page draws porcupine's picture. The page sets the description of an operation
// as text, but those of states and metadata as HTML, so these two are escaped.
func (w *witness) page(g *guarded, info porcupine.LinearizationInfo) string {
	defer g.catch()
	m := w.model
	m.DescribeOperation = func(input, _ any) string {
		o := input.(*op)
		return fmt.Sprintf("client %d: %s", w.source(*o).Process, cmp.Or(w.labels[o.src], label(w.source(*o))))
	}
	m.DescribeState = func(state any) string { return html.EscapeString(w.model.DescribeState(state)) }
	m.DescribeOperationMetadata = func(text any) string { return html.EscapeString(text.(string)) }
	var page strings.Builder
	if err := porcupine.Visualize(m, info, &page); err != nil {
		return ""
	}
	return page.String()
}
