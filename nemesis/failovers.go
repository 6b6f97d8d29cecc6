package nemesis

import (
	"slices"
	"time"

	"github.com/nemesis/nemesis/internal/event"
)

// These are the rounds of the pattern Mixed that build on a failover.

// deposeRounds keep the leader out until the others have moved on. It may be paused too, and wake while it is still cut off.
func (g *generator) deposeRounds(p palette) round {
	return func(at time.Duration) time.Duration {
		if others := without(p.stirs, slices.Concat(p.removals, p.damages)); len(others) > 0 && g.chance(map[bool]float64{false: 0.15, true: 0.5}[p.crashesDisks()]) {
			stir := g.draw(g.kind(others))
			stir.Duration = ms(max(g.Model.Shortest, g.scales(0.2, 0.6)))
			g.add(at, stir)
			at += g.scales(0.02, 0.8)
		}
		length := g.scales(1.45, 1.85)
		if g.chance(0.12) {
			length *= 2 // connections then time out, and a failover that takes longer than thought is measured
		}
		paused := len(p.pauses) > 0 && len(p.keeping) > 0 && g.chance(0.35)
		if len(p.slowLinks) > 0 && g.chance(map[bool]float64{false: 0.15, true: 0.4}[paused]) {
			// More is then on its way when the leader goes, and the next one takes longer to settle in.
			delay := g.scales(0.03, 0.08)
			g.slowLinks(p, at, All, delay, length+8*delay)
			at, length = at+3*delay, length+5*delay
		}
		f := g.outageOf(g.mostlyCut(p), Leader, length)
		if f.Shape != "" && g.chance(0.8) {
			f.Shape = isolate
		}
		if paused {
			// Answers to what it sent last wait for it, and arrive after it has taken new requests.
			start := g.scales(0.05, 0.25)
			pause := g.shaped(choose(g, p.pauses...), Same, length)
			f = g.outageOf(choose(g, p.keeping...), Leader, start+time.Duration(pause.Duration)+g.scales(0.1, 0.2))
			f.Shape = choose(g, deaf, deaf, isolate)
			g.add(at+start, pause)
		}
		g.add(at, f)
		at += time.Duration(f.Duration)
		if p.crashesDisks() {
			at += g.crashOnReturn(p, at, 1)
		}
		return at + g.rest()
	}
}

// huntRounds take out one leader after another, each at or soon after its election, and let the one before back in.
func (g *generator) huntRounds(p palette) round {
	return func(at time.Duration) time.Duration {
		kind, steps, won := g.mostlyCut(p), 2+g.rng.IntN(2), g.elections()[0]
		length := time.Duration(steps+1) * g.Model.Scale * 14 / 10
		if len(p.slowLinks) > 0 {
			g.slowLinks(p, at, All, g.scales(0.03, 0.09), length)
			at += g.Model.Scale / 10
		}
		for step := range steps + 1 {
			f := g.shaped(kind, Leader, g.Model.Scale*time.Duration(2+min(1, steps-step)), isolate, isolate, isolate, oneWay)
			if step == steps {
				f.Duration = ms(max(g.Model.Shortest, g.scales(1.2, 1.6)))
			}
			// All wait for one class of event, and so go off in their order.
			if step > 0 {
				f.Aim, f.Relieves = Same, true
				f.At = Trigger{Event: won, Within: ms(time.Duration(step+1) * g.Model.Scale * 3 / 2)}
				if won == string(event.Elected) {
					f.At.Skip = step - 1 // the harness, unlike an agent, shows an event to every fault that waits
				}
				if g.chance(0.6) {
					f.At.After = ms(g.scales(0.03, 0.3))
				}
			}
			g.add(at+time.Duration(step)*g.Model.Scale/20, f)
		}
		return at + length + g.rest()
	}
}

// elections returns the classes of event that an election has. The first is the winner's last.
func (g *generator) elections() []string {
	if len(g.Elections) == 0 {
		return []string{string(event.Elected), string(event.NewTerm)}
	}
	return g.Elections
}

// electionRounds start an election, and keep one of the nodes in it from hearing how it goes until the next is over.
func (g *generator) electionRounds(p palette) round {
	return func(at time.Duration) time.Duration {
		leader := g.shaped(choose(g, p.outages...), Leader, 2*g.Model.Scale, isolate)
		late := g.shaped(choose(g, slices.Concat(p.keeping, p.keeping, p.outages)...), Same, g.scales(2, 2.6), deaf, deaf, deaf, isolate)
		steps := g.elections()
		late.At, late.Relieves = Trigger{Event: choose(g, steps[min(1, len(steps)-1):]...), Within: ms(2 * g.Model.Scale)}, true
		g.add(at, leader)
		g.add(at+g.Model.Scale/10, late)
		return at + g.Model.Scale + time.Duration(late.Duration) + g.rest()
	}
}

// tieRounds pause every node until all their timers have run out, so that several stand for election at once.
func (g *generator) tieRounds(p palette) round {
	return func(at time.Duration) time.Duration {
		pause := g.shaped(choose(g, p.pauses...), All, g.scales(1.35, 1.5))
		leader := g.shaped(choose(g, p.outages...), Leader, time.Duration(pause.Duration)+choose(g, -g.Model.Scale/2, g.scales(0.1, 0.6)), isolate)
		g.add(at, leader)
		g.add(at+g.Model.Scale/10, pause)
		at += g.Model.Scale/10 + time.Duration(pause.Duration)
		if len(p.slowLinks) > 0 {
			g.slowLinks(p, at-g.Model.Scale/4, All, g.scales(0.04, 0.15), g.Model.Scale*3/2)
		}
		return at + g.scales(1.3, 1.8)
	}
}

// laggardRounds make the links so slow, and so unevenly, that answers come when their election or their leader is past.
func (g *generator) laggardRounds(p palette) round {
	return func(at time.Duration) time.Duration {
		g.slowLinks(p, at, All, g.scales(0.05, 0.25), 5*g.Model.Scale)
		for end := at + 4*g.Model.Scale; at < end; at += g.scales(0.8, 1.6) {
			g.slowLinks(p, at, choose(g, One, Leader), g.scales(0.3, 1.5), g.scales(1, 2))
		}
		return at + g.Model.Scale
	}
}

// rivalRounds have a follower lose a leader that the others still follow. It misses no write, so it could win.
func (g *generator) rivalRounds(p palette) round {
	return func(at time.Duration) time.Duration {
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
}

// handoverRounds run one of the target's commands while the leader is slow to hear of what follows from it.
func (g *generator) handoverRounds(p palette) round {
	return func(at time.Duration) time.Duration {
		for _, kind := range g.someOf(p.commands) {
			command := g.draw(kind)
			command.Duration = ms(max(g.Model.Shortest, g.Model.Scale/2))
			if len(p.slowLinks) > 0 && g.chance(0.9) {
				g.slowLinks(p, at, Leader, g.scales(0.08, 0.2), g.Model.Scale*4/5)
				g.add(at+g.scales(0.02, 0.1), command)
			} else {
				cut := g.shaped(g.mostlyCut(p), Leader, g.scales(0.4, 0.8), deaf, deaf, isolate)
				cut.ReadsOnly = true
				g.add(at+g.Model.Scale/4, cut)
				g.add(at+g.Model.Scale/4+choose[time.Duration](g, -1, 1)*g.scales(0.005, 0.05), command)
			}
			at += g.Model.Scale*2/3 + time.Duration(command.Duration)/2
		}
		return at
	}
}
