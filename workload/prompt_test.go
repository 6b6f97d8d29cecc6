package workload

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nemesis/nemesis/history"
)

// hungClient never answers through n0, and counts the reads that it is sent there.
type hungClient struct {
	node  string
	reads *atomic.Int32
}

func (c hungClient) Invoke(ctx context.Context, r Request) (Reply, error) {
	if c.node != "n0" {
		return Reply{Value: history.Null}, nil
	} else if r.F == history.Read {
		c.reads.Add(1)
	}
	<-ctx.Done()
	return Reply{}, ctx.Err()
}

func (hungClient) Close() error { return nil }

func TestAPausedNodeGoesOnGettingReadsWhileItsClientWaits(t *testing.T) {
	var reads atomic.Int32
	env := &Env{
		Params: Params{Nodes: []string{"n0", "n1"}, Scale: 40 * time.Millisecond}, Concurrency: 2, Rate: 1000, Timeout: time.Hour, Recorder: history.NewRecorder(io.Discard),
		Open: func(_ context.Context, node string) (Client, error) { return hungClient{node, &reads}, nil },
		Trouble: func(node string) Trouble {
			return Trouble{Fault: map[string]int{"n0": 1}[node], ReadsOnly: node == "n0"}
		},
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go func() {
		for reads.Load() < sparesPerNode/2 && Sleep(ctx, time.Millisecond) {
		}
		cancel()
	}()
	if Register.Start(env).Load(ctx); reads.Load() < sparesPerNode/2 {
		t.Errorf("it got %d reads", reads.Load())
	}
}

// sessionClient hangs at a write once its node is cut off, and still answers reads.
type sessionClient struct {
	cut   func() bool
	reads *atomic.Int32
}

func (c sessionClient) Invoke(ctx context.Context, r Request) (Reply, error) {
	if c.cut() && r.F != history.Read {
		<-ctx.Done()
		return Reply{}, ctx.Err()
	} else if c.cut() {
		c.reads.Add(1)
	}
	return Reply{Value: history.Null}, nil
}

func (sessionClient) Close() error { return nil }

func TestANodeThatTakesNoNewSessionIsStillReadWhileItIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		began := time.Now()
		cut := func(node string) bool { return node == "n0" && time.Since(began) > 3*time.Second }
		env := &Env{
			Params: Params{Nodes: []string{"n0", "n1"}, Scale: time.Second}, Concurrency: 2, Rate: 100, Timeout: time.Hour, Recorder: history.NewRecorder(io.Discard),
			Open: func(_ context.Context, node string) (Client, error) {
				if cut(node) {
					return nil, io.EOF
				}
				return sessionClient{func() bool { return cut(node) }, &reads}, nil
			},
			Trouble: func(node string) Trouble { return Trouble{Fault: map[bool]int{true: 1}[cut(node)]} },
		}
		ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
		defer cancel()
		if Register.Start(env).Load(ctx); reads.Load() < 15 {
			t.Errorf("it got %d reads", reads.Load())
		}
	})
}

// A lease that outlasts an election by a few milliseconds shows only to a read that follows the new leader's first write at once.
func TestTheFirstWriteAfterAFailoverIsReadAtOnceOnTheOldLeader(t *testing.T) {
	const cut, elected, leaseEnds = time.Second, 1120 * time.Millisecond, 1145 * time.Millisecond
	for seed := range uint64(20) {
		f := &fakeStore{}
		var frozen map[history.Value]history.Value
		f.trouble = func(node string) Trouble {
			out := f.now() >= cut && f.now() < 2*cut
			return Trouble{Fault: map[bool]int{true: 1}[out && node == "n0"], Outages: min(1, int(f.now()/cut))}
		}
		f.intercept = func(node string, r Request) (Reply, error, bool) {
			if f.now() >= cut && frozen == nil {
				frozen = maps.Clone(f.data)
			}
			switch now := f.now(); {
			case now < cut || now >= 2*cut || node != "n0" && now >= elected:
				return Reply{}, nil, false
			case node == "n0" && r.F == history.Read && now < leaseEnds:
				return Reply{Value: cmp.Or(frozen[r.Key], history.Null)}, nil, true
			}
			return Reply{}, NotApplied(io.EOF), true
		}
		if run := f.run(t, Register, func(e *Env) { e.Seed = seed }); !run.anomalies()["stale read"] {
			t.Errorf("seed %d: %+v", seed, run.checks[0].Summary)
		}
	}
}

func TestALongOutageLeavesFewKeysToRead(t *testing.T) {
	f := &fakeStore{}
	f.intercept = func(string, Request) (Reply, error, bool) {
		return Reply{}, NotApplied(io.EOF), f.now() > time.Second/2 && f.now() < fakeLoad
	}
	keys := map[history.Value]bool{}
	for _, op := range f.run(t, Register, nil).Ops {
		keys[op.Key] = true
	}
	if len(keys) > 40 {
		t.Errorf("the run used %d keys", len(keys))
	}
}

func TestAnUnaskedNodeGetsOnlyReadsOfWhatWasWrittenWithoutIt(t *testing.T) {
	const cut, elected = time.Second, 1200 * time.Millisecond
	f := &fakeStore{}
	f.trouble = func(node string) Trouble {
		out := node == "n0" && f.now() >= cut && f.now() < 2*cut
		return Trouble{Fault: map[bool]int{true: 1}[out], ReadsOnly: out, Unasked: out, Outages: min(1, int(f.now()/cut))}
	}
	f.intercept = func(string, Request) (Reply, error, bool) {
		return Reply{}, NotApplied(io.EOF), f.now() > cut+10*time.Millisecond && f.now() < elected
	}
	var during, after int
	for _, op := range f.run(t, Register, nil).Ops {
		switch {
		case op.Node != "n0" || op.Call <= cut || op.Call >= fakeLoad:
		case op.Call >= 2*cut && op.Writes():
			after++
		case op.Call < elected || op.Writes():
			t.Fatalf("it got %+v", op)
		case op.Call < 2*cut:
			during++
		}
	}
	if during == 0 || after == 0 {
		t.Errorf("it got %d reads during the fault, and %d writes after it", during, after)
	}
}

func TestALeaderThatIsCutOffOftenGetsALongTailOfWrites(t *testing.T) {
	const cut = time.Second
	long := 0
	for seed := range uint64(20) {
		f := &fakeStore{}
		out := func(node string) bool { return node == "n0" && f.now() >= cut && f.now() < 2*cut }
		f.trouble = func(node string) Trouble { return Trouble{Fault: map[bool]int{true: 1}[out(node)], Leads: out(node)} }
		writes := map[time.Duration]int{}
		for _, op := range f.run(t, Register, func(e *Env) { e.Seed = seed }).Ops {
			if op.Node == "n0" && op.Writes() && op.Call >= cut && op.Call < cut+cut/10 {
				writes[op.Call.Truncate(time.Millisecond)]++
			}
		}
		if slices.Max(append(slices.Collect(maps.Values(writes)), 0)) >= longestTail {
			long++
		}
	}
	if long < 5 || long > 15 {
		t.Errorf("it got one in %d of 20 runs", long)
	}
}

func TestSpareClientsSeeToItThatARunHasACompareAndSet(t *testing.T) {
	f := &fakeStore{}
	// The first keys are the ordinary clients', and no read or compare-and-set of those succeeds.
	f.intercept = func(_ string, r Request) (Reply, error, bool) {
		hot := len(r.Key) == 1 && r.Key < "4" && f.now() > time.Second/10 && f.now() < fakeLoad
		return Reply{}, NotApplied(io.EOF), hot || r.F == history.CAS && f.now() <= time.Second/10
	}
	if !slices.ContainsFunc(f.run(t, Register, nil).Ops, func(op history.Op) bool { return op.F == history.CAS && op.Outcome == history.OK && !op.Mismatch }) {
		t.Error("none succeeded")
	}
}
