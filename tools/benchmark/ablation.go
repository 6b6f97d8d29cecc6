package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	searching "github.com/nemesis/nemesis/internal/search"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/verdict"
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

// measureAlone gives each scenario a campaign of its own on a raft server with all the hard bugs at once.
// That shows what it adds to a default campaign, which hunting each bug with each scenario would take a day to do.
func measureAlone() {
	bugs := hardBugs()
	if len(bugs) == 0 {
		fmt.Println("\nNo bug of raft was missed, so no scenario was run alone.")
		return
	}
	source, err := os.ReadFile(filepath.Join("targets", "catalog", "raft.yaml"))
	target := filepath.Join(*out, "hard-raft.yaml")
	if err == nil {
		err = os.WriteFile(target, []byte(strings.Replace(string(source), "{{.Bug}}", strings.Join(bugs, ","), 1)), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
	campaign := []string{"campaign", "--target", target, "--budget", budget.String(), "--shrink-budget", "1ms", "--corpus", filepath.Join(*out, "corpus"), "--seed", strconv.Itoa(*base)}
	// The scenarios that aim at events need a corpus that has some.
	whole, _ := nemesis[store.Campaign](campaign...)
	table("One scenario alone, on "+strings.Join(bugs, ", "), "Scenario", "Runs", "Violations", "Anomalies")
	yield("all together", whole.Runs())
	for _, scenario := range searching.ForServers() {
		if !strings.Contains(scenario, *alone) {
			continue
		}
		args := slices.Clone(campaign)
		for _, other := range searching.Scenarios() {
			if other != scenario {
				args = append(args, "--without", other)
			}
		}
		c, _ := nemesis[store.Campaign](args...)
		yield(scenario, slices.DeleteFunc(c.Runs(), func(b store.Brief) bool { return b.Scenario != scenario }))
	}
}

// hardBugs returns those that the flag names, or else those that the default search misses. Of two that replace the same rule, only the later acts.
func hardBugs() (bugs []string) {
	named := strings.FieldsFunc(*hard, func(r rune) bool { return r == ',' })
	for _, bug := range plantedBugs(raft()) {
		name := strings.TrimPrefix(bug, "raft/")
		if slices.Contains(named, name) || len(named) == 0 && !slices.ContainsFunc(searched(bug), func(h hunt) bool { return h.caught }) {
			bugs = append(bugs, name)
		}
	}
	if len(bugs) < len(named) {
		log.Fatalf("of the bugs in -hard, raft has only %q", bugs)
	}
	return bugs
}

func yield(name string, runs []store.Brief) {
	var anomalies []string
	for _, run := range runs {
		if run.Verdict == verdict.Violation {
			anomalies = append(anomalies, run.Anomaly)
		}
	}
	fmt.Printf("| %s | %d | %d | %s |\n", name, len(runs), len(anomalies), strings.Join(slices.Compact(slices.Sorted(slices.Values(anomalies))), ", "))
}
