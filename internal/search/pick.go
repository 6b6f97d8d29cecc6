package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// weighted is one of several choices, with how often it comes beside the others.
type weighted[T any] struct {
	value  T
	weight int
}

// pick returns the zero value if there is nothing to pick from.
func pick[T any](rng *rand.Rand, from []weighted[T]) (picked T) {
	total := 0
	for _, w := range from {
		if total += w.weight; w.weight > 0 && rng.IntN(total) < w.weight {
			picked = w.value
		}
	}
	return picked
}

// alike gives all values the same weight.
func alike[T any](values []T) (all []weighted[T]) {
	for _, value := range values {
		all = append(all, weighted[T]{value, 1})
	}
	return all
}

// turns has, for each value of each choice, how many turns it is owed.
type turns map[string]float64

// inTurn picks among the values that have had less than their share of a choice. A campaign has few runs,
// and chance alone would give one value twice its share and leave another out.
func inTurn[T any](rng *rand.Rand, owed turns, choice string, from []weighted[T]) T {
	total := 0
	for _, w := range from {
		total += w.weight
	}
	from = slices.Clone(from)
	for i, w := range from {
		if key := fmt.Sprint(choice, "=", w.value); w.weight > 0 {
			owed[key] += float64(w.weight) / float64(total)
			from[i].weight = 1 + int(1e6*max(0, owed[key])*max(0, owed[key]))
		}
	}
	picked := pick(rng, from)
	owed[fmt.Sprint(choice, "=", picked)]--
	return picked
}
