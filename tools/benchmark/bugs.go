package main

import (
	"fmt"
	"hash/crc32"
	"log"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/internal/store"
	faults "github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/targets"
	"github.com/nemesis/nemesis/targets/catalog"
	"github.com/nemesis/nemesis/targets/reference"
	"github.com/nemesis/nemesis/verdict"
)

// hunt is one campaign for one bug.
type hunt struct {
	caught        bool
	took          time.Duration
	dir, scenario string
}

// plantedBugs returns each bug of some targets as TARGET/BUG.
func plantedBugs(of ...targets.Target) (bugs []string) {
	for _, t := range of {
		for _, b := range t.Info().Bugs {
			bugs = append(bugs, t.Info().Name+"/"+b.Name)
		}
	}
	return matching(bugs)
}

func raft() targets.Target {
	t, err := catalog.Find("raft")
	if err != nil {
		log.Fatal(err)
	}
	return t
}

func matching(bugs []string) []string {
	return slices.DeleteFunc(bugs, func(bug string) bool { return !strings.Contains(bug, *match) })
}

// search runs a campaign for each seed. A catch counts only if its schedule is no violation without the bug.
func search(name string, flags ...string) (hunts []hunt) {
	target, bug, _ := strings.Cut(name, "/")
	if *without != "" {
		for scenario := range strings.SplitSeq(*without, ";") {
			flags = append(flags, "--without", scenario)
		}
	}
	for i := range *seeds {
		// Each bug has seeds of its own, or one lucky first run would count for many.
		seed := (i+1)**base + 1000*int(crc32.ChecksumIEEE([]byte(name))%1000)
		c, took := nemesis[store.Campaign](append([]string{"campaign", "--target", target, "--bug", bug, "--fail-fast", "--budget", budget.String(), "--seed", strconv.Itoa(seed)}, flags...)...)
		h, runs := hunt{took: *budget}, c.Runs()
		if i := slices.IndexFunc(runs, func(b store.Brief) bool { return b.Verdict == verdict.Violation }); i >= 0 {
			dir := filepath.Join(c.Dir, runs[i].Dir)
			if control, _ := nemesis[store.Result]("replay", dir, "--target", target); control.Verdict != verdict.Violation {
				h = hunt{caught: true, took: took, dir: dir, scenario: runs[i].Scenario}
			}
		}
		hunts = append(hunts, h)
	}
	return hunts
}

// searches keeps the hunts of the default search, which several parts use.
var searches sync.Map

func searched(bug string) []hunt {
	once, _ := searches.LoadOrStore(bug, sync.OnceValue(func() []hunt { return search(bug) }))
	return once.(func() []hunt)()
}

func tally(hunts []hunt) (caught int, typical, total time.Duration) {
	var times []time.Duration
	for _, h := range hunts {
		if times, total = append(times, h.took), total+h.took; h.caught {
			caught++
		}
	}
	return caught, median(times), total
}

func measureBugs(bugs []string) {
	results := each(*jobs, bugs, searched)
	table("Time to a violation", "Bug", "Caught", "Median", "Scenarios")
	found := 0
	for i, hunts := range results {
		caught, typical, _ := tally(hunts)
		var scenarios []string
		for _, h := range hunts {
			if h.caught && !slices.Contains(scenarios, h.scenario) {
				scenarios = append(scenarios, h.scenario)
			}
		}
		fmt.Printf("| `%s` | %d of %d | %s | %s |\n", bugs[i], caught, len(hunts), secs(typical), strings.Join(scenarios, "; "))
		// A run that is under way when the budget ends may still catch the bug.
		if inTime := slices.DeleteFunc(slices.Clone(hunts), func(h hunt) bool { return !h.caught || h.took > *budget }); 2*len(inTime) > len(hunts) {
			found++
		}
	}
	_, typical, _ := tally(slices.Concat(results...))
	fmt.Printf("\n%d of %d bugs were caught within %s in most of their campaigns. The median over all campaigns is %s.\n", found, len(bugs), secs(*budget), secs(typical))
}

// measureBaseline compares the search with Jepsen's default pace. Its bugs are
// the first ten that kills, pauses and partitions can show, and contention alone cannot.
func measureBaseline() {
	bugs := matching([]string{
		"paxos/stale-read", "paxos/small-quorum", "paxos/no-fsync", "paxos/ignore-reported", "paxos/early-read",
		"paxos/double-apply", "paxos/false-failure", "paxos/snapshot-skew", "basic-paxos/last-value", "basic-paxos/amnesia",
	})
	ours := each(*jobs, bugs, searched)
	theirs := each(2**jobs, bugs, func(bug string) []hunt {
		return search(bug, "--faults", "kill,pause,partition", "--fault-interval", "10s")
	})
	row := func(name string, ours, theirs []hunt) {
		caught, typical, total := tally(ours)
		baseCaught, baseTypical, baseTotal := tally(theirs)
		fmt.Printf("| %s | %d of %d | %s | %d of %d | %s | %.1f |\n",
			name, caught, len(ours), secs(typical), baseCaught, len(theirs), secs(baseTypical), float64(baseTotal)/float64(total))
	}
	table("Against one fault every 10 s", "Bug", "Caught", "Median", "Baseline caught", "Baseline median", "Ratio of total times")
	for i, bug := range bugs {
		row("`"+bug+"`", ours[i], theirs[i])
	}
	row("All", slices.Concat(ours...), slices.Concat(theirs...))
}

// measureShrinking shrinks the first catch of each bug in paxos and in raft, and replays the result.
func measureShrinking() {
	const replays = 10
	bugs := slices.DeleteFunc(plantedBugs(append(reference.All(), raft())...), func(bug string) bool { return !strings.HasPrefix(bug, "paxos/") && !strings.HasPrefix(bug, "raft/") })
	rows := each(*jobs, bugs, func(bug string) string {
		hunts := searched(bug)
		i := slices.IndexFunc(hunts, func(h hunt) bool { return h.caught })
		if i < 0 {
			return "not caught | | | "
		}
		original, err := store.LoadResult(hunts[i].dir)
		if err != nil {
			return err.Error() + " | | | "
		}
		small, took := nemesis[store.Result]("shrink", hunts[i].dir)
		failed := 0
		for range replays {
			if r, _ := nemesis[store.Result]("replay", "--fail-fast", small.Dir); r.Verdict == verdict.Violation {
				failed++
			}
		}
		schedule, err := faults.ReadSchedule(filepath.Join(small.Dir, store.ScheduleFile))
		if err != nil {
			return err.Error() + " | | | "
		}
		return fmt.Sprintf("%d | %d, in %s | %s | %d of %d", original.Faults.Injected, len(schedule.Faults), prose.Count(max(schedule.Rounds, 1), "round"), secs(took), failed, replays)
	})
	table("Shrinking", "Bug", "Faults before", "Faults after", "Time", "Replays that fail")
	for i, row := range rows {
		fmt.Printf("| `%s` | %s |\n", bugs[i], row)
	}
}
