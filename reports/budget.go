package reports

import (
	"encoding/json"
	"maps"
	"slices"
	"sort"
	"time"
)

// The most bytes that each part adds to a run's page. With the charts and the
// page's own text they stay under 5 MB. Only the witness has no budget.
const (
	faultBudget     = 1_200_000
	logBudget       = 800_000
	operationBudget = 500_000
	messageBudget   = 800_000
	porcupineBudget = 400_000
	eventBudget     = 100_000 // for each of leaders, exits, remarks and stalls
)

// excerpt is the part of a list that a page holds.
type excerpt[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total"`
}

// around returns views of the items nearest to some moments, as many as fit in a
// budget of JSON. The items are in the order of time, and so is the result.
func around[T, V any](items []T, at func(T) time.Duration, moments []time.Duration, budget int, view func(T) V) excerpt[V] {
	// Each moment has a window of items, and the windows take turns to grow by one.
	type window struct{ first, end int }
	windows := make([]window, len(moments))
	for i, moment := range moments {
		next := sort.Search(len(items), func(i int) bool { return at(items[i]) > moment })
		windows[i] = window{next, next}
	}
	views := map[int]V{}
	for turn := 0; len(views) < len(items); turn++ {
		w, moment := &windows[turn%len(moments)], moments[turn%len(moments)]
		i := w.end
		// Causes come first, so the past gets three times the reach of the future.
		if w.end == len(items) || w.first > 0 && moment-at(items[w.first-1]) <= 3*(at(items[w.end])-moment) {
			i = w.first - 1
		}
		w.first, w.end = min(w.first, i), max(w.end, i+1)
		if _, kept := views[i]; !kept {
			v := view(items[i])
			if budget -= jsonSize(v) + 1; budget < 0 {
				break
			}
			views[i] = v
		}
	}
	kept := excerpt[V]{make([]V, 0, len(views)), len(items)}
	for _, i := range slices.Sorted(maps.Keys(views)) {
		kept.Items = append(kept.Items, views[i])
	}
	return kept
}

// jsonSize is what a value adds to a page, where markup in its text is escaped.
func jsonSize[T any](v T) int {
	text, _ := json.Marshal(v) // views hold only text and integers
	return len(text)
}

func itself[T any](v T) T { return v }
