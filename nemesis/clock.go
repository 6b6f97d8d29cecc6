package nemesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
)

// The faults of a node's clocks.
const (
	ClockJump  Kind = "clock-jump"
	ClockDrift Kind = "clock-drift"
)

// FastestClock is the most times faster or slower than the others that a clock can be made.
const FastestClock = 100

// longestJump keeps a clock after 1970 and within what programs' types can hold.
const longestJump = Duration(10 * 365 * 24 * time.Hour)

type clockFaults struct{}

func (clockFaults) kinds() []Description {
	return []Description{
		{Kind: ClockJump, Summary: "step a node's wall clock, or strobe it", Trait: history.Skewed, TracesClock: true, Share: 5, weight: 4, fewest: 1, keys: []string{"offset", "strobe"}, needs: []string{"offset"}},
		{Kind: ClockDrift, Summary: "make all of a node's clocks run fast or slow", Trait: history.Skewed, TracesClock: true, Share: 5, weight: 4, fewest: 1, keys: []string{"rate"}, needs: []string{"rate"}},
	}
}

// maxDrift is the ratio of clock rates that a schedule keeps to.
func (m Model) maxDrift() float64 {
	if !slices.Contains(m.Faults, ClockDrift) {
		return cmp.Or(m.MaxDrift, 2)
	}
	return cmp.Or(m.MaxDrift, 1.1)
}

// fast and slow are the rates of clocks that drift by a ratio. They are rounded towards 1, to stay within the model.
func fast(ratio float64) float64 { return math.Floor(ratio*1e4) / 1e4 }
func slow(ratio float64) float64 { return math.Ceil(1e4/ratio) / 1e4 }

// draw makes them last, since a wrong clock does its harm when another fault comes.
func (clockFaults) draw(g *generator, f *Fault) {
	f.Aim, f.Duration = choose(g, One, Leader, Leader, Follower, Minority), ms(g.scales(3, 12))
	if f.Kind == ClockDrift {
		most := g.Model.maxDrift()
		ratio := choose(g, most, most, math.Sqrt(most))
		f.Rate = choose(g, fast(ratio), slow(ratio))
		return
	}
	// Leases are about as long as a failover, and timestamps go wrong at any size.
	f.Offset = choose(g, ms(g.scales(0.2, 10)), ms(g.scales(0.2, 10)), Duration(time.Minute), Duration(time.Hour)) * choose[Duration](g, 1, -1)
	if g.chance(0.2) {
		f.Strobe = ms(g.scales(0.01, 1))
	}
}

func (clockFaults) validate(f Fault) error {
	switch {
	case f.Offset > longestJump || f.Offset < -longestJump:
		return errors.New(`"offset" is at most ten years either way`)
	case f.Strobe != 0 && f.Strobe < Duration(time.Millisecond):
		return errors.New(`"strobe" is at least 1ms`)
	case f.Rate != 0 && (f.Rate == 1 || f.Rate > FastestClock || f.Rate < 1.0/FastestClock):
		return fmt.Errorf(`"rate" is from %g to %d, and not 1: at 1.2 a clock runs a fifth too fast`, 1.0/FastestClock, FastestClock)
	}
	return nil
}

func (clockFaults) describe(j *injection, who string) string {
	f := j.fault
	by := fmt.Sprint(f.Offset, " ahead")
	if f.Offset < 0 {
		by = fmt.Sprint(-f.Offset, " back")
	}
	switch {
	case f.Kind == ClockDrift:
		return fmt.Sprintf("run the clocks of %s at %g times their speed", who, f.Rate)
	case f.Strobe > 0:
		return fmt.Sprintf("strobe the wall clock of %s, %s and right again every %s", who, by, f.Strobe)
	}
	return fmt.Sprintf("set the wall clock of %s %s", who, by)
}

func (clockFaults) apply(ctx, load context.Context, j *injection) error {
	f := j.fault
	if f.Kind == ClockDrift {
		if !j.drift(f.Rate) {
			j.record.Effect = "It was left out: with the drift already in force it would have gone beyond max-drift."
			return nil
		}
		defer j.drift(1 / f.Rate)
	}
	rule := control.ClockRule{Offset: time.Duration(f.Offset), Strobe: time.Duration(f.Strobe), Rate: f.Rate}
	if err := j.each(j.victims, func(n *heldNode) error { return n.AddClockRule(ctx, j.record.ID, rule) }); err != nil {
		return err
	}
	j.inForce(load, time.Duration(f.Duration))
	acted, err := j.lift(ctx, j.victims)
	j.record.Confirmed, j.record.Count = len(acted) > 0, 0
	for _, name := range acted {
		if gained := time.Duration((f.Rate - 1) * float64(j.record.Healing-j.record.Applied)).Round(time.Millisecond); f.Kind == ClockDrift {
			j.tell(j.in.nodes[name], false, "%s %s", map[bool]string{true: "gained", false: "lost"}[gained > 0], gained.Abs())
		} else {
			j.tell(j.in.nodes[name], false, "had its wall clock off by %s, and then right again", time.Duration(f.Offset).Abs())
		}
	}
	return err
}

// drift books a change of the victims' rates. It refuses to start a fault that is
// within the model by itself, but not together with those in force.
func (j *injection) drift(by float64) (booked bool) {
	j.in.mu.Lock()
	defer j.in.mu.Unlock()
	var rates []float64
	for name, n := range j.in.nodes {
		rate := cmp.Or(n.rate, 1)
		if slices.Contains(j.victims, name) {
			rate *= by
		}
		rates = append(rates, rate)
	}
	// The real rate counts too, so that no order of repairs can widen the gap.
	most := j.in.stage.Model.maxDrift() * (1 + 1e-9)
	if starting := by == j.fault.Rate; starting && max(by, 1/by) <= most && max(1, slices.Max(rates))/min(1, slices.Min(rates)) > most {
		return false
	}
	for _, name := range j.victims {
		j.in.nodes[name].rate = cmp.Or(j.in.nodes[name].rate, 1) * by
	}
	return true
}

func (clockFaults) vary(f Fault, _ Model) []func(*Fault) {
	if f.Strobe == 0 {
		return nil
	}
	return []func(*Fault){func(f *Fault) { f.Strobe = 0 }}
}

func (clockFaults) beyond(faults []Fault, _ []string, m Model) string {
	for _, f := range faults {
		if f.Kind == ClockDrift && slices.Contains(m.Faults, ClockDrift) && max(f.Rate, 1/f.Rate) > m.maxDrift()*(1+1e-9) {
			return fmt.Sprintf("A clock runs at %g times its speed, and the target claims to survive a ratio of %g.", f.Rate, m.maxDrift())
		}
	}
	return ""
}
