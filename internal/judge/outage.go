package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/consensus"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/verdict"
)

func writes(op *history.Op) bool { return op.Writes() && op.F != consensus.WhoLeads }

// outages returns the times of the load in which no write succeeded, although a majority was
// healthy and the machine ran. The longest comes first. They count from the first write that did.
func outages(h *history.History, o store.Choices) (gaps []store.Span) {
	end := endOfLoad(h)
	var breaks []store.Span
	first := end
	for i := range h.Ops {
		if op := &h.Ops[i]; op.Outcome == history.OK && writes(op) && !op.Mismatch {
			breaks, first = append(breaks, store.Span{Start: op.Return, End: op.Return}), min(first, op.Return)
		}
	}
	for _, s := range h.Stalls {
		breaks = append(breaks, store.Span{Start: s.Start, End: s.End})
	}
	// Clients stop writing a little before such faults, and the one node that takes writes may be among those that get none.
	for _, f := range h.Faults {
		if f.OthersReadOnly {
			breaks = append(breaks, store.Span{Start: f.Start - observed.LongestNotice(o.Scale), End: f.End})
		} else if f.ReadsOnly {
			breaks = append(breaks, store.Span{Start: f.Start - observed.LongestNotice(o.Scale), End: f.Start})
		}
	}
	breaks = append(append(breaks, withoutQuorum(h, quorums(o))...), store.Span{Start: end, End: end})
	slices.SortFunc(breaks, func(a, b store.Span) int { return cmp.Compare(a.Start, b.Start) })
	from := first
	for _, b := range breaks {
		if to := min(b.Start, end); to > from {
			gaps = append(gaps, store.Span{Start: from, End: to})
		}
		from = max(from, b.End)
	}
	slices.SortStableFunc(gaps, func(a, b store.Span) int { return cmp.Compare(b.Length(), a.Length()) })
	return gaps
}

// reach is when a fault may have kept its victims from working. Damage is never repaired.
func reach(h *history.History, f history.Fault) store.Span {
	if f.Trait == history.Damaged && f.Confirmed {
		f.End = h.End
	}
	return store.Span{Start: f.Start, End: f.End}
}

// touched returns a fault's victims, and both ends of any link that it acts on between other nodes.
func touched(f history.Fault) []string {
	nodes := slices.Clone(f.Nodes)
	for _, l := range f.Links {
		if !slices.Contains(f.Nodes, l.From) && !slices.Contains(f.Nodes, l.To) {
			nodes = append(nodes, l.From, l.To)
		}
	}
	return nodes
}

// quorums returns the groups of nodes that a write needs: a majority, or what each role needs and one node to call.
func quorums(o store.Choices) []nemesis.Role {
	if len(o.Roles) == 0 {
		return []nemesis.Role{{Nodes: o.Nodes, Needs: len(o.Nodes)/2 + 1}}
	}
	return append(slices.Clone(o.Roles), nemesis.Role{Nodes: o.Served(), Needs: 1})
}

// withoutQuorum returns the times in which faults left some group with fewer untouched nodes than it needs.
func withoutQuorum(h *history.History, groups []nemesis.Role) (spans []store.Span) {
	type change struct {
		at    time.Duration
		nodes []string
		by    int
	}
	var changes []change
	for _, f := range h.Faults {
		changes = append(changes, change{f.Start, touched(f), 1}, change{reach(h, f).End, touched(f), -1})
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	faults := map[string]int{}
	short := func(group nemesis.Role) bool {
		return len(slices.DeleteFunc(slices.Clone(group.Nodes), func(node string) bool { return faults[node] != 0 })) < group.Needs
	}
	for i, c := range changes {
		for _, node := range c.nodes {
			faults[node] += c.by
		}
		if slices.ContainsFunc(groups, short) && i+1 < len(changes) {
			spans = append(spans, store.Span{Start: c.at, End: changes[i+1].at})
		}
	}
	return spans
}

// checkAvailability holds a target to the longest outage that it promises, if it promises one.
func checkAvailability(h *history.History, o store.Choices, gaps []store.Span) []verdict.Check {
	limit := time.Duration(o.MaxOutage)
	if limit == 0 || len(gaps) == 0 {
		return nil
	}
	check := verdict.Check{Name: "availability", Verdict: verdict.Valid, Summary: fmt.Sprintf("No outage was longer than the promised %s.", limit)}
	for _, gap := range gaps {
		if gap.Length() <= limit {
			break
		}
		told := fmt.Sprintf("No write succeeded for %.3fs from %.3fs, while a majority was healthy, and the target promises at most %s", gap.Length().Seconds(), gap.Start.Seconds(), limit)
		marks, unasked := refusals(h, o.Served(), store.Span{Start: gap.Start + limit, End: gap.End})
		if len(marks) > 0 && len(unasked) == 0 {
			whole := verdict.Mark{Lane: "cluster", Label: "no write succeeded", Start: gap.Start, End: gap.End, Culprit: true}
			check.Verdict, check.Anomaly, check.Summary = verdict.Violation, verdict.Liveness, told+"."
			check.Evidence = &verdict.Evidence{Picture: verdict.Nodes, At: gap.Start + limit, Marks: append([]verdict.Mark{whole}, marks...)}
			break
		} else if check.Verdict == verdict.Valid {
			check.Verdict = verdict.Inconclusive
			check.Summary = fmt.Sprintf("%s. But no client tried to write through %s once that time was up: raise --rate or --concurrency.", told, cmp.Or(prose.List(unasked), "any node"))
		}
	}
	return []verdict.Check{check}
}

// refusals has, for each node, a write that it had not served in a span. The cluster is
// not to blame for a gap if a node that no fault touched then was never asked.
func refusals(h *history.History, nodes []string, late store.Span) (marks []verdict.Mark, unasked []string) {
	for _, node := range nodes {
		i := slices.IndexFunc(h.Ops, func(op history.Op) bool {
			return op.Node == node && writes(&op) && !op.Mismatch && op.Call < late.End && op.Return > late.Start
		})
		faulty := slices.ContainsFunc(h.Faults, func(f history.Fault) bool {
			return f.Start < late.End && reach(h, f).End > late.Start && slices.Contains(touched(f), node)
		})
		if i >= 0 {
			op := h.Ops[i]
			marks = append(marks, verdict.Mark{Lane: node, Node: node, Label: op.F + ": " + cmp.Or(op.Error, "late"), Start: op.Call, End: op.Return, Line: op.Line})
		} else if !faulty {
			unasked = append(unasked, node)
		}
	}
	return marks, unasked
}
