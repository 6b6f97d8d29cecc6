package harnesstest_test

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/anishathalye/porcupine"

	"github.com/nemesis/nemesis/harness/harnesstest"
	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/workload"
)

// counters has one operation, which adds 1 to a key and returns the sum.
var counters = harnesstest.Model{
	Name: "counters",
	Next: func(random *rand.Rand, unique int64) workload.Request {
		// Keys move on, which keeps the history of each short.
		return workload.Request{F: "increment", Key: history.Int(unique/30 + random.Int64N(2))}
	},
	Porcupine: porcupine.Model{
		Partition: harnesstest.ByKey,
		Init:      func() any { return int64(0) },
		Step: func(state, _, output any) (bool, any) {
			sum, result := state.(int64)+1, output.(harnesstest.Result)
			return result.Unknown || result.Value == history.Int(sum), sum
		},
	},
}

// A model's Workload goes into a Server. Its Check also judges a history made by hand.
func ExampleModel() {
	for _, second := range []history.Value{"2", "1"} {
		h := &history.History{Ops: []history.Op{
			{Process: 0, F: "increment", Key: "0", Call: 1, Return: 2, Outcome: history.OK, Output: "1"},
			{Process: 1, F: "increment", Key: "0", Call: 3, Return: 4, Outcome: history.OK, Output: second},
		}}
		fmt.Println(counters.Workload().Check(context.Background(), h, workload.Params{})[0].Verdict)
	}
	// Output:
	// valid
	// violation
}
