package nemesis

import (
	"slices"
	"time"

	"github.com/nemesis/nemesis/internal/event"
)

// This file has the rounds of the pattern Mixed in which messages come late or not at all.

// deafen keeps all that is sent to a node on its way. The node is then muted too, so that nobody learns of it any more, and it hears nothing but the answers to what it
// had sent by then. Those come once the others have moved on. The first fault begins at a time or at an event, and the second some time after it has taken effect.
func (g *generator) deafen(p palette, at time.Duration, cut Fault, muteAfter time.Duration) {
	mute := g.shaped(choose(g, p.keeping...), Same, time.Duration(cut.Duration), oneWay)
	mute.At = Trigger{Event: string(event.InForce), Within: cut.At.Within + ms(g.Model.Scale), After: ms(muteAfter)}
	mute.AfterFailover = cut.AfterFailover + ms(g.scales(0.15, 0.25))
	cut.Shape = deaf
	g.add(at, cut)
	g.add(at, mute)
}

// keepingCut picks a cut after which the traffic still arrives. Only a hold releases one connection before another.
func (g *generator) keepingCut(p palette) Kind {
	return choose(g, slices.Concat(p.keeping, slices.Repeat(p.holds, 3))...)
}

// losingCut picks a cut, and mostly one that loses what is on its way.
func (g *generator) losingCut(p palette) Kind {
	return choose(g, slices.Concat(p.cuts, p.losing, p.losing, p.losing)...)
}

// flap keeps a follower out until it is behind, and cuts it off again in the middle of catching up. Often it runs the target's commands meanwhile.
func (g *generator) flap(p palette, at time.Duration) time.Duration {
	delay := g.scales(0.04, 0.08)
	away := g.shaped(g.losingCut(p), Follower, g.scales(1, 2.5), isolate)
	g.add(at, away)
	at += time.Duration(away.Duration)
	again := g.shaped(g.losingCut(p), Follower, g.scales(0.2, 0.4), isolate)
	// The leader's next lines are most likely about that follower.
	again.Nodes, again.At = away.Nodes, Trigger{Event: string(event.Log) + ":", In: string(Leader), Skip: g.rng.IntN(2), Within: ms(g.Model.Scale), After: ms(g.upTo(2 * delay))}
	g.slowLinks(p, at-g.Model.Scale/10, All, delay, g.Model.Scale)
	g.add(at, again)
	for _, kind := range g.someOf(p.commands)[:min(len(p.commands), g.rng.IntN(3))] {
		command := g.draw(kind)
		command.Aim, command.Duration = Same, ms(max(g.Model.Shortest, g.Model.Scale/10))
		command.At = Trigger{Event: string(event.InForce), Within: ms(2 * g.Model.Scale)}
		g.add(at, command)
	}
	return at + g.Model.Scale + g.rest()
}

// lag makes the links so slow, and so unevenly, that answers come when their election or their leader is past.
func (g *generator) lag(p palette, at time.Duration) time.Duration {
	g.slowLinks(p, at, All, g.scales(0.05, 0.25), 4*g.Model.Scale)
	// Datagrams, and requests on connections of their own, then overtake each other.
	some := g.draw(choose(g, p.slowLinks...))
	some.Aim, some.Share, some.Delay, some.Duration = All, 0.3, ms(g.scales(0.1, 0.6)), ms(3*g.Model.Scale)
	g.add(at, some)
	for end := at + 3*g.Model.Scale; at < end; at += g.scales(0.8, 1.6) {
		g.slowLinks(p, at, choose(g, One, Leader), g.scales(0.3, 1.5), g.scales(1, 2))
	}
	return at + g.Model.Scale
}

// straggle holds a follower's traffic until the sender may have given up on it, and releases it slowly. What was sent again
// on a new connection then comes before what was sent first. Often the leader goes meanwhile, and so cannot put that right.
func (g *generator) straggle(p palette, at time.Duration) time.Duration {
	f := g.shaped(choose(g, p.holds...), Follower, choose(g, g.scales(0.4, 0.6), g.scales(1, 3.7)), deaf, isolate)
	f.Delay = ms(g.scales(0.2, 0.6))
	g.add(at, f)
	if at += time.Duration(f.Duration) + g.upTo(time.Duration(f.Delay)); g.chance(0.5) {
		return at + time.Duration(f.Delay)
	}
	leader := g.shaped(g.mostlyCut(p), Leader, g.scales(3, 3.5), isolate)
	leader.AfterFailover = ms(g.scales(0.05, 0.2))
	g.add(at, leader)
	return at + g.expected(leader) + g.rest()
}
