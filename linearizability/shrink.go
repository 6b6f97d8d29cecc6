package linearizability

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/nemesis/nemesis/verdict"
)

// shrinker finds a small witness for a violation that a search found.
//
// An arbitrary subset would prove nothing, since taking a write from a legal
// history can make it illegal. Every step here keeps a legal history legal.
type shrinker struct {
	ops []op
	// settled is ops with the earliest returns that can be proved.
	settled []op
	judge   func([]op, *budget) verdict.Verdict
	// unneeded says which mutations nothing in the given operations can depend on.
	unneeded func([]op) func(op) bool
	budget   *budget
}

type shrunk struct {
	ops []op
	// culprit is the last to return of those that need a value.
	culprit op
}

// onlyBefore returns the other operation, if the witness is just one that returned and the culprit.
func (s shrunk) onlyBefore() (op, bool) {
	return s.ops[0], len(s.ops) == 2 && s.ops[0].ret < s.culprit.call
}

func (s *shrinker) illegal(ops []op) bool {
	return !s.budget.expired() && s.judge(ops, s.budget.share(4)) == verdict.Violation
}

// shrink starts from the time at which the search failed.
func (s *shrinker) shrink(failed time.Duration) shrunk {
	var returned []int32
	for i, o := range s.ops {
		if !o.maybe {
			returned = append(returned, int32(i))
		}
	}
	slices.SortStableFunc(returned, func(a, b int32) int { return cmp.Compare(s.ops[a].ret, s.ops[b].ret) })
	retAt := func(n int) time.Duration { return s.ops[returned[n]].ret }
	near := min(sort.Search(len(returned), func(n int) bool { return retAt(n) >= failed }), len(returned)-1)

	// Widen a window around the failure until it is illegal. from and to are places in returned.
	from, to, found := none, len(returned)-1, false
	for reach := 1; !found && !s.budget.expired() && (reach <= near || near+reach < len(returned)); reach *= 2 {
		start, end := s.anchorAt(returned, near-reach), min(near+reach-1, len(returned)-1)
		if found = s.illegal(s.window(returned, start, retAt(end))); found {
			from, to = start, end
		}
	}
	if !found && s.budget.expired() {
		return shrunk{ops: s.ops, culprit: s.ops[returned[near]]}
	}
	for legal := from; to-legal > 1; {
		if middle := (legal + to) / 2; s.illegal(s.window(returned, from, retAt(middle))) {
			to = middle
		} else {
			legal = middle
		}
	}
	// A later anchor is not always a worse one, so try the nearest in turn before taking strides.
	for back := 1; to-back > from; back += 1 + back/16 {
		if start := s.anchorAt(returned, to-back); start > from && s.illegal(s.window(returned, start, retAt(to))) {
			from = start
		}
	}
	anchor := int32(none)
	if from != none {
		anchor = s.ops[returned[from]].src
	}
	result := shrunk{ops: s.thin(s.window(returned, from, retAt(to)), anchor), culprit: op{ret: never}}
	for _, o := range result.ops {
		if o.in != none && !o.maybe && o.ret >= result.culprit.ret {
			result.culprit = o
		}
	}
	return result
}

// anchorAt finds the last operation up to a place that shows the whole state.
func (s *shrinker) anchorAt(returned []int32, place int) int {
	for ; place >= 0; place-- {
		if k := s.ops[returned[place]].kind; k == read || k == write || k == swap {
			return place
		}
	}
	return none
}

// window is the history from an anchor until a time. The anchor becomes a write
// of the value that it showed. What may have come before it, or after the end,
// is dropped if it is a read, and need not happen if it is a mutation.
func (s *shrinker) window(returned []int32, from int, end time.Duration) []op {
	anchor := op{call: never, ret: never, src: none}
	if from != none {
		anchor = s.ops[returned[from]].asWrite()
	}
	var ops []op
	for i, o := range s.ops {
		switch {
		case o.call > end:
			return ops
		case o.src == anchor.src:
			ops = append(ops, anchor)
		case s.settled[i].ret < anchor.call:
		case o.call > anchor.ret && o.ret <= end:
			ops = append(ops, o)
		case o.mutates():
			o.maybe, o.ret = true, forever
			ops = append(ops, o)
		}
	}
	return ops
}

// thin drops the reads that the violation does not need, and the mutations that nothing needs.
func (s *shrinker) thin(ops []op, anchor int32) []op {
	ops = s.dropSome(ops, func(o op) bool { return !o.mutates() })
	for before := 0; before != len(ops) && !s.budget.expired(); {
		before = len(ops)
		unneeded := s.unneeded(ops)
		ops = s.dropSome(ops, func(o op) bool { return o.mutates() && o.src != anchor && unneeded(o) })
	}
	return ops
}

// dropSome removes as many candidates as it can, in ever smaller runs, while the rest stays illegal.
func (s *shrinker) dropSome(ops []op, candidate func(op) bool) []op {
	for run := len(ops); run > 0; run /= 2 {
		for start := 0; start < len(ops) && !s.budget.expired(); {
			end := min(start+run, len(ops))
			kept := slices.DeleteFunc(slices.Clone(ops[start:end]), candidate)
			if len(kept) < end-start {
				if fewer := slices.Concat(ops[:start], kept, ops[end:]); s.illegal(fewer) {
					ops, end = fewer, start+len(kept)
				}
			}
			start = end
		}
	}
	return ops
}
