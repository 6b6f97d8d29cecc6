package nemesis

import (
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/event"
)

// This file has the rounds of the pattern Mixed that upset an election.

// elections returns the classes of event that an election has. The first is the winner's last, and the second the one before that.
func (g *generator) elections() []string {
	if len(g.Elections) == 0 {
		return []string{string(event.Elected), string(event.NewTerm)}
	}
	return g.Elections
}

// lateCandidate starts an election, and keeps one of the nodes in it from hearing how it went until the next is over.
func (g *generator) lateCandidate(p palette, at time.Duration) time.Duration {
	scale, steps := g.Model.Scale, g.elections()
	earlier := steps[min(1, len(steps)-1):]
	leader := g.shaped(g.mostlyCut(p), Leader, 3*scale, isolate)
	late := g.shaped(g.keepingCut(p), Same, 4*scale, deaf)
	late.At = Trigger{Event: choose(g, earlier[0], earlier[0], earlier[0], choose(g, earlier...)), Follows: true, Within: ms(3 * scale)}
	late.Relieves, late.AfterFailover = true, ms(g.scales(0.02, 0.3))
	// Or the answers would be there before the cut is.
	if len(p.slowLinks) > 0 {
		g.slowLinks(p, at, All, g.scales(0.02, 0.04), 3*scale)
	}
	g.add(at, g.quietly(leader))
	g.deafen(p, at, late, g.scales(0.2, 0.4))
	return at + 3*scale + g.rest()
}

// contest restarts the leader while the links are slow, so that several nodes stand for election at once, and each node hears them all.
func (g *generator) contest(p palette, at time.Duration) time.Duration {
	f := g.shaped(choose(g, p.crashes...), Leader, g.scales(0.01, 0.05))
	f.OthersReadOnly = true
	g.add(at+g.Model.Scale/4, f)
	g.slowLinks(p, at+g.Model.Scale/2, All, g.scales(0.1, 0.25), g.scales(2, 2.5))
	return at + 3*g.Model.Scale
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
