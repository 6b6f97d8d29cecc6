package nemesis

import (
	"slices"
	"strings"
	"time"

	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/event"
)

// recoveryRounds are those of the pattern Recoveries.
func (g *generator) recoveryRounds(p palette) round {
	rounds := g.dealt(p,
		share{g.blackout, 3, nil},
		share{g.comeBack, 3, nil},
		share{g.interrupt, 2, needing(p.commands)},
		share{g.tear, 2, needing(p.slowDisks, p.lossy)},
		share{g.formerLeader, 1, nil},
	)
	return func(at time.Duration) time.Duration {
		// Damage lasts, so it comes last.
		if left := g.Length - at; len(p.damages) > 0 && len(g.Nodes) < 5 && left < 8*g.Model.Scale && at > left {
			start := min(at, g.Length-4*g.Model.Scale)
			for _, f := range g.faults {
				start = max(start, time.Duration(f.Start)+time.Millisecond)
			}
			g.damageLastCopy(p, start)
			return g.Length
		}
		return rounds(at)
	}
}

// tear slows a node's syncs until each has many writes, and cuts its power just before one.
func (g *generator) tear(p palette, at time.Duration) time.Duration {
	node, delay := choose(g, g.Model.among(Fault{Aim: Follower}, g.Nodes)...), g.scales(0.25, 0.4)
	slow, f := g.draw(choose(g, p.slowDisks...)), g.outageOf(choose(g, p.lossy...), Same, g.scales(0.01, 0.04))
	slow.Aim, slow.Nodes, slow.FileIndex, slow.Calls, slow.Delay, slow.Duration = "", []string{node}, 0, []control.DiskCall{control.Syncs}, ms(delay), ms(2*delay)
	f.At, f.Takes = Trigger{Event: string(event.Sync) + ":", In: node, Within: ms(2 * g.Model.Scale)}, control.TakesTorn
	g.add(at, slow)
	g.add(at+delay*3/4, f)
	return at + 2*delay + g.back()
}

// damageLastCopy has a follower miss some writes, and then damages the files of another as the leader goes. Only the damaged node could tell of those writes.
func (g *generator) damageLastCopy(p palette, at time.Duration) {
	damage, away := g.draw(choose(g, p.damages...)), g.shaped(g.mostlyCut(p), Follower, 2*g.Model.Scale, isolate)
	leader := g.shaped(g.mostlyCut(p), Leader, 3*g.Model.Scale+g.back(), isolate)
	damage.Duration, away.Nodes = ms(max(g.Model.Shortest, g.Model.Scale/20)), append(without(away.Nodes, damage.Nodes), damage.Nodes...)
	leader.Relieves, leader.AfterFailover = true, ms(g.scales(0.1, 0.3))
	g.add(at, away)
	at += g.scales(0.4, 0.6)
	g.add(at, leader)
	g.add(at, damage)
}

// blackout crashes most nodes at once, often while some of their disks lag.
func (g *generator) blackout(p palette, at time.Duration) time.Duration {
	lagging := choose(g, Follower, Follower, Follower, Leader)
	if len(p.slowDisks) > 0 && g.chance(0.85) {
		slow, lead := g.draw(choose(g, p.slowDisks...)), g.scales(0.15, 0.4)
		slow.Aim, slow.FileIndex, slow.Calls, slow.Delay, slow.Duration = lagging, 0, nil, ms(g.scales(0.05, 0.3)), ms(lead+g.Model.Scale/5)
		g.add(at, slow)
		if lagging == Follower {
			slow.Nodes = reversed(slow.Nodes)
			g.add(at, slow)
		}
		at += lead
	}
	f := g.outageOf(g.lastingCrash(p), choose(g, All, All, All, Majority), g.scales(0.02, 0.1))
	g.add(at, f)
	length := time.Duration(f.Duration) + g.back() + g.scales(1.2, 1.6)
	// The leader has the most on its disk, and would hide what the others have lost.
	if f.Aim == All && lagging == Follower && g.chance(0.9) {
		last := g.outageOf(choose(g, p.crashes...), Leader, length+g.Model.Scale)
		last.AfterFailover = ms(g.scales(0.05, 0.2))
		g.add(at+g.Model.Scale/20, last)
	}
	return at + length
}

// comeBack keeps a follower out until it is far behind, and crashes it as it comes back.
func (g *generator) comeBack(p palette, at time.Duration) time.Duration {
	away := g.shaped(g.kind(slices.Concat(p.crashes, p.outages)), Follower, g.scales(1.5, 3), isolate)
	// Before that, its disk may fail now and then.
	if len(p.diskErrors) > 0 && g.chance(0.6) {
		failing := g.draw(choose(g, p.diskErrors...))
		failing.Aim, failing.FileIndex, failing.Share, failing.Duration = Follower, 0, choose(g, 0, 0.2, 0.2, 0.5), ms(g.scales(0.6, 1.2))
		g.add(at, failing)
		at += time.Duration(failing.Duration) * 9 / 10
		away.Aim, away.Duration = Same, max(away.Duration-failing.Duration, ms(max(g.Model.Shortest, g.Model.Scale/2)))
	}
	g.add(at, away)
	at += time.Duration(away.Duration)
	// The first syncs are those of its start, and may be few or dozens. The later ones are of what it has missed.
	odd := g.rng.IntN(2)
	syncs := []int{odd, odd + 2, odd + 4, 8 << g.rng.IntN(3) * (4 + g.rng.IntN(4)) / 4}
	return at + g.crashOnReturn(p, at, syncs[g.rng.IntN(2):]...) + g.rest()
}

// formerLeader deposes the leader, and crashes it as it gives up what only it has.
func (g *generator) formerLeader(p palette, at time.Duration) time.Duration {
	if g.chance(0.5) {
		at = g.stir(p, at)
	}
	f := g.shaped(g.mostlyCut(p), Leader, g.scales(1.5, 2), isolate)
	g.add(at, f)
	at += time.Duration(f.Duration)
	return at + g.crashOnReturn(p, at, g.rng.IntN(2)) + g.rest()
}

// crashOnReturn crashes the latest victim some times after its repair, and returns how long that takes.
// If its file calls can be seen, each crash lets so many of its syncs pass first.
func (g *generator) crashOnReturn(p palette, repair time.Duration, syncs ...int) (took time.Duration) {
	for i, skip := range syncs {
		f := g.outageOf(g.lastingCrash(p), Same, g.scales(0.01, 0.04))
		if !p.traced() {
			g.add(repair+took+g.back()/3+g.upTo(g.back()), f)
			took += g.back() + time.Duration(f.Duration)
			continue
		}
		if took += g.back() + time.Duration(f.Duration); f.Takes != "" && g.chance(0.7) {
			f.Takes = control.TakesTorn // what one node loses whole, the others still have
		}
		f.At = Trigger{Event: string(event.Sync) + ":", In: string(Same), Follows: i > 0, Skip: skip, Within: ms(2*took + g.back() + 4*g.Model.Scale)}
		g.add(repair-g.Model.Scale/30, f)
	}
	return took
}

// interrupt runs one of the target's commands after another, and crashes a follower in the middle of each, or just after.
func (g *generator) interrupt(p palette, at time.Duration) time.Duration {
	for _, kind := range g.someOf(p.commands) {
		command, f := g.draw(kind), g.outageOf(choose(g, p.crashes...), Same, g.scales(0.01, 0.04))
		command.Aim, command.Duration = Follower, ms(max(g.Model.Shortest, g.Model.Scale/4))
		g.add(at+g.Model.Scale/20, command)
		if p.traced() && g.chance(0.8) {
			// The load seldom makes these calls, so they are the command's. If it makes none, the node is spared.
			call := choose(g, event.Create.Of(""), event.Rename.Of(""), event.Rename.Of(""), event.Write.Of("tmp"), event.Write.Of("tmp"), event.Sync.Of("tmp"))
			f.At = Trigger{Event: strings.TrimSpace(string(call)), In: string(Follower), Within: ms(g.Model.Scale)}
			g.add(at, f)
		} else {
			g.add(at+g.Model.Scale/20+g.scales(0.02, 0.3), f)
		}
		at += g.Model.Scale/2 + g.back()/2
	}
	return at + g.rest()
}

// lastingCrash picks a crash, and mostly one that takes unsynced data.
func (g *generator) lastingCrash(p palette) Kind {
	return choose(g, slices.Concat(p.crashes, p.lossy, p.lossy)...)
}
