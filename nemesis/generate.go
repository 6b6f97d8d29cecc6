package nemesis

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
)

// Recipe is everything that a seeded schedule depends on.
type Recipe struct {
	Seed  uint64
	Nodes []string
	Kinds []Kind
	Model Model
	// Interval is the mean time between faults, and Length the time by which all have ended.
	Interval, Length time.Duration
	// FixedPace says that no fault may be added to those that Interval gives.
	FixedPace bool
	// Pattern times the faults to each other, in place of Interval, and Cues are for the pattern AtEvents.
	Pattern Pattern
	Cues    []Cue
	// Elections are the classes of event that come in an election, for the pattern Mixed. The first is the last that the winner has, and the second the one before that.
	Elections []string
	// Restart is about how long a crashed node takes to serve again, if that is known.
	Restart time.Duration
	// Limited says that at most Faulty nodes may be dead or traitors at once.
	// Traitors of them are traitors.
	Limited          bool
	Faulty, Traitors int
}

// draw returns one of the recipe's many random schedules.
func (r Recipe) draw(number uint64) []Fault {
	split := time.Duration(ms(r.Length * 3 / 5))
	if r.Model.Quickest == 0 || split < 4*r.Model.Scale {
		return r.generator(number).generate()
	}
	slow, quick := r, r
	slow.Length = split
	quick.Seed, quick.Length, quick.Model.Scale = ^r.Seed, r.Length-split, r.Model.Quickest
	quick.Interval = time.Duration(float64(r.Interval) * float64(r.Model.Quickest) / float64(r.Model.Scale))
	faults := slow.generator(number).generate()
	for _, f := range quick.generator(number).generate() {
		f.Start += Duration(split)
		faults = append(faults, f)
	}
	return faults
}

func (r Recipe) generator(number uint64) *generator {
	return &generator{Recipe: r, rng: rand.New(rand.NewPCG(r.Seed, number))}
}

func (g *generator) generate() []Fault {
	free := slices.Clone(g.Kinds)
	if g.Limited {
		g.takeTurns(only(free, Kind.faulty))
		free = slices.DeleteFunc(free, Kind.faulty)
	}
	switch {
	case len(free) == 0:
	case g.Model.Quiet > 0:
		g.bursts(free)
	default:
		g.stream(free)
	}
	slices.SortStableFunc(g.faults, func(a, b Fault) int { return cmp.Compare(a.Start, b.Start) })
	return g.faults
}

// warmUp is the time that clients get to write something that can be lost.
func (r Recipe) warmUp() time.Duration {
	return min(max(r.Model.Scale, 100*time.Millisecond), r.Length/5)
}

// back is about how long a crashed node takes to serve again.
func (r Recipe) back() time.Duration { return cmp.Or(r.Restart, r.Model.Scale) }

// margin is the time that clients get at the end to see the last recovery. Rounds have their own.
func (r Recipe) margin() time.Duration {
	if r.Pattern.settles() {
		return r.Model.Scale / 10
	}
	return min(r.Model.Scale, r.Length/10)
}

type generator struct {
	Recipe
	rng    *rand.Rand
	faults []Fault
	// briefKills says that most kills are of one node, and over before anyone notices.
	briefKills bool
	// stirred says that a fault has just been added on whose victim a pattern may build.
	stirred bool
	// strobed is when the latest strobe of a pattern ends.
	strobed time.Duration
}

// stream makes overlapping faults at random times.
func (g *generator) stream(kinds []Kind) {
	at := g.warmUp()
	// A user who asks for faults far apart gets single ones.
	frequent := g.Interval <= 8*g.Model.Scale
	if !frequent {
		at = min(g.Interval, g.Length) / 2
	}
	// The most telling fault of all comes first.
	if cut := first(kinds, history.Cut, false); frequent && cut != "" {
		length := max(g.Model.Shortest, g.scales(3, 4.5))
		g.add(at, Fault{Kind: cut, Duration: ms(length), Aim: Leader, Nodes: g.shuffled(), Shape: isolate, ReadsOnly: g.chance(0.7)})
		at += max(length, g.gap())
	}
	if g.Interval < 2*g.Model.Scale {
		kinds = g.storm(kinds, at)
	}
	disruptive := only(kinds, Kind.Disrupts)
	for at < g.Length {
		f := g.draw(g.kind(kinds))
		g.add(at, f)
		pause := g.gap()
		if f.Kind.Disrupts() {
			pause = max(pause, time.Duration(f.Duration)*2/3) // a cluster that is always down does nothing wrong
		} else if f.Kind.triggered() {
			pause = max(pause, time.Duration(f.Delay), time.Duration(f.Duration)/2)
		}
		// Deep bugs sit in recovery, so some faults come with a second one: in
		// the failover that the first causes, just as it ends, or to stir up the
		// rare messages that it waits for.
		if frequent && len(disruptive) > 0 && g.chance(0.4) {
			second := g.draw(g.kind(disruptive))
			offset := g.scales(0.05, 1.5)
			if f.Kind.Disrupts() && g.chance(0.4) {
				offset = time.Duration(f.Duration) + g.scales(0.02, 0.5)
			}
			g.add(at+offset, second)
			pause += max(g.gap(), time.Duration(second.Duration)/2)
		}
		at += pause
	}
}

// bursts makes a few faults close together, and then none for Model.Quiet.
// Each ends in its own burst or in the next.
func (g *generator) bursts(kinds []Kind) {
	width := 2 * g.Model.Scale
	period := max(width+g.Model.Quiet, g.Interval)
	for at := g.Model.Scale; at+width+g.Model.Quiet <= g.Length; at += period {
		// Often the faults of a burst start together, so that they race.
		spread := choose(g, width/100, width/8, width/2)
		// What a chain of faults leaves behind is only seen if they all last through the quiet.
		lasting := choose(g, 0.2, 0.5, 1, 1)
		if crash := first(kinds, history.Down, false); crash != "" && g.chance(0.6) {
			g.succession(at, period, crash, first(kinds, history.Down, true))
			continue
		}
		for i := range 2 + g.rng.IntN(2) {
			f := g.draw(g.kind(kinds))
			start := g.upTo(spread)
			if f.Kind.triggered() {
				start, f.Skip = 0, min(f.Skip, g.rng.IntN(2)) // a burst has few messages, and the others stir them up
			} else if i == 0 && g.chance(0.5) {
				f.Aim, f.LeaderFirst = Leader, false
			}
			length := g.upTo(width - start)
			if !f.Kind.faulty() || g.chance(lasting) {
				length = period - start + g.upTo(width)
			}
			f.Duration = ms(length)
			if f.Kind.triggered() {
				f.Duration, f.Delay = ms(width-start), ms(length)
			} else if f.Kind.faulty() && f.Aim == All {
				f.Aim = Majority // a dead cluster has nothing to judge
			}
			g.add(at+start, f)
		}
	}
}

// succession is a burst that kills the leader, and then upsets the choice of the
// next: a node dies in the middle of it, or the leader comes back just as it is made.
func (g *generator) succession(at, period time.Duration, crash, trigger Kind) {
	kill := Fault{Kind: crash, Aim: Leader, Nodes: g.shuffled(), Duration: ms(g.scales(0.6, 1))}
	if trigger != "" && g.chance(0.6) {
		kill.Duration = ms(period)
		second := Fault{Kind: trigger, Aim: All, TypeIndex: g.typeIndex(), Duration: ms(2 * g.Model.Scale), Delay: ms(period - g.Model.Scale)}
		g.add(at, second)
	}
	g.add(at, kill)
}

// takeTurns has a few nodes at a time be faulty. Between two turns all are
// correct for long enough that no instance meets both.
func (g *generator) takeTurns(kinds []Kind) {
	lying := first(kinds, history.Lying, false)
	crashes, traitors := only(kinds, func(k Kind) bool { return k != lying }), 0
	if lying != "" {
		traitors = g.Traitors
	}
	count := g.Faulty
	if len(crashes) == 0 {
		count = traitors
	}
	for at, turn := g.Model.Scale/2, 0; count > 0 && at < g.Length; turn++ {
		length := min(g.gap(), 10*g.Model.Scale)
		if traitors > 0 {
			length = max(g.scales(4, 6), min(3*g.gap(), 14*g.Model.Scale))
		}
		// A chain of crashes in one broadcast needs its triggers on one type of message.
		typeIndex := g.typeIndex()
		for i, node := range g.shuffled()[:count] {
			var f Fault
			if i >= traitors || len(crashes) > 0 && turn > 0 && g.chance(0.2) {
				f = g.draw(g.kind(crashes))
				f.Duration = ms(min(length, g.scales(0.2, 3)))
				if f.Kind.triggered() {
					f.Duration, f.Delay, f.TypeIndex = ms(length*3/4), ms(g.upTo(length/4)), typeIndex
				}
			} else {
				f = g.draw(lying)
				// The most telling lie of all comes first.
				if f.Duration = ms(length); turn == 0 {
					f.Lie = control.Equivocate
				}
			}
			f.Aim, f.LeaderFirst, f.Nodes = "", false, []string{node}
			g.add(at, f)
		}
		at += length + g.scales(1.2, 1.6)
		if traitors == 0 {
			at += max(0, g.Interval-10*g.Model.Scale)
		}
	}
}

// add puts a fault in the schedule, cut short so that it ends in time.
func (g *generator) add(at time.Duration, f Fault) {
	// One that follows another keeps its place however the schedule is sorted.
	if f.Start = ms(at); f.At.follows() && len(g.faults) > 0 {
		f.Start = max(f.Start, g.faults[len(g.faults)-1].Start+Duration(time.Millisecond))
	}
	left := Duration(g.Length-g.margin()).floor() - f.Start
	if left <= 0 || f.Kind.Disrupts() && g.Model.Shortest > 0 && left < Duration(min(g.Model.Shortest, g.Length/2)) {
		return
	}
	f.Duration = min(f.Duration, left)
	g.faults = append(g.faults, g.scoped(f)...)
}
