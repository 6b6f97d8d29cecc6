package linearizability_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/linearizability"
)

func ExampleCheck() {
	const file = `0 :invoke :write 1
0 :ok :write 1
0 :invoke :write 2
0 :ok :write 2
1 :invoke :read nil
1 :ok :read 1
`
	h, err := history.Parse(strings.NewReader(file), "history.txt")
	if err != nil {
		log.Fatal(err)
	}
	c := linearizability.Check(context.Background(), h, linearizability.Options{})
	fmt.Println(c.Verdict, "-", c.Anomaly)
	fmt.Println(c.Summary)
	// Output:
	// violation - stale read
	// Client 1 read 1 (line 5), but client 0 had already written 2 (line 3), and 2 is newer than 1.
}

// tickets hands out the numbers 0, 1, 2 and so on.
func tickets() *linearizability.Custom {
	return &linearizability.Custom{Model: porcupine.Model{
		Init: func() any { return int64(0) },
		Step: func(state, input, _ any) (bool, any) {
			next, op := state.(int64), input.(history.Op)
			return op.Outcome == history.Unknown || op.Output == history.Int(next), next + 1
		},
	}}
}

func ExampleCustom() {
	const file = `0 :invoke :take nil
0 :ok :take 0
1 :invoke :take nil
1 :ok :take 0
`
	h, err := history.Parse(strings.NewReader(file), "history.txt")
	if err != nil {
		log.Fatal(err)
	}
	c := linearizability.Check(context.Background(), h, linearizability.Options{Custom: tickets()})
	fmt.Println(c.Summary)
	// Output:
	// Client 1 completed take → 0 (line 3), which no order of the operations around it allows.
}
