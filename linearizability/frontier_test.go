package linearizability

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/synthetic"
	"github.com/nemesis/nemesis/verdict"
)

func randomRegister(t *testing.T, seed uint64, damage int) *register {
	r := rand.New(rand.NewPCG(seed, 3))
	h := synthetic.Generate(synthetic.Config{
		Model: "register", Ops: 10 + r.IntN(25), Clients: 2 + r.IntN(6), Values: []int{0, 3, 5, 12}[r.IntN(4)],
		Timeouts: []float64{0, 0.1, 0.25}[r.IntN(3)], Refusal: synthetic.Refusal(r.IntN(3)), Grain: time.Duration(r.IntN(2)) * 200 * time.Microsecond,
	}, r)
	for range damage {
		synthetic.Damage(h, r)
	}
	parts, _ := byKey(h)
	if len(parts) == 0 {
		parts = []part{{h: h}}
	}
	reg, err := newRegister(parts[0], history.Null)
	if err != nil {
		t.Fatal(err)
	}
	return reg
}

// The first pass settles most short histories, so each of the others is also tried by itself.
func TestEachPassClaimsOnlyWhatIsTrue(t *testing.T) {
	for seed := range uint64(Histories() / 4) {
		reg := randomRegister(t, seed, int(seed%3))
		legal := reg.judgeOps(reg.ops, unlimited()) == verdict.Valid
		for _, p := range append([]pass{{width: 1, totals: true}, {totals: true}}, passes...) {
			f := newFrontier(reg.ops, len(reg.values))
			s := newSweep(f, p, unlimited())
			switch passed := s.run(); {
			case passed && !s.repeated:
				f.passed = s
				if err := reg.replay(f.order()); err != nil || !legal {
					t.Fatalf("seed %d, pass %+v: legal = %v, but it passed with an order; %v", seed, p, legal, err)
				}
			case !passed && !s.lossy() && legal:
				t.Fatalf("seed %d, pass %+v: a false alarm", seed, p)
			case p == pass{} && passed != legal:
				t.Fatalf("seed %d: the exact pass says %v", seed, passed)
			}
		}
	}
}

// Porcupine's word on a witness counts only if no legal history has an illegal one.
func TestShrinkingKeepsALegalHistoryLegal(t *testing.T) {
	for seed := range uint64(Histories() / 10) {
		reg, r := randomRegister(t, seed, 0), rand.New(rand.NewPCG(seed, 4))
		s := shrinker{ops: reg.ops, settled: newFrontier(reg.ops, len(reg.values)).ops, unneeded: reg.unneeded, budget: unlimited()}
		s.judge = func(ops []op, b *budget) verdict.Verdict {
			if reg.judgeOps(ops, b) != verdict.Valid {
				t.Fatalf("seed %d: a step of shrinking made a legal history illegal: %+v", seed, ops)
			}
			return []verdict.Verdict{verdict.Valid, verdict.Violation}[r.IntN(2)]
		}
		if len(reg.ops) > 8 {
			s.shrink(reg.ops[r.IntN(len(reg.ops))].call)
		}
	}
}

func TestReplayRejectsAWrongOrder(t *testing.T) {
	h := &history.History{Ops: []history.Op{
		{F: history.Write, Input: "1", Outcome: history.OK, Call: 1, Return: 2},
		{F: history.Write, Input: "2", Outcome: history.OK, Call: 3, Return: 4},
		{F: history.Read, Output: "1", Outcome: history.OK, Call: 5, Return: 6},
	}}
	reg, err := newRegister(part{h: h, members: []int32{0, 1, 2}}, "")
	if err != nil {
		t.Fatal(err)
	}
	for why, order := range map[string][]int32{"model": {0, 1, 2}, "real time": {1, 0, 2}, "missing": {0, 2}, "twice": {0, 1, 0, 2}} {
		j := &judge{}
		if j.record(&attempt{object: reg, answer: valid(order)}) == nil {
			t.Errorf("an order that is wrong (%s) passed", why)
		}
	}
}

func TestAWitnessThatPorcupineAcceptsIsAnError(t *testing.T) {
	reg := randomRegister(t, 1, 0)
	j := &judge{ctx: t.Context(), h: reg.h}
	j.first = &attempt{object: reg, answer: violation(0, func() *witness { return reg.newWitness("made up") })}
	if c := j.result(); c.Verdict != verdict.Error {
		t.Errorf("got %v: %s", c.Verdict, c.Summary)
	}
}
