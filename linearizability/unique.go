package linearizability

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// unique decides a register to which no value is written twice, in O(n log n),
// after Gibbons and Korach's "Testing shared memories".
//
// Every read then names its writer. A write, its reads, the swap from its value,
// the reads of that, and so on, form a block with a forced order that nothing
// else can enter. It remains to order the blocks.
type unique struct {
	*register
	// These are by value: the operation that wrote it, the swap that replaced it, and where its reads start in reads.
	writer, successor, firstRead []int32
	reads                        []int32
	// happened is by operation. One with an unknown outcome happened if its value was seen.
	happened []bool
	// chained has the operations of one block after another.
	chained []int32
}

// block is a span of chained. It holds the register at least from lo, its
// earliest return, to hi, its latest call.
type block struct {
	lo, hi     time.Duration
	start, end int32
}

func (u *unique) decide() answer {
	if a, found := u.link(); found {
		return a
	}
	u.groupReads()
	blocks, a, found := u.blocks()
	if found {
		return a
	}
	slices.SortFunc(blocks, func(a, b block) int {
		if c := cmp.Compare(min(a.lo, a.hi), min(b.lo, b.hi)); c != 0 {
			return c
		}
		return cmp.Compare(a.hi, b.hi)
	})
	order := make([]int32, 0, len(u.chained))
	longest := blocks[0]
	for i, b := range blocks {
		if i > 0 && b.lo < longest.hi {
			return violation(b.lo, func() *witness { return u.overlap(longest, b) })
		}
		if b.hi > longest.hi {
			longest = b
		}
		order = append(order, u.chained[b.start:b.end]...)
	}
	if slices.ContainsFunc(u.ops, func(o op) bool { return o.kind == differs }) {
		return u.falseMismatch()
	}
	return valid(order)
}

// link finds which operations happened, and each value's successor.
func (u *unique) link() (answer, bool) {
	u.happened = make([]bool, len(u.ops))
	u.successor = filled(len(u.values), int32(none))
	for first := range u.ops {
		if u.ops[first].maybe || u.ops[first].kind == differs {
			continue
		}
		for i := int32(first); i != none && !u.happened[i]; {
			u.happened[i] = true
			o := u.ops[i]
			if !o.consumes() {
				break
			}
			if o.in != 0 && u.writer[o.in] == unwritten {
				return violation(u.ops[first].ret, func() *witness { return u.rootless(i) }), true
			}
			if rival := u.successor[o.in]; o.kind == swap && rival != none {
				return violation(u.ops[first].ret, func() *witness { return u.fork(rival, i) }), true
			} else if o.kind == swap {
				u.successor[o.in] = i
			}
			i = u.writer[o.in]
		}
	}
	return answer{}, false
}

// groupReads sorts the reads by value, and keeps the order of their calls.
func (u *unique) groupReads() {
	u.firstRead = make([]int32, len(u.values)+2)
	for i := range u.ops {
		if o := &u.ops[i]; o.kind == read {
			u.firstRead[o.in+2]++
		}
	}
	for v := 1; v < len(u.firstRead); v++ {
		u.firstRead[v] += u.firstRead[v-1]
	}
	u.reads = make([]int32, u.firstRead[len(u.firstRead)-1])
	for i := range u.ops {
		if o := &u.ops[i]; o.kind == read {
			u.reads[u.firstRead[o.in+1]] = int32(i)
			u.firstRead[o.in+1]++
		}
	}
}

func (u *unique) readsOf(v int32) []int32 { return u.reads[u.firstRead[v]:u.firstRead[v+1]] }

// blocks builds the blocks, and checks the order inside each. The first is the initial value's.
func (u *unique) blocks() ([]block, answer, bool) {
	u.chained = make([]int32, 0, len(u.ops))
	reached := make([]bool, len(u.values))
	blocks := make([]block, 0, len(u.values))
	for root, w := range u.writer {
		b := block{lo: forever, hi: never, start: int32(len(u.chained))}
		if root == 0 {
			b.lo = never
		} else if w == unwritten || u.ops[w].kind != write || !u.happened[w] {
			continue
		} else {
			u.chained = append(u.chained, w)
		}
		for v := int32(root); ; v = u.ops[u.successor[v]].out {
			reached[v] = true
			u.chained = append(u.chained, u.readsOf(v)...)
			if u.successor[v] == none {
				break
			}
			u.chained = append(u.chained, u.successor[v])
		}
		b.end = int32(len(u.chained))
		members := u.chained[b.start:]
		if early, late := inversion(u.ops, members); early != none {
			return nil, violation(u.ops[late].call, func() *witness { return u.disorder(members, early, late) }), true
		}
		for _, i := range members {
			b.lo, b.hi = min(b.lo, u.ops[i].ret), max(b.hi, u.ops[i].call)
		}
		blocks = append(blocks, b)
	}
	for v, i := range u.successor {
		if i != none && !reached[v] {
			return nil, violation(u.ops[i].call, func() *witness { return u.cycle(i) }), true
		}
	}
	return blocks, answer{}, false
}

// falseMismatch looks for a "not x" in the time when the register surely held x.
// Finding none proves nothing: each still needs a place in the order, which takes a search.
func (u *unique) falseMismatch() answer {
	first, last := filled(len(u.values), int32(none)), filled(len(u.values), int32(none))
	for _, i := range u.chained {
		o := &u.ops[i]
		if v := u.shows(i); first[v] == none || o.ret < u.ops[first[v]].ret {
			first[v] = i
		}
		if o.consumes() && (last[o.in] == none || o.call > u.ops[last[o.in]].call) {
			last[o.in] = i
		}
	}
	for _, o := range u.ops {
		if o.kind != differs || last[o.in] == none || u.ops[last[o.in]].call <= o.ret {
			continue
		}
		if o.in == 0 || u.ops[first[o.in]].ret < o.call {
			return violation(o.ret, func() *witness { return u.denied(o, first[o.in], last[o.in]) })
		}
	}
	return answer{}
}

// comeback looks, in a history where some values repeat, for one that does not
// and yet was seen after it had been overwritten. Most often that is the initial value.
func (u *unique) comeback() answer {
	// soonest has the first mutation to return among the operations from each on.
	soonest := filled(len(u.ops)+1, int32(none))
	for i := len(u.ops) - 1; i >= 0; i-- {
		if soonest[i] = soonest[i+1]; u.ops[i].mutates() && (soonest[i] == none || u.ops[i].ret < u.ops[soonest[i]].ret) {
			soonest[i] = int32(i)
		}
	}
	for i, o := range u.ops {
		if !o.consumes() || o.maybe || u.writer[o.in] == several {
			continue
		}
		after := 0
		if o.in != 0 {
			after = sort.Search(len(u.ops), func(j int) bool { return u.ops[j].call > u.ops[u.writer[o.in]].ret })
		}
		if m := soonest[after]; m != none && u.ops[m].ret < o.call {
			return violation(o.ret, func() *witness {
				return u.outdated(append(u.origin(o.in), u.ops[m].asWrite(), o), m, int32(i))
			})
		}
	}
	return answer{}
}

// shows is the value that the register holds just after an operation.
func (u *unique) shows(i int32) int32 {
	if u.ops[i].kind == read {
		return u.ops[i].in
	}
	return u.ops[i].out
}
