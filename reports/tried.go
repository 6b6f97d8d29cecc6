package reports

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
)

// tried is what the search of one entry drew and reached.
type tried struct {
	Entry string
	// Novelty says whether new behaviour was still turning up, and Bars has its amount for each stretch of runs.
	Novelty   string
	Bars      []bar
	Scenarios []scenarioRow
	// Hit are the events at which faults went off, and Others the rarest of the rest.
	Hit, Others []eventRow
	More        int
	Never       []string
	Runs        []store.Brief
}

type bar struct {
	// Height is in percent.
	Height int
	Title  string
}

type scenarioRow struct {
	Name              string
	Tally             tally
	Runs, Faults, New int
}

type eventRow struct {
	Class       string
	Seen, Runs  int
	Hit, During string
}

// triedBy returns false for an entry whose record has no draws.
func triedBy(e store.Entry) (tried, bool) {
	const mostRuns = 500
	if !slices.ContainsFunc(e.Runs, func(b store.Brief) bool { return b.Drew.Nodes > 0 }) {
		return tried{}, false
	}
	t := tried{Entry: e.Name, Novelty: novelty(e), Bars: bars(byEnd(e.Runs)), Runs: e.Runs[:min(len(e.Runs), mostRuns)]}
	byName := map[string][]store.Brief{}
	for _, run := range e.Runs {
		name := cmp.Or(run.Scenario, "as given")
		byName[name] = append(byName[name], run)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		row := scenarioRow{Name: name, Tally: tallyOf(byName[name]), Runs: len(byName[name])}
		for _, run := range byName[name] {
			row.Faults, row.New = row.Faults+run.Faults.Confirmed, row.New+run.New
		}
		t.Scenarios = append(t.Scenarios, row)
	}
	slices.SortStableFunc(t.Scenarios, func(a, b scenarioRow) int { return b.Runs - a.Runs })
	t.listEvents(e.Events)
	for _, goal := range e.Goals {
		if goal.Missed != "" {
			t.Never = append(t.Never, goal.Missed)
		}
	}
	return t, true
}

func (t *tried) listEvents(events store.Events) {
	const mostOthers = 300
	var awaited []string
	for _, class := range slices.Sorted(maps.Keys(events)) {
		count := cmp.Or(events[class], &store.EventCount{})
		row := eventRow{string(class), count.Seen, count.Runs, byKind(count.Hit), byKind(count.During)}
		if _, text := class.Split(); text == "" {
			row.Class += " (any)"
		}
		if row.Hit != "" {
			t.Hit = append(t.Hit, row)
			continue
		}
		if t.Others = append(t.Others, row); count.Awaited > 0 {
			awaited = append(awaited, fmt.Sprintf("%q", class))
		}
	}
	// A trigger that takes several classes has no count of its own, and is not rare.
	slices.SortStableFunc(t.Hit, func(a, b eventRow) int { return cmp.Or(a.Seen, math.MaxInt) - cmp.Or(b.Seen, math.MaxInt) })
	slices.SortStableFunc(t.Others, func(a, b eventRow) int { return a.Seen - b.Seen })
	if len(t.Others) > 0 {
		t.Never = append(t.Never, fmt.Sprintf("No fault went off at %s of the %s classes of event.", prose.Number(len(t.Others)), prose.Number(len(events))))
	}
	if len(awaited) > 0 {
		t.Never = append(t.Never, "Faults waited in vain for "+prose.List(awaited[:min(len(awaited), 6)])+".")
	}
	t.Others, t.More = t.Others[:min(len(t.Others), mostOthers)], max(0, len(t.Others)-mostOthers)
}

// byKind is "kill 12, pause 3", with the greatest first.
func byKind(counts map[nemesis.Kind]int) string {
	kinds := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(kinds, func(a, b nemesis.Kind) int { return counts[b] - counts[a] })
	words := make([]string, len(kinds))
	for i, kind := range kinds {
		words[i] = fmt.Sprint(kind, " ", prose.Number(counts[kind]))
	}
	return strings.Join(words, ", ")
}

func byEnd(runs []store.Brief) []store.Brief {
	return slices.SortedStableFunc(slices.Values(runs), func(a, b store.Brief) int { return cmp.Compare(a.Ended, b.Ended) })
}

func newIn(runs []store.Brief) (n int) {
	for _, run := range runs {
		n += run.New
	}
	return n
}

// novelty is a sentence on whether a longer campaign would reach more, or empty if there is too little to tell.
func novelty(e store.Entry) string {
	runs := byEnd(e.Runs)
	last := runs[len(runs)-len(runs)/4:]
	switch late, all := newIn(last), newIn(runs); {
	case len(last) < 2 || len(e.Events) == 0:
		return ""
	case late == 0:
		return fmt.Sprintf("The last %d runs reached nothing new.", len(last))
	default:
		return fmt.Sprintf("New behaviour was still turning up: %s of the %s behaviours came in the last %d runs.", prose.Number(late), prose.Number(all), len(last))
	}
}

// bars shows how the number of behaviours grew.
func bars(runs []store.Brief) (all []bar) {
	const most = 60
	total, sum, done := newIn(runs), 0, 0
	if total == 0 {
		return nil
	}
	for stretch := range slices.Chunk(runs, 1+(len(runs)-1)/most) {
		sum, done = sum+newIn(stretch), done+len(stretch)
		all = append(all, bar{100 * sum / total, fmt.Sprintf("%s after %s", prose.Count(sum, "behaviour"), prose.Count(done, "run"))})
	}
	return all
}
