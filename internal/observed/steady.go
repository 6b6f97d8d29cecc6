package observed

import (
	"cmp"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
)

// Steady reports whether a span gave the cluster its due time to recover: nearly
// all of it free of stalls, and a third in one stretch. Stalls that are short but
// frequent can break every election, and are the mark of a starved machine.
func Steady(h *history.History, from, to, due time.Duration) bool {
	free, longest := Unstalled(h.Stalls, from, to)
	return free >= due*9/10 && longest >= due/3
}

// Unstalled returns how much of a span was free of stalls, and the longest stretch of that.
func Unstalled(stalls []history.Stall, from, to time.Duration) (free, longest time.Duration) {
	stalls = append(slices.Clone(stalls), history.Stall{Start: to, End: to})
	slices.SortFunc(stalls, func(a, b history.Stall) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range stalls {
		stretch := max(0, min(s.Start, to)-from)
		free, longest, from = free+stretch, max(longest, stretch), max(from, s.End)
	}
	return free, longest
}
