package workload_test

import (
	"context"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/protocol"
	"github.com/nemesis/nemesis/workload"
)

// roundNode answers when a two-round instance ends or, if it is mute, never.
type roundNode struct {
	clock func() time.Duration
	mute  *atomic.Bool
}

func (roundNode) Close() error { return nil }

func (n roundNode) Invoke(ctx context.Context, r workload.Request) (workload.Reply, error) {
	call, _ := history.Decode[protocol.RoundCall](r.Value)
	if n.mute.Load() {
		<-ctx.Done()
	}
	workload.Sleep(ctx, call.Start+2*call.Round-n.clock())
	return workload.Reply{}, ctx.Err()
}

func TestRoundsGoOnPastADeadNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		clock := func() time.Duration { return time.Since(start) }
		mute := map[string]*atomic.Bool{"n0": {}, "n1": {}, "n2": {}}
		env := &workload.Env{
			Params:      workload.Params{Nodes: []string{"n0", "n1", "n2"}, Faulty: 1, Bound: workload.Bound{Rounds: 2}},
			Concurrency: 6, Rate: 60, Timeout: 10 * time.Second, Recorder: history.NewRecorder(io.Discard), Clock: clock,
			Open: func(_ context.Context, node string) (workload.Client, error) { return roundNode{clock, mute[node]}, nil },
		}
		driver := workload.TRB.Workload().Start(env)
		within := func(d time.Duration) context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), d)
			t.Cleanup(cancel)
			return ctx
		}

		mute["n2"].Store(true)
		driver.Load(within(2 * time.Second))
		ok, unknown := env.Completed(history.OK), env.Completed(history.Unknown)
		if unknown != 40 || ok != 2*unknown || clock() > 2300*time.Millisecond {
			t.Errorf("2s at 20 instances a second gave %d answers and %d unknown calls, and took %v", ok, unknown, clock())
		}
		if driver.Final(within(time.Second)) {
			t.Error("the final calls succeeded without n2")
		}

		mute["n2"].Store(false)
		before := env.Completed(history.OK)
		if op := driver.Probe(t.Context(), env.Session("n2")); op.Node != "n2" || op.Outcome != history.OK || env.Completed(history.OK) != before+3 {
			t.Errorf("a probe gave %+v, and %d answers in all", op, env.Completed(history.OK)-before)
		}
		if !driver.Final(within(time.Second)) {
			t.Error("the final calls failed with every node alive")
		}
	})
}

func TestRoundCalls(t *testing.T) {
	p := workload.Params{Nodes: []string{"n0", "n1", "n2"}, Faulty: 1, Settings: map[string]string{"round": "1ms"}}
	calls := workload.TRB.Calls(p, 7, time.Second, rand.New(rand.NewPCG(1, 1)))
	const common = `{"start":1001000000,"round":1000000,"f":1,"leader":"n1"`
	for i, want := range []history.Value{common + `}`, common + `,"input":7}`, common + `}`} {
		if calls[i] != (workload.Request{F: "broadcast", Key: "7", Value: want}) {
			t.Errorf("n%d gets %+v, want %s", i, calls[i], want)
		}
	}
}
