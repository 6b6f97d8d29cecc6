package nemesis

import (
	"slices"
	"time"

	"github.com/nemesis/nemesis/internal/event"
)

// changeRounds are those of the pattern Changes. After every other change or so all nodes crash, which shows whether they have saved it.
func (g *generator) changeRounds(p palette) round {
	// That is about the time for a node to leave and to join again.
	change, changed := 2*g.Model.Scale+g.back(), false
	return func(at time.Duration) time.Duration {
		switch left := g.Length - at; {
		case changed && len(p.crashes) > 0 && g.chance(0.5):
			changed = false
			g.add(at, g.outageOf(choose(g, p.crashes...), All, g.scales(0.02, 0.1)))
			return at + g.back() + g.Model.Scale
		case left > 2*change && g.chance(0.5):
			changed = true
			return g.changeLeaderToo(p, at)
		case left > 2*change && len(p.cuts) > 0 && len(p.crashes) > 0 && g.chance(0.5):
			changed = true
			return g.slowJoin(p, at)
		case left < change && at > change:
			return g.Length // what the last change has left behind is for the calm phase to find
		}
		changed = true
		removal := g.removal(p)
		g.add(at+g.Model.Scale/10, removal)
		// Where the cluster can spare another node, that one misses the whole change.
		if len(g.Nodes) >= 5 {
			away := g.shaped(choose(g, slices.Concat(p.cuts, without(p.outages, p.pauses), p.outages[:1])...), Follower, change+g.Model.Scale, isolate)
			away.Nodes = reversed(removal.Nodes)
			g.add(at, away)
		}
		return at + change
	}
}

func (g *generator) removal(p palette) Fault {
	f := g.draw(g.kind(p.removals))
	f.Aim, f.Duration = choose(g, Follower, Follower, Follower, Follower, Leader), ms(max(g.Model.Shortest, g.scales(0.02, 0.2)))
	return f
}

// changeLeaderToo takes the leader out while a node is removed, or while that one leaves or joins.
func (g *generator) changeLeaderToo(p palette, at time.Duration) time.Duration {
	removal, f, start := g.removal(p), g.shaped(g.mostlyCut(p), Leader, g.scales(1.5, 2.1), isolate), g.scales(0.02, 1)
	if g.chance(0.6) {
		start = g.scales(0.5, 0.9)
		removal.Aim, removal.Duration = Follower, ms(start)+f.Duration
	}
	g.add(at, removal)
	g.add(at+start, f)
	return at + start + time.Duration(f.Duration) + g.back()
}

// slowJoin cuts a node off once it is removed, so that it is a member again long before it can catch up. The leader restarts meanwhile.
func (g *generator) slowJoin(p palette, at time.Duration) time.Duration {
	removal, restart := g.removal(p), g.outageOf(choose(g, p.crashes...), Leader, g.scales(0.01, 0.05))
	cut := g.shaped(g.losingCut(p), Same, 4*g.Model.Scale, isolate)
	removal.Aim, cut.At = Follower, Trigger{Event: string(event.InForce), Within: ms(3 * g.Model.Scale)}
	restart.At = Trigger{Event: string(event.InForce), Within: cut.At.Within, After: removal.Duration + ms(g.scales(0.4, 0.8))}
	cut.Duration = restart.At.After + ms(g.back()+g.scales(1, 1.5))
	g.add(at, removal)
	g.add(at, cut)
	g.add(at, restart)
	return at + time.Duration(cut.Duration) + g.Model.Scale
}
