package run

import (
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/observed"
)

func TestADeadlineEndsSteadyAndHushesOnlyAsLongAsItMust(t *testing.T) {
	const s, step = time.Second, 100 * time.Millisecond
	for name, c := range map[string]struct {
		// The machine stalls once in so many steps: for ever, or only while other runs go on.
		every        time.Duration
		forEver      bool
		ends, hushed time.Duration
	}{
		"a quiet machine":            {0, false, 60 * s, 0},
		"stalls from the other runs": {20, false, 62 * s, 20 * s},
		"a machine that is overrun":  {2, false, 88 * s, 33 * s},
		"stalls from another cause":  {20, true, 130 * s, 100 * s},
	} {
		d, h := deadline{due: 60 * s, grace: 10 * s}, &history.History{}
		var now, hushed time.Duration
		for left, hush := d.due, false; left > 0; left, hush = d.at(now, h.Stalls) {
			if now += step; hush {
				hushed += step
			}
			if c.every > 0 && now/step%c.every == 0 && (c.forEver || !hush) {
				h.Stalls = append(h.Stalls, history.Stall{Start: now - step, End: now})
			}
		}
		if (now-c.ends).Abs() > 3*s || (hushed-c.hushed).Abs() > 3*s || observed.Steady(h, 0, now, d.due) == c.forEver {
			t.Errorf("%s: it ended at %s, after a hush of %s", name, now, hushed)
		}
	}
}
