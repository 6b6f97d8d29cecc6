package nemesis

import (
	"slices"
	"time"
)

// storm lays message faults on all nodes for the rest of a dense schedule, and
// returns the kinds that are left to come one by one. Many bugs need a message to
// be late or lost just as something else happens.
func (g *generator) storm(kinds []Kind, from time.Duration) []Kind {
	g.flickers = g.chance(0.8)
	left := slices.Clone(kinds)
	for _, kind := range kinds {
		f := Fault{Kind: kind, Aim: All, Duration: ms(g.Length)}
		switch {
		case kind == MessageReorder:
			// More than a little only slows the cluster down, and then less happens.
			f.Share, f.Delay = 0.25, ms(g.scales(0.12, 0.5))
			g.add(from, f)
		case kind == MessageDuplicate:
			f.Share, f.Delay = choose(g, 0.25, 0.5), ms(g.scales(0.01, 0.5))
			g.add(from, f)
		case kind == MessageDelay:
			f.Delay = ms(g.scales(0.6, 1.2))
			g.sweep(from, f)
		case kind == MessageDrop && g.chance(0.5):
			g.sweep(from, f)
		case kind == MessageDrop:
			f.Share = choose(g, 0.15, 0.3)
			g.add(from, f)
		default:
			continue
		}
		if len(left) > 1 && g.chance(0.9) {
			left = slices.DeleteFunc(left, func(k Kind) bool { return k == kind })
		}
	}
	return left
}

// sweep has a fault act on each type of message in turn.
func (g *generator) sweep(from time.Duration, f Fault) {
	f.TypeIndex, f.Duration = g.typeIndex(), ms(g.scales(2, 4))
	for at := from; at < g.Length; at += time.Duration(f.Duration) {
		g.add(at, f)
		f.TypeIndex++
	}
}
