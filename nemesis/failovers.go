package nemesis

import (
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/event"
)

// failoverRounds are those of the pattern Mixed.
func (g *generator) failoverRounds(p palette) round {
	return g.dealt(p,
		share{g.depose, 7, nil},
		share{g.wakeLeader, 4, needing(p.pauses, p.keeping)},
		share{g.hunt, 3, nil},
		share{g.handOver, 3, needing(p.commands)},
		share{g.rival, 2, needing(p.cuts)},
		share{g.lateCandidate, 2, needing(p.cuts)},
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
	length, start, unasked := g.scales(2.2, 3), g.scales(0.05, 0.25), g.chance(0.6)
	if unasked || g.chance(0.4) {
		at, length = g.slowFailover(p, at+g.Model.Scale/4, length, g.scales(0.01, 0.05))
	}
	pause := g.shaped(choose(g, p.pauses...), Same, length)
	// Only a hold releases one connection before another.
	kind := choose(g, slices.Concat(p.keeping, slices.Repeat(only(p.keeping, func(k Kind) bool { return k == PacketHold }), 2))...)
	cut := g.outageOf(kind, Leader, start+time.Duration(pause.Duration)+g.scales(0.1, 0.2))
	cut.Shape, cut.Unasked, cut.ReadsOnly = choose(g, deaf, deaf, deaf, isolate), unasked, cut.ReadsOnly && !unasked
	pause.AfterFailover = ms(g.scales(0.1, 0.3))
	cut.AfterFailover = pause.AfterFailover + ms(g.scales(0.15, 0.3))
	g.add(at, cut)
	g.add(at+start, pause)
	return at + g.expected(cut) + g.rest()
}

// hunt takes out one leader after another, each at its election or in the round trips that follow, and lets the one before back in.
func (g *generator) hunt(p palette, at time.Duration) time.Duration {
	kind, steps, won, delay := g.mostlyCut(p), choose(g, 2, 2, 4), g.elections()[0], g.scales(0.04, 0.09)
	length := time.Duration(steps+1) * g.Model.Scale * 14 / 10
	if len(p.slowLinks) > 0 {
		g.slowLinks(p, at, All, delay, 2*length)
		at += g.Model.Scale / 10
	}
	// A leader that is gone at once has only changed itself, and one that is gone later has changed some others too. They take turns.
	atOnce := g.chance(0.2)
	for step := range steps + 1 {
		f := g.shaped(kind, Leader, 4*g.Model.Scale, isolate, oneWay)
		if step == steps {
			f.Duration, f.AfterFailover = ms(max(g.Model.Shortest, 3*g.Model.Scale)), ms(g.scales(0.05, 0.2))
		}
		// All wait for one class of event, and so go off in their order.
		if step > 0 {
			f.Aim, f.Relieves = Same, true
			f.At = Trigger{Event: won, Within: ms(time.Duration(2*step+1) * g.Model.Scale)}
			if won == string(event.Elected) {
				f.At.Skip = step - 1 // the harness, unlike an agent, shows an event to every fault that waits
			}
			if atOnce = !atOnce; !atOnce {
				f.At.After = ms(delay + g.upTo(5*delay))
			}
		}
		g.add(at+time.Duration(step)*g.Model.Scale/20, f)
	}
	return at + length + g.rest()
}

// elections returns the classes of event that an election has. The first is the winner's last, and the second the one before that.
func (g *generator) elections() []string {
	if len(g.Elections) == 0 {
		return []string{string(event.Elected), string(event.NewTerm)}
	}
	return g.Elections
}

// lateCandidate starts an election, and keeps one of the nodes in it from hearing how it went until the next is over.
func (g *generator) lateCandidate(p palette, at time.Duration) time.Duration {
	scale, steps, delay := g.Model.Scale, g.elections(), g.scales(0.06, 0.12)
	earlier := steps[min(1, len(steps)-1):]
	leader := g.shaped(g.mostlyCut(p), Leader, 2*scale, isolate)
	late := g.shaped(choose(g, slices.Concat(p.keeping, p.keeping, p.keeping, p.cuts)...), Same, g.scales(2, 2.4), deaf)
	late.At, late.Relieves = Trigger{Event: choose(g, earlier[0], earlier[0], choose(g, earlier...)), Within: ms(2 * scale)}, true
	g.add(at, g.quietly(leader))
	if len(p.slowLinks) > 0 && g.chance(0.8) {
		// What it has sent by then still arrives, and the answers do not.
		g.slowLinks(p, at, All, delay, 2*scale)
		late.Shape, late.At.After = isolate, ms(delay+g.upTo(delay/2))
		// It is let back in as soon as another has won, and the winner's word comes last.
		winner := g.draw(choose(g, p.slowLinks...))
		winner.Aim, winner.Delay, winner.Duration, winner.Share, winner.Relieves = Same, ms(g.scales(0.1, 0.3)), ms(scale/2), 0, true
		winner.At = Trigger{Event: steps[0], Within: ms(3 * scale), After: ms(g.scales(0.01, 0.3))}
		g.add(at+scale/5, winner)
	}
	g.add(at+scale/10, late)
	return at + 5*scale/2 + g.rest()
}

// quietly mostly has the clients write nothing around a fault. All logs are then equally long, and any node can win an election.
func (g *generator) quietly(f Fault) Fault {
	quiet := g.chance(0.75) && !f.Kind.is(history.Down)
	f.ReadsOnly, f.OthersReadOnly = quiet, quiet
	return f
}

// tie pauses every node until all their timers have run out, so that several stand for election at once.
func (g *generator) tie(p palette, at time.Duration) time.Duration {
	pause := g.shaped(choose(g, p.pauses...), All, g.scales(1.35, 1.5))
	leader := g.shaped(choose(g, p.outages...), Leader, time.Duration(pause.Duration)+choose(g, -g.Model.Scale/2, g.scales(0.1, 0.6)), isolate)
	g.add(at, g.quietly(leader))
	g.add(at+g.Model.Scale/10, pause)
	at += g.Model.Scale/10 + time.Duration(pause.Duration)
	if len(p.slowLinks) > 0 {
		g.slowLinks(p, at-g.Model.Scale/4, All, g.scales(0.04, 0.15), g.Model.Scale*3/2)
	}
	return at + g.Model.Scale
}

// lag makes the links so slow, and so unevenly, that answers come when their election or their leader is past.
func (g *generator) lag(p palette, at time.Duration) time.Duration {
	g.slowLinks(p, at, All, g.scales(0.05, 0.25), 4*g.Model.Scale)
	for end := at + 3*g.Model.Scale; at < end; at += g.scales(0.8, 1.6) {
		g.slowLinks(p, at, choose(g, One, Leader), g.scales(0.3, 1.5), g.scales(1, 2))
	}
	return at + g.Model.Scale
}

// rival has a follower lose a leader that the others still follow. It misses no write, so it could win.
func (g *generator) rival(p palette, at time.Duration) time.Duration {
	f := g.shaped(g.kind(p.cuts), Follower, g.scales(1.4, 2), bridge)
	if f.OthersReadOnly = true; len(g.Nodes) < 3 || g.chance(0.15) {
		f.Shape = isolate
	}
	g.add(at+g.Model.Scale/4, f)
	// The old leader would soon hear of it through the others.
	if len(p.slowLinks) > 0 && g.chance(0.7) {
		g.slowLinks(p, at+g.Model.Scale/2, Leader, g.scales(0.05, 0.2), time.Duration(f.Duration))
	}
	return at + g.Model.Scale/4 + time.Duration(f.Duration) + g.rest()
}

// handOver runs the target's commands while the leader is slow to hear of what follows from them, or is cut off just then.
func (g *generator) handOver(p palette, at time.Duration) time.Duration {
	for _, kind := range g.someOf(p.commands) {
		command := g.draw(kind)
		command.Duration = ms(max(g.Model.Shortest, g.Model.Scale/2))
		slow := len(p.slowLinks) > 0
		if slow && g.chance(0.25) {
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
