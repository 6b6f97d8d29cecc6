package nemesis_test

import (
	"fmt"
	"time"

	"github.com/nemesis/nemesis/nemesis"
)

func ExampleGenerate() {
	faults := nemesis.Generate(nemesis.Recipe{
		Seed:     7,
		Nodes:    []string{"n0", "n1", "n2"},
		Kinds:    []nemesis.Kind{nemesis.Kill, nemesis.Partition},
		Model:    nemesis.Model{Scale: 200 * time.Millisecond},
		Interval: time.Second,
		Length:   10 * time.Second,
	})
	first := faults[0]
	fmt.Println(first.Start, first.Kind, first.Shape, first.Aim)
	// Output: 200ms partition isolate leader
}
