package nemesis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nemesis/nemesis/history"
)

var (
	aims   = []Aim{One, Leader, Follower, Minority, Majority, All, Same, Other}
	shapes = []Shape{isolate, halves, bridge, ring, oneWay, deaf}
)

// victims returns whom a fault hits, and the whole cluster with them first.
// The leader is empty if none is known; the first node then stands in.
func (f Fault) victims(nodes []string, leader string) (victims, order []string) {
	order = slices.Concat(f.Nodes, without(nodes, f.Nodes))
	if slices.Contains(order, leader) {
		if f.Aim == Leader || f.LeaderFirst {
			order = slices.Concat([]string{leader}, without(order, []string{leader}))
		} else if f.Aim == Follower {
			order = append(without(order, []string{leader}), leader)
		}
	}
	count := len(f.Nodes)
	switch f.Aim {
	case One, Leader, Follower, Same, Other:
		count = 1
	case Minority:
		count = max(1, (len(order)-1)/2)
	case Majority:
		count = len(order)/2 + 1
	case All:
		count = len(order)
	}
	return order[:count], order
}

// beside returns the fault with its order of nodes turned so that the aims Same and Other go by a node, if that is among them.
func (f Fault) beside(node string, nodes []string) Fault {
	rest := without(slices.Concat(f.Nodes, without(nodes, f.Nodes)), []string{node})
	switch {
	case !slices.Contains(nodes, node):
	case f.Aim == Same:
		f.Nodes = slices.Concat([]string{node}, rest)
	case f.Aim == Other:
		f.Nodes = append(rest, node)
	}
	return f
}

// links returns the directions that a partition cuts, and the nodes that it
// sets apart. The order is the whole cluster, with the victims first.
func (s Shape) links(victims, order []string) (links []history.Link, apart []string) {
	n := len(order)
	rest := without(order, victims)
	switch s {
	case oneWay:
		return between(victims, order), victims
	case deaf:
		return between(order, victims), victims
	case halves:
		return apartFrom(order[:n/2], order[n/2:]), order[:n/2]
	case bridge:
		return apartFrom(order[:n/2], order[n/2+1:]), order[:n/2]
	case ring:
		// Each node reaches its nearest neighbours on both sides, just enough for a majority.
		reach := (n/2 + 1) / 2
		for i, a := range order {
			for j, b := range order {
				if min((i-j+n)%n, (j-i+n)%n) > reach {
					links = append(links, history.Link{From: a, To: b})
				}
			}
		}
		return links, nil
	}
	if len(rest) == 0 {
		return between(order, order), order
	}
	return apartFrom(victims, rest), victims
}

// needsNoVictims reports whether the shape divides the cluster by its order alone.
func (s Shape) needsNoVictims() bool { return s == halves || s == bridge || s == ring }

// describe puts a partition into words, given its victims in words.
func (s Shape) describe(who string, order []string) string {
	n := len(order)
	switch s {
	case oneWay:
		return "drop all that is sent by " + who
	case deaf:
		return "drop all that is sent to " + who
	case halves:
		return fmt.Sprintf("split %s from %s", list(order[:n/2]), list(order[n/2:]))
	case bridge:
		return fmt.Sprintf("split %s from %s, with %s as a bridge", list(order[:n/2]), list(order[n/2+1:]), order[n/2])
	case ring:
		return "leave only neighbours connected in the ring " + strings.Join(order, "-")
	}
	return "isolate " + who
}

func between(from, to []string) []history.Link {
	var links []history.Link
	for _, a := range from {
		for _, b := range to {
			if a != b {
				links = append(links, history.Link{From: a, To: b})
			}
		}
	}
	return links
}

func apartFrom(a, b []string) []history.Link { return append(between(a, b), between(b, a)...) }

func without[T comparable](all, drop []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return slices.Contains(drop, one) })
}

func list(nodes []string) string { return strings.Join(slices.Sorted(slices.Values(nodes)), ", ") }

// around returns every link from or to the victims.
func around(victims, nodes []string) []history.Link {
	return append(between(nodes, victims), between(victims, without(nodes, victims))...)
}
