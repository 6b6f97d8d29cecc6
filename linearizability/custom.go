package linearizability

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/metrics"

	"github.com/anishathalye/porcupine"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/verdict"
)

// Custom is a caller's own porcupine model.
//
// Failed operations are left out. One with an unknown outcome never returns, so
// the model must accept it in every state, whether or not it has an effect there.
type Custom struct {
	// Model is used whole, Partition included. Operations are not split by key otherwise.
	Model porcupine.Model
	// Operation gives the model's input and output for an operation, or false to
	// leave it out. If it is nil, both are the history.Op.
	Operation func(history.Op) (input, output any, keep bool)
}

// Judge is porcupine's verdict on a few operations, within the default budgets.
// A violation comes with porcupine's page for them, as verdict.Evidence takes it.
func (c *Custom) Judge(ctx context.Context, ops []history.Op) (v verdict.Verdict, page string) {
	result := Check(ctx, &history.History{Ops: ops}, Options{Custom: c})
	if result.Evidence != nil {
		page = result.Evidence.Porcupine
	}
	return result.Verdict, page
}

func (c *Custom) objects(h *history.History) (iter.Seq2[object, error], error) {
	if c.Model.Init == nil || c.Model.Step == nil && c.Model.StepContext == nil {
		return nil, errors.New("the custom model needs Init, and Step or StepContext")
	}
	all := make([]porcupine.Operation, len(h.Ops))
	var kept []porcupine.Operation
	for i, from := range h.Ops {
		if from.Outcome == history.Fail {
			continue
		}
		to, keep := &all[i], true
		*to = porcupine.Operation{ClientId: from.Process, Call: int64(from.Call), Return: int64(from.Return), Metadata: int32(i)}
		if from.Outcome == history.Unknown {
			to.Return = int64(forever)
		}
		if c.Operation == nil {
			to.Input, to.Output = from, from
		} else {
			to.Input, to.Output, keep = c.Operation(from)
		}
		if keep {
			kept = append(kept, *to)
		}
	}
	groups := [][]porcupine.Operation{kept}
	if c.Model.Partition != nil {
		groups = c.Model.Partition(kept)
	}
	return func(yield func(object, error) bool) {
		for _, group := range groups {
			if !yield(c.object(h, all, group, len(groups) > 1)) {
				return
			}
		}
	}, nil
}

// custom is one partition under a Custom model.
type custom struct {
	part
	user porcupine.Model
	all  []porcupine.Operation
	// budget is the search under way, if any, and heap the size of the heap at its start.
	budget *budget
	ctx    context.Context
	heap   int64
}

func (c *Custom) object(h *history.History, all, group []porcupine.Operation, named bool) (object, error) {
	obj := &custom{part: part{h: h}, user: c.Model, all: all, ctx: context.Background()}
	for _, operation := range group {
		i, ok := operation.Metadata.(int32)
		if !ok {
			return nil, errors.New("the custom model's Partition must keep each operation's Metadata")
		}
		all[i] = operation
		obj.members = append(obj.members, i)
	}
	if len(group) == 0 && !named {
		obj.untested = "the model left out every operation"
	}
	if named && len(group) > 0 && h.Ops[obj.members[0]].Key != "" {
		obj.subject = "key " + brief(h.Ops[obj.members[0]].Key)
	}
	obj.model = porcupine.Model{Init: c.Model.Init, Step: obj.step, Equal: c.Model.Equal, Hash: c.Model.Hash, DescribeState: c.Model.DescribeState}
	if obj.model.DescribeState == nil {
		obj.model.DescribeState = func(state any) string { return fmt.Sprint(state) }
	}
	err := obj.load(func(_ *history.Op, to *op) (bool, error) {
		to.kind = other
		return true, nil
	})
	return obj, err
}

func (c *custom) step(state, input, _ any) (ok bool, next any) {
	operation := &c.all[input.(*op).src]
	if c.user.StepContext != nil {
		ok, next = c.user.StepContext(c.ctx, state, operation.Input, operation.Output)
	} else {
		ok, next = c.user.Step(state, operation.Input, operation.Output)
	}
	// A step may be slow and a state large, so the clock and the heap are watched closely.
	if b := c.budget; b != nil && !b.expired() && b.steps%64 == 0 && liveHeap()-c.heap > b.memory {
		b.reached = outOfMemory
	}
	return ok, next
}

func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func (c *custom) shortcut() answer { return answer{} }

func (c *custom) search(b *budget) answer {
	ctx, cancel := context.WithDeadline(b.ctx, b.deadline)
	defer cancel()
	c.budget, c.ctx, c.heap = b, ctx, liveHeap()
	a := c.byPorcupine(b)
	c.budget, c.ctx = nil, context.Background()
	if witnessOf := a.witness; witnessOf != nil && c.user.DescribeOperation != nil {
		a.witness = func(b *budget) *witness {
			w := witnessOf(b)
			for _, o := range w.ops {
				w.labels[o.src] = c.user.DescribeOperation(c.all[o.src].Input, c.all[o.src].Output)
			}
			return w
		}
	}
	return a
}
