package nemesis

import (
	"slices"
	"time"

	"github.com/nemesis/nemesis/internal/event"
)

// failoverRounds are those of the pattern Mixed.
func (g *generator) failoverRounds(p palette) round {
	return g.dealt(p,
		share{g.depose, 5, nil},
		share{g.wakeLeader, 4, needing(p.pauses, p.keeping)},
		share{g.hunt, 4, nil},
		share{g.handOver, 3, needing(p.commands)},
		share{g.rival, 2, needing(p.cuts)},
		share{g.lateCandidate, 3, needing(p.keeping)},
		share{g.contest, 2, needing(p.crashes, p.slowLinks)},
		share{g.flap, 2, needing(p.cuts, p.slowLinks)},
		share{g.straggle, 2, needing(p.holds)},
		share{g.tie, 1, needing(p.pauses)},
		share{g.lag, 1, needing(p.slowLinks)},
	)
}

// failover is the longest that a leader stays out for the others to move on, and how soon after that it is back.
func (g *generator) failover() (length time.Duration, after Duration) {
	if g.chance(0.1) {
		return g.scales(2.9, 3.7), 0 // connections then time out
	}
	return g.scales(2.2, 3), ms(g.scales(0.1, 0.5))
}

// expected is about how long a leader will be out.
func (g *generator) expected(f Fault) time.Duration {
	if f.AfterFailover == 0 {
		return time.Duration(f.Duration)
	}
	return min(time.Duration(f.Duration), g.Model.Scale+time.Duration(f.AfterFailover))
}

// stir does something to a node that leaves it in place, and returns when the next fault may come.
func (g *generator) stir(p palette, at time.Duration) time.Duration {
	kinds := without(p.stirs, slices.Concat(p.removals, p.damages))
	if len(kinds) == 0 {
		return at
	}
	f := g.draw(g.kind(kinds))
	f.Duration = ms(max(g.Model.Shortest, g.scales(0.2, 0.6)))
	g.add(at, f)
	return at + g.scales(0.02, 0.8)
}

// slowFailover slows all links for an outage of some length, if it can. More is then on its way when the leader
// goes, and the next one takes longer to settle in. It returns the outage's new start and length.
func (g *generator) slowFailover(p palette, at, length, delay time.Duration) (time.Duration, time.Duration) {
	if len(p.slowLinks) == 0 {
		return at, length
	}
	g.slowLinks(p, at, All, delay, length+8*delay)
	return at + 3*delay, length + 5*delay
}

// depose keeps the leader out until the others have moved on.
func (g *generator) depose(p palette, at time.Duration) time.Duration {
	if g.chance(0.15) {
		at = g.stir(p, at)
	}
	length, after := g.failover()
	if g.chance(0.35) {
		at, length = g.slowFailover(p, at, length, g.scales(0.03, 0.08))
	}
	f := g.outageOf(g.mostlyCut(p), Leader, length)
	if f.AfterFailover = after; f.Shape != "" && g.chance(0.8) {
		f.Shape = isolate
	}
	g.add(at, f)
	return at + g.expected(f) + g.rest()
}

// wakeLeader pauses a leader that is cut off, and wakes it first. The answers to what it sent last arrive after it has taken new requests.
func (g *generator) wakeLeader(p palette, at time.Duration) time.Duration {
	length, start, unasked := g.scales(2.2, 3), g.scales(0.1, 0.25), g.chance(0.35)
	if unasked {
		at, length = g.slowFailover(p, at+g.Model.Scale/4, length, g.scales(0.01, 0.05))
		start = g.scales(0.05, 0.25)
	}
	pause := g.shaped(choose(g, p.pauses...), Same, length)
	cut := g.outageOf(g.keepingCut(p), Leader, start+time.Duration(pause.Duration)+g.scales(0.1, 0.2))
	cut.Unasked, cut.ReadsOnly = unasked, !unasked && g.chance(0.8)
	pause.AfterFailover = ms(g.scales(0.03, 0.15))
	cut.AfterFailover = pause.AfterFailover + ms(g.scales(0.1, 0.2))
	g.deafen(p, at, cut, start)
	g.add(at+start, pause)
	return at + g.expected(cut) + g.rest()
}

// hunt takes out one leader after another, and lets the one before back in. A leader that is gone as it is elected has only changed
// itself, one that is gone some round trips later has changed some others too, and one that has acknowledged a write is alone in knowing that.
func (g *generator) hunt(p palette, at time.Duration) time.Duration {
	kind, steps, won, delay := g.mostlyCut(p), choose(g, 2, 2, 3, 4), g.elections()[0], g.scales(0.03, 0.07)
	length := time.Duration(steps+1) * g.Model.Scale * 14 / 10
	if len(p.slowLinks) > 0 {
		g.slowLinks(p, at, All, delay, 2*length)
		at += g.Model.Scale / 10
	}
	atOnce := false
	for step := range steps + 1 {
		f := g.shaped(kind, Leader, 4*g.Model.Scale, isolate, isolate, oneWay)
		if step == steps {
			f.Duration, f.AfterFailover = ms(max(g.Model.Shortest, 4*g.Model.Scale)), ms(g.scales(0.02, 0.1))
		}
		if step > 0 {
			f.Aim, f.Relieves = Same, true
			f.At = Trigger{Event: won, Follows: true, Within: ms(time.Duration(3*step+1) * g.Model.Scale)}
			switch {
			case atOnce:
				atOnce, f.At.After = false, ms(2*delay+g.upTo(4*delay))
			case step < steps && g.chance(0.55):
				atOnce = true
			default:
				f.At.Event = string(event.FirstWrite)
			}
		}
		g.add(at, f)
	}
	return at + length + g.rest()
}

// handOver runs the target's commands while the leader is slow to hear of what follows from them, or is cut off just then.
func (g *generator) handOver(p palette, at time.Duration) time.Duration {
	for _, kind := range g.someOf(p.commands) {
		command := g.draw(kind)
		command.Duration = ms(max(g.Model.Shortest, g.Model.Scale/2))
		slow := len(p.slowLinks) > 0
		if len(p.cuts) > 0 && g.chance(0.35) {
			// The cut is too short for an election, and what the command has the leader send is lost or late.
			command.Aim = Leader
			g.add(at+g.Model.Scale/40, g.shaped(g.losingCut(p), Leader, g.scales(0.25, 0.35), isolate))
		} else if slow && g.chance(0.25) {
			g.slowLinks(p, at, Leader, g.scales(0.05, 0.2), g.Model.Scale*4/5)
		} else {
			// A follower's next line is most likely its part in the command.
			cut := g.shaped(g.mostlyCut(p), Leader, g.scales(0.4, 0.6), isolate)
			cut.At = Trigger{Event: string(event.Log) + ":", In: string(Follower), Within: ms(g.Model.Scale * 2 / 3)}
			if g.add(at, cut); slow {
				g.slowLinks(p, at, Leader, g.scales(0.03, 0.07), g.Model.Scale*4/5)
			}
			command.Aim = Leader
		}
		g.add(at+g.scales(0.06, 0.15), command)
		at += g.Model.Scale*2/3 + time.Duration(command.Duration)/2
	}
	return at
}
