package workload_test

import (
	"errors"
	"fmt"

	"github.com/nemesis/nemesis/workload"
)

// A Client marks only the errors that prove that a call changed nothing.
func ExampleNotApplied() {
	fmt.Println(workload.IsNotApplied(workload.NotApplied(errors.New("not the leader"))))
	fmt.Println(workload.IsNotApplied(errors.New("leadership lost")))
	// Output:
	// true
	// false
}
