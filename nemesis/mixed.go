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
	// keeping are the cuts after which the traffic still arrives, as long as neither end has given up.
	keeping []Kind
	// stirs do something to a node and leave it in place. They include the commands, removals, disk errors and damage.
	stirs, commands, removals, diskErrors, damages []Kind
	// slowLinks and slowDisks only delay, and skews make clocks wrong.
	slowLinks, slowDisks, skews []Kind
}

func paletteOf(kinds []Kind) palette {
	having := func(traits ...history.Trait) []Kind {
		return only(kinds, func(k Kind) bool { return k.is(traits...) && !k.triggered() })
	}
	return palette{
		outages: only(kinds, Kind.Disrupts), cuts: having(history.Cut), crashes: having(history.Down), pauses: having(history.Paused),
		keeping:  only(having(history.Cut), func(k Kind) bool { return k.About().action != control.Reject }),
		stirs:    only(kinds, func(k Kind) bool { return !k.Disrupts() && !k.is(history.Disturbed, history.Slowed, history.Skewed) }),
		commands: having(history.Commanded), removals: having(history.Removed), diskErrors: having(history.Failing), damages: having(history.Damaged), slowDisks: having(history.Slowed), skews: having(history.Skewed),
		slowLinks: only(having(history.Disturbed), func(k Kind) bool { return k.About().Delays }),
	}
}

// round draws some faults from a time on, and returns when the next round may begin.
type round func(at time.Duration) (next time.Duration)

// share is a sort of round, with how often it comes beside the others. It needs one of some kinds.
type share struct {
	rounds func(palette) round
	times  int
	needs  []Kind
}

func (g *generator) shares(p palette) []share {
	if p.crashesDisks() {
		return []share{{g.deposeRounds, 1, p.outages}, {g.blackoutRounds, 2, p.crashes}, {g.returnRounds, 2, p.crashes}, {g.interruptedRounds, 2, p.commands}}
	}
	return []share{
		{g.deposeRounds, 10, p.outages}, {g.huntRounds, 3, p.outages}, {g.rivalRounds, 2, p.cuts}, {g.handoverRounds, 2, p.commands},
		{g.electionRounds, 1, p.cuts}, {g.tieRounds, 1, p.pauses}, {g.laggardRounds, 1, p.slowLinks},
	}
}

// crashesDisks reports whether a run has crashes, and watches the nodes' files.
func (p palette) crashesDisks() bool { return len(p.crashes) > 0 && len(p.slowDisks) > 0 }

// deal spreads the rounds of each share evenly over a deck, so that even a short run has most sorts.
func (g *generator) deal(p palette) (deck []round) {
	type card struct {
		round
		place float64
	}
	var cards []card
	for _, s := range g.shares(p) {
		for i, offset := 0, g.rng.Float64(); i < s.times && len(s.needs) > 0; i++ {
			cards = append(cards, card{s.rounds(p), (float64(i) + offset) / float64(s.times)})
		}
	}
	for _, c := range slices.SortedFunc(slices.Values(cards), func(a, b card) int { return cmp.Compare(a.place, b.place) }) {
		deck = append(deck, c.round)
	}
	return deck
}

func (g *generator) mixedRounds(p palette) round {
	var deck []round
	// What a change of membership has broken may need a later fault to show, or be repaired by one. So it comes first or last.
	// Damage comes last, since it may take its node out for good.
	opens := len(p.removals) > 0 && g.chance(0.55)
	closes := len(p.removals) > 0 && (!opens || g.chance(0.2))
	return func(at time.Duration) time.Duration {
		if opens {
			opens = false
			return g.removalRound(p, at, false)
		} else if closes && g.Length-at < 4*g.Model.Scale {
			g.removalRound(p, at, true)
			return g.Length
		} else if len(p.damages) > 0 && g.Length-at < 4*g.Model.Scale {
			g.damageRound(p, at)
			return g.Length
		}
		if len(deck) == 0 {
			deck = g.deal(p)
		}
		next := deck[0]
		deck = deck[1:]
		return next(at)
	}
}

// rest is the time from a repair to the next round. Without one, that round finds a node that is still behind.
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
