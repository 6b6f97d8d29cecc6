package nemesis

import (
	"cmp"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
)

// palette is a recipe's kinds, by what they do.
type palette struct {
	outages, cuts, crashes, pauses []Kind
	// keeping are the cuts after which the traffic still arrives, as long as neither end has given up, and losing are the others.
	// holds are those of the first sort that release one connection before another.
	keeping, losing, holds []Kind
	// lossy are the crashes that take unsynced data.
	lossy []Kind
	// stirs do something to a node and leave it in place. They include the commands, removals, disk errors and damage.
	stirs, commands, removals, diskErrors, damages []Kind
	// slowLinks and slowDisks only delay, skews make clocks wrong, and noise loses, repeats or reorders some of the traffic.
	slowLinks, slowDisks, skews, noise []Kind
}

func paletteOf(kinds []Kind) palette {
	having := func(traits ...history.Trait) []Kind {
		return only(kinds, func(k Kind) bool { return k.is(traits...) && !k.triggered() })
	}
	return palette{
		outages: only(kinds, Kind.Disrupts), cuts: having(history.Cut), crashes: having(history.Down), pauses: having(history.Paused),
		keeping:  only(having(history.Cut), func(k Kind) bool { return k.About().action != control.Reject }),
		losing:   only(having(history.Cut), func(k Kind) bool { return k.About().action == control.Reject }),
		holds:    only(having(history.Cut), func(k Kind) bool { return k.About().action == control.Hold }),
		lossy:    only(having(history.Down), func(k Kind) bool { return k.About().TracesDisk }),
		stirs:    only(kinds, func(k Kind) bool { return !k.Disrupts() && !k.onlyTiming() }),
		commands: having(history.Commanded), removals: having(history.Removed), diskErrors: having(history.Failing), damages: having(history.Damaged), slowDisks: having(history.Slowed), skews: having(history.Skewed),
		noise:     only(having(history.Disturbed), func(k Kind) bool { return !k.About().Delays }),
		slowLinks: only(having(history.Disturbed), func(k Kind) bool { return k.About().Delays }),
	}
}

// traced reports whether a run with these kinds sees the nodes' file calls.
func (p palette) traced() bool {
	return slices.ContainsFunc(slices.Concat(p.crashes, p.slowDisks, p.diskErrors), func(k Kind) bool { return k.About().TracesDisk })
}

// round draws some faults from a time on, and returns when the next round may begin.
type round func(at time.Duration) (next time.Duration)

// share is a sort of round, with how often it comes beside the others. It needs one of each of some sets of kinds.
type share struct {
	draw  func(p palette, at time.Duration) (next time.Duration)
	times int
	needs [][]Kind
}

func needing(sets ...[]Kind) [][]Kind { return sets }

// dealt returns rounds from a deck over which each share is spread evenly, so that even a short run has most sorts.
func (g *generator) dealt(p palette, shares ...share) round {
	type card struct {
		share
		place float64
	}
	shares = slices.DeleteFunc(shares, func(s share) bool {
		return slices.ContainsFunc(s.needs, func(kinds []Kind) bool { return len(kinds) == 0 })
	})
	var deck []card
	return func(at time.Duration) time.Duration {
		if len(deck) == 0 {
			for _, s := range shares {
				for i, offset := 0, g.rng.Float64(); i < s.times; i++ {
					deck = append(deck, card{s, (float64(i) + offset) / float64(s.times)})
				}
			}
			slices.SortFunc(deck, func(a, b card) int { return cmp.Compare(a.place, b.place) })
			// Or the first rounds would always be of the commonest sorts.
			cut := g.rng.IntN(len(deck))
			deck = slices.Concat(deck[cut:], deck[:cut])
		}
		next := deck[0]
		deck = deck[1:]
		return next.draw(p, at)
	}
}

// rest is about how long the cluster takes to settle after a repair. It only decides how many rounds fit in a run.
func (g *generator) rest() time.Duration {
	return choose(g, g.scales(0.01, 0.1), g.scales(0.15, 0.5))
}

// slowLinks delays the packets of some nodes for a time.
func (g *generator) slowLinks(p palette, at time.Duration, aim Aim, delay, length time.Duration) {
	f := g.draw(choose(g, p.slowLinks...))
	f.Aim, f.Delay, f.Duration, f.Share, f.TypeIndex, f.To = aim, ms(delay), ms(length), 0, 0, nil
	g.add(at, f)
}

// shaped draws an outage in which clients go on writing. If it is a cut, it has one of the shapes.
func (g *generator) shaped(kind Kind, aim Aim, length time.Duration, shapes ...Shape) Fault {
	f := g.outageOf(kind, aim, length)
	if f.ReadsOnly = false; f.Shape != "" {
		f.Shape = choose(g, shapes...)
	}
	return f
}

// mostlyCut picks an outage. All cuts have the same chance, since only one that ends connections surely loses messages.
func (g *generator) mostlyCut(p palette) Kind {
	return choose(g, slices.Concat(p.cuts, p.cuts, p.outages)...)
}

// someOf returns up to three of the kinds, in any order.
func (g *generator) someOf(kinds []Kind) []Kind {
	kinds = slices.Clone(kinds)
	g.rng.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	return kinds[:min(len(kinds), 3)]
}

// reversed returns the nodes in the order in which an aim picks another victim.
func reversed(nodes []string) []string {
	nodes = slices.Clone(nodes)
	slices.Reverse(nodes)
	return nodes
}
