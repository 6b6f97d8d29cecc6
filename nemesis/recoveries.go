package nemesis

import (
	"cmp"
	"slices"
	"time"

	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/event"
)

// These are the rounds of the pattern Mixed in which nodes come back: from a crash, or into the cluster.

// blackoutRounds crash most nodes at once, often while some of their disks lag.
func (g *generator) blackoutRounds(p palette) round {
	return func(at time.Duration) time.Duration {
		if g.chance(0.85) {
			slow, lead := g.draw(choose(g, p.slowDisks...)), g.scales(0.1, 0.3)
			slow.Aim, slow.FileIndex, slow.Calls, slow.Delay, slow.Duration = choose(g, Follower, Follower, Follower, Leader), 0, nil, ms(g.scales(0.05, 0.3)), ms(lead+g.Model.Scale/10)
			g.add(at, slow)
			if slow.Aim == Follower {
				slow.Nodes = slices.Clone(slow.Nodes)
				slices.Reverse(slow.Nodes)
				g.add(at, slow)
			}
			at += lead
		}
		f := g.outageOf(g.lastingCrash(p), choose(g, All, All, Majority), g.scales(0.02, 0.1))
		g.add(at, f)
		return at + time.Duration(f.Duration) + cmp.Or(g.Restart, g.Model.Scale) + g.scales(1.1, 1.6)
	}
}

// returnRounds keep a follower out until it is far behind, and crash it as it comes back.
func (g *generator) returnRounds(p palette) round {
	return func(at time.Duration) time.Duration {
		away := g.shaped(g.kind(slices.Concat(p.crashes, p.outages)), Follower, g.scales(1.5, 3), isolate)
		// Before that, its disk may fail now and then.
		if len(p.diskErrors) > 0 && g.chance(0.7) {
			failing := g.draw(choose(g, p.diskErrors...))
			failing.Aim, failing.FileIndex, failing.Share, failing.Duration = Follower, 0, choose(g, 0, 0.2, 0.2, 0.5), ms(g.scales(0.6, 1.2))
			g.add(at, failing)
			at += time.Duration(failing.Duration) * 9 / 10
			away.Aim, away.Duration = Same, max(away.Duration-failing.Duration, ms(max(g.Model.Shortest, g.Model.Scale/2)))
		}
		g.add(at, away)
		at += time.Duration(away.Duration)
		return at + g.crashOnReturn(p, at, 3) + g.rest()
	}
}

// crashOnReturn crashes the latest victim some times after its repair, and returns how long that takes.
// Each crash comes two syncs later in its recovery than the one before.
func (g *generator) crashOnReturn(p palette, repair time.Duration, times int) (took time.Duration) {
	back, syncs, passed := cmp.Or(g.Restart, g.Model.Scale), g.rng.IntN(2), 0
	for i := range times {
		f := g.outageOf(g.lastingCrash(p), Same, g.scales(0.01, 0.04))
		if took += back + time.Duration(f.Duration); f.Takes != "" && g.chance(0.6) {
			f.Takes = control.TakesTorn // what one node loses whole, the others still have
		}
		// They all count from now, and a sync at which one goes off is not counted by the next.
		passed += syncs + 2*i
		f.At = Trigger{Event: string(event.Sync) + ":", In: string(Same), Skip: passed, Within: ms(took + back + g.Model.Scale)}
		g.add(repair-time.Duration(times-i)*g.Model.Scale/30, f)
	}
	return took
}

// interruptedRounds run one of the target's commands after another, and crash a follower in the middle of each.
func (g *generator) interruptedRounds(p palette) round {
	return func(at time.Duration) time.Duration {
		for _, kind := range g.someOf(p.commands) {
			command, f := g.draw(kind), g.outageOf(choose(g, p.crashes...), Same, g.scales(0.01, 0.04))
			command.Aim, command.Duration = Follower, ms(max(g.Model.Shortest, g.Model.Scale/4))
			// The load seldom makes these calls, so they are the command's. If it makes none, the node is spared.
			call := choose(g, event.Create, event.Rename, event.Rename)
			f.At = Trigger{Event: string(call) + ":", In: string(Follower), Within: ms(g.Model.Scale)}
			g.add(at, f)
			g.add(at+g.Model.Scale/20, command)
			at += g.Model.Scale/2 + cmp.Or(g.Restart, g.Model.Scale)/2
		}
		return at + g.rest()
	}
}

// lastingCrash picks a crash, and mostly one that takes unsynced data.
func (g *generator) lastingCrash(p palette) Kind {
	lossy := only(p.crashes, func(k Kind) bool { return k.About().TracesDisk })
	return choose(g, slices.Concat(p.crashes, lossy, lossy)...)
}

// removalRound takes the leader out while a node is removed, or another node while that one joins again. The last of a run spares the leader.
func (g *generator) removalRound(p palette, at time.Duration, last bool) (next time.Duration) {
	removal := g.draw(g.kind(p.removals))
	removal.Aim, removal.Duration = choose(g, Follower, Follower, Follower, Leader), ms(max(g.Model.Shortest, g.scales(0.02, 0.2)))
	f, start := g.shaped(g.mostlyCut(p), Leader, g.scales(1.5, 2.1), isolate), g.scales(0.5, 0.9)
	switch {
	case last && len(g.Nodes) < 5:
		g.add(at, removal)
		return g.Length
	case last:
		f.Aim, f.Nodes, f.Duration = Follower, slices.Clone(removal.Nodes), ms(4*g.Model.Scale)
		slices.Reverse(f.Nodes)
		start = g.scales(0.01, 0.5)
	case g.chance(0.7):
		removal.Aim, removal.Duration = Follower, ms(start)+f.Duration
	default:
		start = g.scales(0.1, 1)
	}
	g.add(at, removal)
	g.add(at+start, f)
	return at + start + time.Duration(f.Duration) + cmp.Or(g.Restart, g.Model.Scale) + g.scales(1, 1.5)
}

// damageRound damages one node's files again and again until the end, when they hold the most.
func (g *generator) damageRound(p palette, at time.Duration) {
	for at = min(at, g.Length-2*g.Model.Scale); at < g.Length-g.Model.Scale/2; at += g.scales(0.6, 1) {
		f := g.draw(choose(g, p.damages...))
		f.Duration = ms(max(g.Model.Shortest, g.Model.Scale/20))
		g.add(max(at, 0), f)
	}
}
