package harness

import (
	"testing"

	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/verdict"
)

func TestAFailureIsPlacedOnTheSchedulesClock(t *testing.T) {
	h, _ := goodRun() // its fault came 2s into the load
	check := verdict.Check{Evidence: &verdict.Evidence{At: 3 * s}}
	failure, err := failureOf(t.TempDir(), check, h, []nemesis.Fault{{Kind: nemesis.Kill, Start: nemesis.Duration(s / 2)}})
	if err != nil || failure.At != 3*s/2 {
		t.Errorf("got %s, %v", failure.At, err)
	}
}
