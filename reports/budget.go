package reports

import (
	"encoding/json"
	"slices"
	"sort"
	"time"
)

// The most bytes that each part adds to a run's page. With the charts and the
// page's own text they stay under 5 MB. Only the witness has no budget.
const (
	faultBudget     = 1_200_000
	logBudget       = 800_000
	operationBudget = 600_000
	messageBudget   = 500_000
	porcupineBudget = 400_000
	eventBudget     = 100_000 // for each of leaders, exits, remarks and stalls
)

// excerpt is the part of a list that a page holds.
type excerpt[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total"`
}

// around returns views of the items nearest to a moment, as many as fit in a
// budget of JSON. The items are in the order of time, and so is the result.
func around[T, V any](items []T, at func(T) time.Duration, moment time.Duration, budget int, view func(T) V) excerpt[V] {
	next := sort.Search(len(items), func(i int) bool { return at(items[i]) > moment })
	previous := next - 1
	before, after := []V{}, []V{}
	for previous >= 0 || next < len(items) {
		// Causes come first, so the past gets three times the reach of the future.
		back := next == len(items) || previous >= 0 && moment-at(items[previous]) <= 3*(at(items[next])-moment)
		i, side := next, &after
		if back {
			i, side = previous, &before
			previous--
		} else {
			next++
		}
		v := view(items[i])
		if budget -= jsonSize(v) + 1; budget < 0 {
			break
		}
		*side = append(*side, v)
	}
	slices.Reverse(before)
	return excerpt[V]{append(before, after...), len(items)}
}

// jsonSize is what a value adds to a page, where markup in its text is escaped.
func jsonSize[T any](v T) int {
	text, _ := json.Marshal(v) // views hold only text and integers
	return len(text)
}

func itself[T any](v T) T { return v }
