package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/verdict"
)

// findingsOf returns the run once for each thing that was found in it.
func findingsOf(b store.Brief) []store.Brief {
	all := []store.Brief{b}
	for _, f := range b.Others {
		b.Verdict, b.Check, b.Anomaly, b.Summary, b.Shrunk = f.Verdict, f.Check, f.Anomaly, f.Summary, nil
		// The final reads and a probe may each show that the replicas have diverged.
		if !slices.ContainsFunc(all, func(other store.Brief) bool { return endedAlike(b, other) }) {
			all = append(all, b)
		}
	}
	return all
}

func endedAlike(a, b store.Brief) bool {
	return a.Verdict == b.Verdict && a.Check == b.Check && a.Anomaly == b.Anomaly
}

// tally counts runs by verdict.
type tally struct{ Valid, Violation, Error, Inconclusive int }

func tallyOf(runs []store.Brief) tally {
	n := store.Tally(runs)
	return tally{n[verdict.Valid], n[verdict.Violation], n[verdict.Error], n[verdict.Inconclusive]}
}

func (t tally) String() string {
	var parts []string
	add := func(n int, text string) {
		if n > 0 {
			parts = append(parts, text)
		}
	}
	add(t.Violation, prose.Count(t.Violation, "violation"))
	add(t.Error, prose.Count(t.Error, "error"))
	add(t.Inconclusive, prose.Number(t.Inconclusive)+" inconclusive")
	add(t.Valid, prose.Number(t.Valid)+" valid")
	return cmp.Or(strings.Join(parts, ", "), "no runs")
}

// outcome says in a few words how an entry's runs ended.
func outcome(e store.Entry) string {
	t := tallyOf(e.Runs)
	switch {
	case e.Expect != verdict.Violation && t.Violation == 0 && store.Missed(e.Goals) != "":
		return t.String() + ", but they did not test all that was asked for. " + store.Missed(e.Goals)
	case e.Expect != verdict.Violation:
		return t.String()
	case t.Violation > 0:
		return "found the expected violation (" + t.String() + ")"
	}
	return "did not find the expected violation (" + t.String() + ")"
}

// gist says what gave an entry its verdict.
func gist(e store.Entry) string {
	v := e.Verdict
	runs := prose.Count(len(e.Runs), "run")
	groups := slices.DeleteFunc(groupsOf(e), func(g group) bool { return g.Example.Verdict != v })
	switch {
	case e.Expect == verdict.Violation && v == verdict.Valid:
		return "found the expected violation"
	case v == verdict.Valid:
		return "no violation in " + runs
	case v == verdict.Inconclusive && store.Missed(e.Goals) != "":
		return "not all that was asked for was tested"
	case v == verdict.Violation && len(groups) == 1:
		return fmt.Sprintf("%s in %s of %s", cmp.Or(groups[0].Example.Anomaly, "a violation"), prose.Number(len(groups[0].Runs)), runs)
	}
	return outcome(e)
}

// group is the runs of one entry that ended in the same way, other than valid.
type group struct {
	Runs []store.Brief
	// Example is the run to look at first: one that was shrunk, or at least kept.
	Example store.Brief
}

// Title is "linearizability: stale read", or "error: harness".
func (g group) Title() string {
	parts := []string{g.Example.Check, g.Example.Anomaly}
	if g.Example.Verdict != verdict.Violation {
		parts = slices.Insert(parts, 0, g.Example.Verdict.String())
	}
	parts = slices.Compact(slices.DeleteFunc(parts, func(p string) bool { return p == "" }))
	return cmp.Or(strings.Join(parts, ": "), "violation")
}

// groupsOf sorts the runs that were not valid by verdict, check and anomaly, the gravest first.
func groupsOf(e store.Entry) []group {
	var groups []group
	var findings []store.Brief
	for _, run := range e.Runs {
		findings = append(findings, findingsOf(run)...)
	}
	for _, run := range findings {
		if run.Verdict == verdict.Valid {
			continue
		}
		i := slices.IndexFunc(groups, func(g group) bool { return endedAlike(g.Example, run) })
		if i < 0 {
			i, groups = len(groups), append(groups, group{Example: run})
		}
		g := &groups[i]
		g.Runs = append(g.Runs, run)
		if g.Example.Shrunk == nil && (run.Shrunk != nil || g.Example.Dir == "" && run.Dir != "") {
			g.Example = run
		}
	}
	slices.SortStableFunc(groups, func(a, b group) int { return gravity(a.Example.Verdict, b.Example.Verdict) })
	return groups
}

// gravity orders verdicts as they outrank each other.
func gravity(a, b verdict.Verdict) int {
	switch {
	case a == b:
		return 0
	case verdict.Combine(a, b) == a:
		return -1
	}
	return 1
}

// headline says how the campaign ended.
func headline(c store.Campaign) string {
	v := c.Verdict
	var deciding []store.Entry
	for _, e := range c.Entries {
		if e.Verdict == v {
			deciding = append(deciding, e)
		}
	}
	switch {
	case len(c.Runs()) == 0:
		return "no run was made"
	case v == verdict.Inconclusive && c.Interrupted:
		return "the campaign was interrupted"
	case v == verdict.Inconclusive && len(c.Missing) > 0:
		return "shards are missing"
	case len(deciding) == 1 && (v != verdict.Valid || len(c.Entries) == 1):
		return prose.Printable(deciding[0].Name + ": " + gist(deciding[0]))
	case v == verdict.Valid:
		return fmt.Sprintf("all %d targets ended as expected", len(c.Entries))
	}
	ending := map[verdict.Verdict]string{
		verdict.Violation:    "failed",
		verdict.Error:        "had errors",
		verdict.Inconclusive: "were inconclusive",
	}
	return fmt.Sprintf("%d of %d targets %s", len(deciding), len(c.Entries), ending[v])
}

func extent(c store.Campaign) string {
	text := prose.Count(len(c.Runs()), "run") + " in " + elapsed(c.Seconds)
	if c.Merged == 0 || c.Seed != 0 {
		text += fmt.Sprint(", seed ", c.Seed)
	}
	if c.Shard != "" {
		text += ", shard " + c.Shard
	}
	return text
}

func notesOf(c store.Campaign) []string {
	var notes []string
	if c.Interrupted {
		notes = append(notes, "The campaign stopped before its runs or its budget were spent.")
	}
	if len(c.Missing) > 0 {
		notes = append(notes, "Missing shards: "+strings.Join(c.Missing, ", ")+".")
	}
	for _, e := range c.Entries {
		for _, note := range append(slices.Clone(e.Notes), store.Untested(e.Goals)) {
			if note == "" {
				continue
			} else if len(c.Entries) > 1 {
				note = e.Name + ": " + note
			}
			notes = append(notes, note)
		}
	}
	return append(notes, c.Notes...)
}
