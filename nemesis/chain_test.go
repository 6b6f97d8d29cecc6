package nemesis

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nemesis/nemesis/internal/event"
)

func TestAFaultFollowsTheOneBeforeIt(t *testing.T) {
	const s = Duration(time.Second)
	faults := []Fault{
		{Kind: Kill, Duration: 20 * s, Aim: Same, At: Trigger{Event: string(event.Elected), Within: 5 * s}},
		{Kind: PacketDelay, Duration: s, Aim: All, Delay: s / 100},
		{Kind: Pause, Duration: 20 * s, Aim: Other, Nodes: names(3), At: Trigger{Event: string(event.InForce), Within: 9 * s, After: s}},
		{Kind: Kill, Duration: 20 * s, Aim: Same, At: Trigger{Event: string(event.Elected), Follows: true, Within: 9 * s}},
	}
	synctest.Test(t, func(t *testing.T) {
		in, nodes, wait := injectOn(t, Model{}, faults, time.Minute)
		defer wait()
		after := func(d time.Duration, elected string, want ...string) {
			t.Helper()
			time.Sleep(d)
			in.Saw(elected, event.Elected)
			synctest.Wait()
			var out []string
			for _, n := range nodes {
				if n.dead || n.paused {
					out = append(out, n.name)
				}
			}
			if !slices.Equal(out, want) {
				t.Errorf("at %s, %v are out, want %v", in.now(), out, want)
			}
		}
		after(2*time.Second, "n0", "n0")
		after(time.Second/2, "n2", "n0") // the last fault's turn has not come
		after(time.Second, "", "n0", "n1")
		after(time.Second, "n2", "n0", "n1", "n2")
	})
	synctest.Test(t, func(t *testing.T) {
		in, _, wait := injectOn(t, Model{}, faults, time.Minute)
		wait()
		if started, _ := in.Progress(); started != 1 || in.now() != 5*time.Second {
			t.Errorf("with no election, %d faults had started by the end at %s: those that follow must be left out with the first", started, in.now())
		}
	})
}
