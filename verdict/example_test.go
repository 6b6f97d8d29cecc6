package verdict_test

import (
	"fmt"

	"github.com/nemesis/nemesis/verdict"
)

func ExampleCombine() {
	fmt.Println(verdict.Combine(verdict.Valid, verdict.Inconclusive))
	fmt.Println(verdict.Combine(verdict.Error, verdict.Violation).ExitCode())
	fmt.Println(verdict.Combine())
	// Output:
	// inconclusive
	// 1
	// inconclusive
}
