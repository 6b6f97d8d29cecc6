package linearizability_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/synthetic"
	"github.com/nemesis/nemesis/linearizability"
	"github.com/nemesis/nemesis/verdict"
)

// hard is illegal on key 1, behind more timeouts than plain porcupine can get past.
func hard() string {
	var text strings.Builder
	for i := range 60 {
		fmt.Fprintf(&text, "1=?write %d; ", 100+i)
	}
	return text.String() + "1=write 1; 1=write 2; 1=read 1"
}

func TestRunningOutIsInconclusiveAndNamesTheKey(t *testing.T) {
	for want, o := range map[string]linearizability.Options{
		"The time budget of 50ms ran out with no verdict on key 1":    {Porcupine: true, Time: 50 * time.Millisecond},
		"The memory budget of 1 MiB ran out with no verdict on key 1": {Porcupine: true, Memory: 1 << 20},
	} {
		if c := check(t, "2=write 1; 2=read 1; "+hard(), o); c.Verdict != verdict.Inconclusive || !strings.HasPrefix(c.Summary, want) {
			t.Errorf("got %v: %s", c.Verdict, c.Summary)
		}
	}
}

func TestTheFrontierSearchKeepsToItsBudgets(t *testing.T) {
	h := synthetic.Generate(synthetic.Config{Model: "register", Ops: 5000, Clients: 16, Values: 5, Timeouts: 0.05}, rand.New(rand.NewPCG(1, 1)))
	for want, o := range map[string]linearizability.Options{"time budget": {Time: time.Microsecond}, "memory budget": {Memory: 1000}} {
		if c := linearizability.Check(t.Context(), h, o); c.Verdict != verdict.Inconclusive || !strings.Contains(c.Summary, want) {
			t.Errorf("got %v: %s", c.Verdict, c.Summary)
		}
	}
}

func TestAHardKeyDoesNotHideAViolationOnAnother(t *testing.T) {
	c := check(t, hard()+"; 2=write 1; 2=read null", linearizability.Options{Porcupine: true})
	if c.Verdict != verdict.Violation || c.Evidence.Subject != "key 2" {
		t.Errorf("got %v: %s", c.Verdict, c.Summary)
	}
}

func TestTheEndOfTheContextIsInconclusive(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	custom := tickets()
	step := custom.Model.Step
	custom.Model.Step = nil
	// Refusing a step is how a porcupine model gives up, and it must not count as a violation.
	custom.Model.StepContext = func(inner context.Context, state, input, output any) (bool, any) {
		cancel()
		ok, next := step(state, input, output)
		return ok && inner.Err() == nil, next
	}
	c := linearizability.Check(ctx, build("take 0; take 1"), linearizability.Options{Custom: custom})
	if c.Verdict != verdict.Inconclusive || !strings.Contains(c.Summary, "stopped") {
		t.Errorf("got %v: %s", c.Verdict, c.Summary)
	}
}

func TestLargeHistoriesGetSmallWitnesses(t *testing.T) {
	for _, refusal := range []synthetic.Refusal{synthetic.Saw, synthetic.Silent} {
		h := synthetic.Generate(synthetic.Config{Model: "register", Ops: 50_000, Clients: 50, Timeouts: 0.1, Refusal: refusal}, rand.New(rand.NewPCG(1, 1)))
		if c := linearizability.Check(t.Context(), h, linearizability.Options{}); c.Verdict != verdict.Valid {
			t.Errorf("got %v: %s", c.Verdict, c.Summary)
		}
		synthetic.StaleRead(h)
		if c := linearizability.Check(t.Context(), h, linearizability.Options{}); c.Anomaly != "stale read" || len(c.Evidence.Marks) > 8 {
			t.Errorf("got %v: %s", c.Verdict, c.Summary)
		}
	}
}

func TestCustomModels(t *testing.T) {
	byKey := tickets()
	byKey.Model.Partition = func(all []porcupine.Operation) [][]porcupine.Operation {
		groups := make([][]porcupine.Operation, 2)
		for _, o := range all {
			key, _ := history.Decode[int](o.Input.(history.Op).Key)
			groups[key] = append(groups[key], o)
		}
		return groups
	}
	picky := tickets()
	picky.Operation = func(op history.Op) (any, any, bool) { return op, nil, op.F == "take" }
	broken := tickets()
	broken.Operation = func(history.Op) (any, any, bool) { return 1, 2, true }
	for _, c := range []struct {
		custom *linearizability.Custom
		text   string
		want   verdict.Verdict
	}{
		{tickets(), "take 0; ?take; !take; take 2", verdict.Valid},
		{tickets(), "take 0; !take; take 2", verdict.Violation},
		{tickets(), "0=take 0; 1=take 0", verdict.Violation},
		{byKey, "0=take 0; 1=take 0", verdict.Valid},
		{byKey, "0=take 0; 1=take 1", verdict.Violation},
		{picky, "take 0; write 1; take 1", verdict.Valid},
		{picky, "write 1", verdict.Inconclusive},
		{broken, "take 0", verdict.Error},
		{&linearizability.Custom{}, "take 0", verdict.Error},
	} {
		if got, page := c.custom.Judge(t.Context(), build(c.text).Ops); got != c.want || (page != "") != (got == verdict.Violation) {
			t.Errorf("%s: got %v, and a page of %d bytes", c.text, got, len(page))
		}
	}
}
