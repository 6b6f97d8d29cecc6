package workload

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/verdict"
)

var stores = []Workload{Register, Append, Set}

func TestOddButCorrectStoresPass(t *testing.T) {
	for name, intercept := range map[string]func(f *fakeStore, node string, r Request) bool{
		"every node serves":      func(*fakeStore, string, Request) bool { return false },
		"only the leader serves": func(_ *fakeStore, node string, _ Request) bool { return node != "n1" },
		"the leader moves during the final reads": func(f *fakeStore, node string, _ Request) bool {
			moved := f.now() > fakeLoad+5*time.Millisecond
			return !moved && node != "n1" || moved && (node != "n2" || f.now() < fakeLoad+time.Second)
		},
	} {
		for _, w := range stores {
			f := &fakeStore{}
			f.intercept = func(node string, r Request) (Reply, error, bool) { return Reply{}, errRefused, intercept(f, node, r) }
			if run := f.run(t, w, nil); !run.finished || verdict.Of(run.checks) != verdict.Valid {
				t.Errorf("%s, %s: finished %t with %+v", name, w.Name, run.finished, run.checks)
			}
		}
	}
}

func TestAReplicaThatLosesOneKeyAfterTheLoadHasDiverged(t *testing.T) {
	for _, w := range stores {
		for _, loser := range []string{"n0", "n1", "n2"} {
			f := &fakeStore{}
			f.intercept = func(node string, r Request) (Reply, error, bool) {
				return Reply{Value: history.Null}, nil, node == loser && r.F == history.Read && r.Key == "0" && f.now() > fakeLoad
			}
			if run := f.run(t, w, nil); !run.anomalies()["replicas diverged"] {
				t.Errorf("%s, %s: got %+v", w.Name, loser, run.checks)
			}
		}
	}
}

func TestAReplicaThatRefusesForAMomentIsStillRead(t *testing.T) {
	f := &fakeStore{}
	f.intercept = func(node string, _ Request) (Reply, error, bool) {
		if f.now() < fakeLoad+200*time.Millisecond {
			return Reply{}, errRefused, node == "n2" && f.now() > fakeLoad
		}
		return Reply{Value: history.Null}, nil, node == "n2"
	}
	if run := f.run(t, Register, nil); !run.anomalies()["replicas diverged"] {
		t.Errorf("got %+v", run.checks)
	}
}

func TestAWriteThatLandsBetweenTheFinalReadsIsNoDivergence(t *testing.T) {
	f := &fakeStore{}
	var late *Request
	f.intercept = func(node string, r Request) (Reply, error, bool) {
		if late == nil && r.F == history.Add {
			late = &r
			return Reply{}, errBroken, true
		}
		if f.now() > fakeLoad && late.Value != "" && node == "n2" {
			f.data[r.Key], late.Value = "["+late.Value+","+f.data[r.Key][1:], ""
		}
		return Reply{}, nil, false
	}
	if run := f.run(t, Set, nil); verdict.Of(run.checks) != verdict.Valid {
		t.Errorf("got %+v", run.checks)
	}
}

func TestAKeyThatOneNodeCannotReadFailsTheFinalReads(t *testing.T) {
	for _, failure := range []error{errBroken, Unreadable(errors.New("garbage"))} {
		f := &fakeStore{}
		f.intercept = func(node string, r Request) (Reply, error, bool) {
			return Reply{}, failure, node == "n1" && r.Key == "0" && f.now() > fakeLoad
		}
		if f.run(t, Register, nil).finished {
			t.Errorf("%v: the final reads passed", failure)
		}
	}
}

func TestAReplicaThatStopsServingReadsFailsTheFinalReads(t *testing.T) {
	f := &fakeStore{}
	f.intercept = func(node string, r Request) (Reply, error, bool) {
		return Reply{}, errRefused, node == "n2" && r.F == history.Read && f.now() > fakeLoad
	}
	if f.run(t, Register, nil).finished {
		t.Error("the final reads passed without n2")
	}
}

func TestANodeIsReadJustAfterItsRepair(t *testing.T) {
	const repair = 2 * time.Second
	for _, w := range stores {
		f := &fakeStore{}
		f.trouble = func(node string) Trouble {
			if node == "n2" && f.now() > repair {
				return Trouble{Repairs: 1}
			}
			return Trouble{}
		}
		// It serves an empty store for a moment, and the only client is elsewhere.
		f.intercept = func(node string, r Request) (Reply, error, bool) {
			return Reply{Value: history.Null}, nil, node == "n2" && f.now() > repair && f.now() < repair+100*time.Millisecond
		}
		if run := f.run(t, w, func(e *Env) { e.Concurrency = 1 }); verdict.Of(run.checks) != verdict.Violation {
			t.Errorf("%s: got %+v", w.Name, run.checks)
		}
	}
}

func TestASetIsReadDuringTheLoad(t *testing.T) {
	f := &fakeStore{}
	f.intercept = func(_ string, r Request) (Reply, error, bool) {
		return Reply{Value: history.Null}, nil, r.F == history.Read && f.now() > time.Second && f.now() < 2*time.Second
	}
	if run := f.run(t, Set, nil); verdict.Of(run.checks) != verdict.Violation {
		t.Errorf("got %+v", run.checks)
	}
}

func TestSomeKeysAreWrittenOnlyOnce(t *testing.T) {
	run, writes := (&fakeStore{}).run(t, Register, nil), map[history.Value]int{}
	for _, op := range run.Ops {
		if op.F != history.Read && op.Call < fakeLoad/2 {
			writes[op.Key]++
		} else if op.F != history.Read && writes[op.Key] > 0 {
			writes[op.Key]++
		}
	}
	canaries := 0
	for _, n := range writes {
		if n == 1 {
			canaries++
		}
	}
	if canaries < 3 {
		t.Errorf("only %d of %d keys were written once", canaries, len(writes))
	}
}

func TestAKeyIsReadBeforeItIsWrittenAgainAfterARecovery(t *testing.T) {
	const every = 100 * time.Millisecond
	f := &fakeStore{}
	f.trouble = func(string) Trouble { return Trouble{Recoveries: int(f.now() / every)} }
	written, read, rewrites := map[history.Value]time.Duration{}, map[history.Value]time.Duration{}, 0
	for _, op := range f.run(t, Register, nil).Ops {
		before, holds := written[op.Key]
		switch {
		case op.F == history.Read:
			read[op.Key] = op.Call
		case !holds:
			written[op.Key] = op.Return
		case before/every < op.Call/every && read[op.Key]/every < op.Call/every:
			t.Fatalf("key %s got a %s at %s", op.Key, op.F, op.Call)
		default:
			rewrites++
		}
	}
	if rewrites < 100 {
		t.Errorf("only %d writes went to a key that held a value", rewrites)
	}
}

func TestALateReadOfNothingLeavesAKeyWritten(t *testing.T) {
	k := newKeys(1, 100)
	key := k.active[0].key
	k.used(key, "7")
	if k.used(key, history.Null); k.active[0].last != "7" {
		t.Errorf("the key is taken to hold %s", k.active[0].last)
	}
}

func TestAnOutageRetiresKeysSoThatTheirLossStaysInSight(t *testing.T) {
	keys := func(outages func(now time.Duration) int) int {
		f := &fakeStore{}
		f.trouble = func(string) Trouble { return Trouble{Outages: outages(f.now())} }
		writes := map[history.Value]int{}
		for _, op := range f.run(t, Register, nil).Ops {
			if op.Writes() {
				writes[op.Key]++
			}
		}
		return len(slices.DeleteFunc(slices.Collect(maps.Values(writes)), func(n int) bool { return n < 2 }))
	}
	if calm, stormy := keys(func(time.Duration) int { return 0 }), keys(func(now time.Duration) int { return int(now / (100 * time.Millisecond)) }); stormy < calm+10 {
		t.Errorf("%d keys were hot under 40 outages, and %d under none", stormy, calm)
	}
}

func TestAbandonedCallsDoNotBuryASlowStore(t *testing.T) {
	f := &fakeStore{serial: 20 * time.Millisecond}
	run := f.run(t, Register, func(e *Env) { e.Concurrency, e.Rate = 50, 0 })
	if !run.finished {
		t.Error("the store was still busy at the end of the final reads' time")
	}
	if !slices.ContainsFunc(run.Ops, func(op history.Op) bool {
		return op.Outcome == history.OK && op.Call > time.Second && op.Call < fakeLoad
	}) {
		t.Error("no call succeeded once the queue had built up")
	}
}

func TestPacedCallsKeepTheirRateAndSometimesComeTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 5000
		env, together, began := &Env{Rate: 100}, 0, time.Now()
		for range calls {
			if before := time.Now(); env.Pace(t.Context()) && time.Since(before) == 0 {
				together++
			}
		}
		if rate := calls / time.Since(began).Seconds(); rate < 95 || rate > 105 || together < calls/10 {
			t.Errorf("%.0f calls a second, of which %d came with another", rate, together)
		}
	})
}
