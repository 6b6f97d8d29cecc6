package nemesis

import (
	"cmp"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/event"
)

// Pattern is a way to time faults to each other. The zero Pattern lets them come at random.
// Every other one needs a kind that takes nodes out at once.
type Pattern string

// The patterns.
const (
	// Storm takes a node out again and again, briefly, and just as it is back.
	Storm Pattern = "storm"
	// Overlap puts two faults on one node, which start and end close together.
	Overlap Pattern = "overlap"
	// Relay hits one node after another, each as the cluster is dealing with the last.
	Relay Pattern = "relay"
	// CatchUp keeps a follower out for a while, and crashes it as it takes in what it has missed.
	CatchUp Pattern = "catch up"
	// Fresh hits a cluster that has only just taken its first writes.
	Fresh Pattern = "fresh"
	// AtEvents has faults wait for the recipe's Cues, one after another.
	AtEvents Pattern = "at events"
	// Mixed has rounds of many sorts, each of which builds on a failover.
	Mixed Pattern = "mixed"
	// Recoveries has rounds of several sorts, in which nodes crash and come back.
	Recoveries Pattern = "recoveries"
	// Changes has nodes leave the cluster and join it again, while others are out. It needs a kind that removes them.
	Changes Pattern = "changes"
	// Rot lets the files fill, and then damages them. It needs a kind that does so, and no other.
	Rot Pattern = "rot"
)

// plan is how a pattern is drawn.
type plan struct {
	rounds func(*generator, palette) round
	// needs returns the kinds of which it must have one, if those are not the outages.
	needs func(palette) []Kind
	// first returns when its first round begins, if that is not after the usual warm-up.
	first func(*generator) time.Duration
	// settles says that each round begins once the cluster has settled from the one before. Such rounds place their own delays.
	settles bool
	// slowsDisks says that the rounds place the slow disks, though they go by the clock.
	slowsDisks bool
}

func (p Pattern) plan() plan {
	soon := func(g *generator) time.Duration { return g.warmUp() / 2 }
	return map[Pattern]plan{
		Storm:      {rounds: (*generator).stormRounds, slowsDisks: true},
		Overlap:    {rounds: (*generator).overlapRounds},
		Relay:      {rounds: (*generator).relayRounds},
		CatchUp:    {rounds: (*generator).catchUpRounds},
		AtEvents:   {rounds: (*generator).eventRounds},
		Fresh:      {rounds: (*generator).freshRounds, first: func(g *generator) time.Duration { return g.scales(0.01, 0.5) }},
		Rot:        {rounds: (*generator).rotRounds, first: func(g *generator) time.Duration { return g.Length / 2 }, needs: func(p palette) []Kind { return p.damages }},
		Mixed:      {rounds: (*generator).failoverRounds, first: soon, settles: true},
		Recoveries: {rounds: (*generator).recoveryRounds, first: soon, settles: true, needs: func(p palette) []Kind { return p.crashes }},
		Changes:    {rounds: (*generator).changeRounds, first: soon, settles: true, needs: func(p palette) []Kind { return p.removals }},
	}[p]
}

func (p Pattern) settles() bool { return p.plan().settles }

// Cue is a class of event to aim faults at.
type Cue struct {
	Event string
	// Cause is a kind of fault that brings it about, or empty if it comes by itself.
	Cause Kind
	// Common says that it comes many times a second.
	Common bool
}

// patterned draws a schedule with the recipe's Pattern, which is repeated in rounds to the end.
func (g *generator) patterned() []Fault {
	p, plan := paletteOf(g.Kinds), g.Pattern.plan()
	if plan.needs != nil && len(plan.needs(p)) == 0 || len(p.outages) == 0 && g.Pattern != Rot {
		return nil
	}
	// Disturbed traffic and slow disks are a background to the other faults, unless the rounds place them.
	for _, k := range g.Kinds {
		if (k.is(history.Disturbed) || k.is(history.Slowed) && !plan.slowsDisks) && !plan.settles {
			g.background(k)
		}
	}
	stirs, round, at := p.stirs, plan.rounds(g, p), g.warmUp()
	if plan.first != nil {
		at = plan.first(g)
	}
	for at < g.Length {
		if g.Pattern == Storm && len(stirs) > 0 && g.chance(0.5) {
			stir := g.draw(g.kind(stirs))
			g.add(at, stir)
			at += choose(g, g.scales(0.005, 0.5), g.upTo(time.Duration(stir.Duration)+g.Model.Scale))
			g.stirred = true
		}
		before := len(g.faults)
		next := round(at)
		for _, kind := range p.noise {
			if drawn := g.faults[before:]; plan.settles && len(drawn) > 0 && g.chance(0.35) {
				f := g.draw(kind)
				f.Aim, f.Duration = All, ms(next-at)
				g.add(at, f)
			}
		}
		for _, kind := range p.skews {
			g.skew(kind, at, next)
		}
		if drawn := g.faults[before:]; plan.settles && before > 0 && len(drawn) > 0 {
			slices.SortStableFunc(drawn, func(a, b Fault) int { return cmp.Compare(a.Start, b.Start) })
			drawn[0].OnceSettled = true
		}
		at, g.stirred = next, false
	}
	slices.SortStableFunc(g.faults, func(a, b Fault) int { return cmp.Compare(a.Start, b.Start) })
	return g.faults
}

// skew gives most rounds a wrong clock, which takes nothing from the other faults. It is mostly that of the node that leads as the round begins.
func (g *generator) skew(kind Kind, from, to time.Duration) {
	f := g.draw(kind)
	f.Aim, f.LeaderFirst = choose(g, Leader, Leader, Leader, Leader, Leader, Follower), false
	from -= g.Model.Scale / 8
	if f.Duration = ms(to - from - g.Model.Scale/5); g.Pattern.settles() {
		f.Duration *= 2 // the next round ends it
	}
	switch {
	case f.Offset != 0 && from < g.strobed && !g.Pattern.settles():
		return
	case f.Offset != 0 && g.chance(0.3):
		// An offset that was there before a timeout began does not change its length. The step must come while it runs.
		late := g.Model.Scale/8 + g.scales(0.05, 0.5)
		from, f.Aim, f.Strobe, f.Duration = from+late, choose(g, Same, Same, Other), 0, ms(time.Duration(f.Duration)-late)
	case f.Offset != 0:
		// Then some step falls at each moment that matters, for several rounds.
		f.Aim, f.Strobe, f.Duration = All, ms(g.scales(0.12, 0.4)), max(f.Duration, ms(6*g.Model.Scale))
		g.strobed = from + time.Duration(f.Duration)
	case g.chance(0.9):
		// A leader outstays its time if its own clock is slow, or a follower's fast.
		f.Rate = map[bool]float64{true: slow(g.Model.maxDrift()), false: fast(g.Model.maxDrift())}[f.Aim == Leader]
	}
	g.add(max(0, from), f)
}

// background lays a mild fault of a kind over the whole schedule. Between containers a packet and a sync take
// microseconds, and a few milliseconds open the windows that a real network and a real disk leave for another fault.
func (g *generator) background(kind Kind) {
	if kind.About().Messages {
		messageFaults{}.storm(g, kind, g.warmUp()/2)
		return
	}
	for at := g.warmUp() / 2; at < g.Length; {
		f := g.draw(kind)
		f.Share = min(f.Share, 0.05)
		if slices.Contains(f.Calls, control.Renames) {
			f.Calls = nil
		}
		if f.Delay > 0 {
			f.Aim, f.FileIndex, f.Delay, f.Duration = All, 0, ms(g.scales(0.01, 0.06)), ms(g.Length/3)
			// Where all are equally slow, everything still happens in the usual order. So some calls, or one node's links, are slower.
			if uneven := g.chance(0.6); uneven && kind.About().TracesDisk {
				f.Share, f.Delay = 0.4, 2*f.Delay
			} else if slower := g.draw(kind); uneven {
				slower.Aim, slower.Delay, slower.Duration = One, ms(g.scales(0.05, 0.5)), f.Duration
				g.add(at, slower)
			}
		}
		g.add(at, f)
		at += time.Duration(f.Duration)
	}
}

// outageOf draws a fault that takes one node out for a time. After a stir, that is mostly the node that was stirred.
func (g *generator) outageOf(kind Kind, aim Aim, length time.Duration) Fault {
	f := g.draw(kind)
	if f.Aim == "" && !kind.Disrupts() {
		return f // its family has chosen whom it may hit
	} else if g.stirred && aim != All && g.chance(0.7) {
		aim = Same
	}
	if f.Shape == halves || f.Shape == ring {
		f.Shape = isolate
	}
	f.Aim, f.LeaderFirst, f.Duration, g.stirred = aim, aim == Majority && g.chance(0.7), ms(max(length, g.Model.Shortest)), false
	return f
}

func (g *generator) stormRounds(p palette) round {
	outages := p.outages
	kind, order := g.kind(outages), g.shuffled()
	// The others go on at full speed beside a follower, so it has most under way when it is hit.
	aim, sameNode, longest := choose(g, Follower, Follower, One, Leader), g.chance(0.5), 0.15
	// A crashed node is hit again while it recovers, while it catches up, or just after.
	back := g.back()
	rest := func() time.Duration { return back*2/5 + g.upTo(back) }
	// What one node had not synced is still on the others.
	if several := map[bool]float64{false: 0.25, true: 0.6}[kind.About().TracesDisk]; !kind.is(history.Down) {
		aim, longest = choose(g, One, Leader, Leader), 1.5
		rest = func() time.Duration { return g.scales(0.2, 1.5) } // such a node needs no time to start
	} else if len(g.Nodes) == 1 || g.chance(several) {
		aim = choose(g, Majority, All)
		rest = func() time.Duration { return back + g.scales(0.8, 2.5) }
	} else if aim != Follower {
		rest = func() time.Duration { return back*2/5 + g.upTo(back+g.Model.Scale) }
	}
	return func(at time.Duration) time.Duration {
		f := g.outageOf(kind, aim, g.scales(longest/10, longest))
		if sameNode {
			f.Nodes = order
		}
		if len(p.slowDisks) > 0 {
			at += g.fallBehind(p, at, f)
		}
		g.add(at, f)
		return at + time.Duration(f.Duration) + rest()
	}
}

// fallBehind slows the disk of one of a fault's victims, and returns how much later that fault is to come.
// A node that keeps up has finished one piece of work before the next comes. One that lags behind its peers always has some half done.
func (g *generator) fallBehind(p palette, at time.Duration, f Fault) (lead time.Duration) {
	slow, delay := g.draw(choose(g, p.slowDisks...)), g.scales(0.05, 0.3)
	slow.Aim, slow.Nodes, slow.LeaderFirst, slow.FileIndex, slow.Delay = f.Aim, f.Nodes, false, 0, ms(delay)
	if f.Aim == Majority || f.Aim == All {
		slow.Aim = Follower
	}
	// A step of its work may take several calls, and it must get through a few steps.
	if lead = 4*delay + g.upTo(4*delay); at+lead+max(g.Model.Scale, g.margin()+g.Model.Shortest) > g.Length {
		return 0 // the fault itself would no longer fit
	}
	slow.Calls, slow.Duration = []control.DiskCall{choose(g, control.Syncs, control.Syncs, control.Syncs, control.Writes)}, ms(lead)+f.Duration
	g.add(at, slow)
	return lead
}

func (g *generator) overlapRounds(p palette) round {
	outages, stirs := p.outages, p.stirs
	return func(at time.Duration) time.Duration {
		kinds := []Kind{choose(g, outages...), ""}
		others := only(outages, func(k Kind) bool { return k.About().Trait != kinds[0].About().Trait })
		if len(stirs) > 0 && (len(others) == 0 || g.chance(0.45)) {
			others = stirs
		}
		if kinds[1] = kinds[0]; len(others) > 0 {
			kinds[1] = choose(g, others...)
		}
		if g.chance(0.5) {
			slices.Reverse(kinds)
		}
		// The node stays out for long enough that the others move on without it.
		first := g.outageOf(kinds[0], choose(g, Leader, Leader, Leader, Leader, Follower), g.scales(1.4, 2.8))
		start, aim := g.scales(0.003, 0.5), Same
		switch {
		case kinds[0].is(history.Removed): // nobody listens to that node, and the rest are fewer than before
			start, aim, first.Duration = g.scales(0.1, 1.5), Leader, ms(g.scales(2.5, 4))
		case kinds[1].is(history.Removed):
			first.Aim, aim = Follower, Other
		}
		end := max(time.Duration(first.Duration)+choose[time.Duration](g, -1, -1, 1)*g.scales(0.01, 0.4), start+g.Model.Scale)
		second := g.outageOf(kinds[1], aim, end-start)
		if kinds[1].is(history.Removed) {
			second.Duration = ms(g.scales(0.02, 0.5))
		}
		readsOnly := g.chance(0.5)
		first.ReadsOnly, second.ReadsOnly = readsOnly && kinds[0].is(history.Cut, history.Paused), readsOnly && kinds[1].is(history.Cut, history.Paused)
		g.add(at, first)
		g.add(at+start, second)
		return at + max(time.Duration(first.Duration), end) + g.scales(0.5, 1.2)
	}
}

func (g *generator) relayRounds(p palette) round {
	outages, stirs := p.outages, p.stirs
	return func(at time.Duration) time.Duration {
		end := at
		for range 2 + g.rng.IntN(3) {
			kind := g.kind(slices.Concat(outages, outages, stirs))
			f := g.outageOf(kind, choose(g, Leader, Leader, Follower, Other), choose(g, g.scales(0.05, 0.5), g.scales(1, 3), g.scales(1, 3)))
			g.add(at, f)
			end = max(end, at+time.Duration(f.Duration))
			// The next comes at once, in the failover that this one causes, or around its repair.
			at += choose(g, g.scales(0.01, 0.2), g.scales(0.5, 1.3), max(0, time.Duration(f.Duration)+choose[time.Duration](g, -1, 1)*g.scales(0.01, 0.3)))
		}
		return end + g.scales(1, 2)
	}
}

func (g *generator) catchUpRounds(p palette) round {
	outages := p.outages
	crash, back := cmp.Or(first(outages, history.Down, false), outages[0]), g.back()
	return func(at time.Duration) time.Duration {
		away := g.outageOf(choose(g, outages...), Follower, g.scales(0.6, 3))
		if away.Shape != "" {
			away.Shape, away.ReadsOnly = isolate, false
		}
		g.add(at, away)
		if at += time.Duration(away.Duration) + g.scales(0.02, 0.5); away.Kind.is(history.Down) {
			at += back/2 + g.upTo(back/2)
		}
		f := g.outageOf(crash, Same, g.scales(0.02, 0.15))
		g.add(at, f)
		return at + time.Duration(f.Duration) + back + g.upTo(back/2)
	}
}

func (g *generator) freshRounds(p palette) round {
	outages := p.outages
	return func(at time.Duration) time.Duration {
		g.add(at, g.outageOf(g.kind(outages), choose(g, All, All, All, All, Majority, Leader), g.scales(0.02, 0.5)))
		return g.Length
	}
}

func (g *generator) rotRounds(p palette) round {
	return func(at time.Duration) time.Duration {
		f := g.draw(choose(g, p.damages...))
		f.Duration = ms(max(g.Model.Shortest, g.Model.Scale/20))
		g.add(at, f)
		return at + time.Duration(f.Duration) + g.back()/2 + g.upTo(g.Length/8)
	}
}

func (g *generator) eventRounds(p palette) round {
	outages := p.outages
	scale, turn := g.Model.Scale, 0
	return func(at time.Duration) time.Duration {
		if len(g.Cues) == 0 {
			return g.Length
		}
		cue, kind := g.Cues[turn%len(g.Cues)], g.kind(outages)
		turn++
		within, next := 3*scale, at
		if cue.Cause != "" {
			cause := g.draw(cue.Cause)
			if cause.Kind.Disrupts() {
				cause = g.outageOf(cue.Cause, choose(g, Leader, Leader, One), g.scales(0.3, 2.5))
			} else if cause.Kind.is(history.Commanded) {
				cause.Duration = ms(max(g.Model.Shortest, scale/2))
			}
			g.add(at+5*time.Millisecond, cause) // the trigger is armed first
			within, next = time.Duration(cause.Duration)+2*scale, at+time.Duration(cause.Duration)
		}
		aim, length := choose(g, Same, Same, Same, Same, Same, Same, Leader, Other), g.scales(0.8, 2.5)
		if kind.is(history.Down) && g.chance(0.7) {
			length = g.scales(0.02, 0.2)
			aim = choose(g, aim, aim, aim, aim, All)
		}
		g.stirred = false
		f := g.outageOf(kind, aim, length)
		f.At = Trigger{Event: cue.Event, Within: ms(within), In: choose(g, "", "", "", string(Leader), string(Follower)), Skip: choose(g, 0, 0, 0, 0, 1, 2)}
		if cue.Common {
			f.At.Skip = g.rng.IntN(8)
		}
		if len(g.Nodes) == 1 || cue.Cause != "" {
			f.At.In = ""
		}
		// While one thread waits for the disk, the others may tell clients and peers that it is done.
		if onFile := event.Class(cue.Event).OnFile(); g.chance(0.4) || onFile && cue.Common && g.chance(0.6) {
			f.At.After, f.At.Hold = ms(g.scales(0.01, 0.15)), onFile && g.chance(0.8)
		}
		g.add(at, f)
		// What an event leaves behind may matter only if the next node to have it is hit too.
		if f.At.Skip++; cue.Cause != "" && !cue.Common && aim == Same && g.chance(0.25) {
			f.At.Skip = 0
			g.add(at+g.scales(1, 2), f)
			next += scale
		}
		if len(g.Nodes) == 1 || aim == All {
			next += scale // nothing works until there has been an election
		}
		return next + time.Duration(f.Duration) + g.scales(1, 2)
	}
}
