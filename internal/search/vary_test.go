package search

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nemesis/nemesis/nemesis"
)

func TestTheRoundsBeforeAFailureAreAsPlannedAndTheLatestComesFirst(t *testing.T) {
	const s = nemesis.Duration(time.Second)
	planned := []nemesis.Fault{
		{Kind: nemesis.Kill, Duration: s},
		{Kind: nemesis.Pause, Start: s, Duration: 9 * s, OnceSettled: true},
		{Kind: nemesis.Partition, Start: 2 * s, Duration: s},
		{Kind: nemesis.Reset, Start: 3 * s, Duration: s, OnceSettled: true},
	}
	pinned := slices.Clone(planned)
	for i := 1; i < len(pinned); i++ {
		pinned[i].Start, pinned[i].Duration, pinned[i].OnceSettled = 2*planned[i].Start, s, false
	}
	got := roundsBefore(5*time.Second, planned, pinned)
	if len(got) != 2 || len(got[0]) != 2 || got[0][0].Duration != 9*s || got[0][0].OnceSettled || got[1][0].Kind != nemesis.Kill {
		t.Errorf("got %+v", got)
	}
}

func TestAFaultWithNoneLeftToFollowGoesByItself(t *testing.T) {
	const s = nemesis.Duration(time.Second)
	delay := nemesis.Fault{Kind: nemesis.PacketDelay, Duration: s}
	for at, want := range map[nemesis.Trigger]nemesis.Trigger{
		{Event: "fault: in force", Within: s}:         {},
		{Event: "log: won", Follows: true, Within: s}: {Event: "log: won", Within: s},
	} {
		f := nemesis.Fault{Kind: nemesis.Kill, Duration: s, At: at}
		if got := compact([]nemesis.Fault{delay, f, f}, quickModel); got[1].At != want || got[2].At != at {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAVariationKeepsAChainTogether(t *testing.T) {
	const s = nemesis.Duration(time.Second)
	chain := []nemesis.Fault{
		{Kind: nemesis.Partition, Duration: s / 10, Aim: nemesis.Leader},
		{Kind: nemesis.Partition, Start: s / 1000, Duration: s / 10, Aim: nemesis.Same, At: nemesis.Trigger{Event: "log: won", Follows: true, Within: s}},
	}
	for seed := range uint64(50) {
		if got := varied(rand.New(rand.NewPCG(seed, 1)), chain, quickModel); got[1].Start != chain[1].Start {
			t.Fatalf("got %+v", got)
		}
	}
}
