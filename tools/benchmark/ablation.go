package main

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// measureAblation takes each scenario out in turn, and hunts again the bugs that it caught in the parts before.
// The other bugs are left out, since the search did not need that scenario for them.
func measureAblation() {
	caughtBy := map[string][]string{}
	searches.Range(func(bug, _ any) bool {
		for _, h := range searched(bug.(string)) {
			if h.caught && h.scenario != "" && !slices.Contains(caughtBy[h.scenario], bug.(string)) {
				caughtBy[h.scenario] = append(caughtBy[h.scenario], bug.(string))
			}
		}
		return true
	})
	table("Without one scenario", "Scenario", "Its bugs", "Their time with it", "Caught without it", "Their time without it")
	for _, scenario := range slices.Sorted(maps.Keys(caughtBy)) {
		bugs := slices.Sorted(slices.Values(caughtBy[scenario]))
		_, _, with := tally(slices.Concat(each(1, bugs, searched)...))
		hunts := slices.Concat(each(*jobs, bugs, func(bug string) []hunt { return search(bug, "--without", scenario) })...)
		caught, _, without := tally(hunts)
		n := time.Duration(*seeds)
		fmt.Printf("| %s | %d | %s | %d of %d | %s |\n", scenario, len(bugs), secs(with/n), caught, len(hunts), secs(without/n))
	}
}
