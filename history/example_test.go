package history_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/nemesis/nemesis/history"
)

func ExampleParse() {
	const file = `
{:type :invoke, :process 0, :f :write, :value [:x 1]}
{:type :invoke, :process 1, :f :read, :value [:x nil]}
{:type :ok, :process 1, :f :read, :value [:x 1]}
{:type :info, :process 0, :f :write, :value [:x 1], :error :timeout}`

	h, err := history.Parse(strings.NewReader(file), "history.edn")
	if err != nil {
		log.Fatal(err)
	}
	for _, op := range h.Ops {
		fmt.Printf("line %d: %s of key %s, %s%s, %v\n", op.Line, op.F, op.Key, op.Input, op.Output, op.Outcome)
	}
	// Output:
	// line 2: write of key "x", 1, unknown
	// line 3: read of key "x", 1, ok
}
