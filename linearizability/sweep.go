package linearizability

import (
	"slices"
	"time"
)

// sweep is one pass of a frontier search over the history.
//
// It is lazy about mutations, which happen only when a return forces them, and
// eager about reads, which are done as soon as the value suits them. Every
// linearization can be shifted into that form.
type sweep struct {
	*frontier
	pass
	budget  *budget
	now     time.Duration
	configs []config

	// open lists the operations that hold a slot, by return.
	open               []slotted
	taken, swaps, nots mask
	// readers and deniers have, by value, the open operations that need it and that need another.
	readers, deniers []mask

	// classes groups the unknown mutations that do the same. Class 0 writes junk.
	classes []class
	writes  []int32
	swapsOf map[int32][]int32

	expansion
	// trimmed says that configs were dropped for width, and repeated that an unknown operation happened with no count kept.
	trimmed, repeated bool
}

type slotted struct {
	op   int32
	slot mask
}

type class struct {
	out int32
	ops []int32
}

func newSweep(f *frontier, p pass, b *budget) *sweep {
	s := &sweep{
		frontier: f, pass: p, budget: b, now: never, configs: []config{{}},
		readers: make([]mask, f.junk+1), deniers: make([]mask, f.junk+1),
		classes: []class{{out: f.junk}}, writes: []int32{0}, swapsOf: map[int32][]int32{},
	}
	s.seen.totals, s.survivors.totals = p.totals, p.totals
	return s
}

func (s *sweep) lossy() bool { return s.trimmed || s.seen.guessed || s.survivors.guessed }

// run reports whether some config gets past the last return.
func (s *sweep) run() bool {
	called, deaths := 0, s.deaths
	for _, returning := range s.returns {
		s.now = s.ops[returning].ret
		for ; len(deaths) > 0 && s.lastUse[deaths[0]] < s.now; deaths = deaths[1:] {
			s.forget(deaths[0])
		}
		for ; called < len(s.ops) && s.ops[called].call <= s.now; called++ {
			s.call(int32(called))
		}
		// An operation that is not open had its value seen before it was called.
		if len(s.open) == 0 || s.open[0].op != returning || !s.finish() {
			return false
		}
	}
	return true
}

// current is v, or junk if nothing will ask for v again.
func (s *sweep) current(v int32) int32 {
	if s.lastUse[v] < s.now {
		return s.junk
	}
	return v
}

// suited has the open reads and "not x" that a value satisfies.
func (s *sweep) suited(v int32) mask { return s.readers[v].or(s.nots.without(s.deniers[v])) }

func (s *sweep) call(i int32) {
	o := &s.ops[i]
	if o.maybe {
		s.offer(i)
	}
	if !s.swept(o) {
		return
	}
	slot := slotMask(s.taken.firstFree())
	s.taken = s.taken.or(slot)
	at, _ := slices.BinarySearchFunc(s.open, i, func(e slotted, i int32) int { return s.byReturn(e.op, i) })
	s.open = slices.Insert(s.open, at, slotted{i, slot})
	switch o.kind {
	case swap:
		s.swaps = s.swaps.or(slot)
	case read:
		s.readers[o.in] = s.readers[o.in].or(slot)
	case differs:
		s.deniers[o.in], s.nots = s.deniers[o.in].or(slot), s.nots.or(slot)
	}
	if !o.mutates() {
		for i := range s.configs {
			c := &s.configs[i]
			c.done = c.done.or(s.suited(c.value))
		}
	}
}

// offer adds an unknown mutation to its class. It is there for good from now on.
func (s *sweep) offer(i int32) {
	o := &s.ops[i]
	if o.kind == swap && s.current(o.in) == s.junk {
		return
	}
	out, family := s.current(o.out), s.writes
	if o.kind == swap {
		family = s.swapsOf[o.in]
	}
	if at := slices.IndexFunc(family, func(c int32) bool { return s.classes[c].out == out }); at >= 0 {
		c := &s.classes[family[at]]
		c.ops = append(c.ops, i)
		return
	}
	family = append(family, int32(len(s.classes)))
	s.classes = append(s.classes, class{out: out, ops: []int32{i}})
	if o.kind == swap {
		s.swapsOf[o.in] = family
	} else {
		s.writes = family
	}
}

// forget turns a value into junk, so that configs that differ only about it become one.
func (s *sweep) forget(v int32) {
	useless, merged := s.swapsOf[v], int32(none)
	if useless != nil {
		delete(s.swapsOf, v)
	}
	if at := slices.IndexFunc(s.writes, func(c int32) bool { return s.classes[c].out == v }); at >= 0 {
		merged = s.writes[at]
		s.writes = slices.Delete(s.writes, at, at+1)
		s.classes[0].ops = append(s.classes[0].ops, s.classes[merged].ops...)
	}
	for i := range s.configs {
		c := &s.configs[i]
		if c.value == v {
			c.value = s.junk
		}
		if n := c.spent.of(merged); n > 0 {
			c.spent = c.spent.plus(merged, -n, nil).plus(0, n, nil)
		}
		for _, class := range useless {
			if n := c.spent.of(class); n > 0 {
				c.spent, c.total = c.spent.plus(class, -n, nil), c.total-n
			}
		}
	}
}

// finish lets the first open operation return, and reports whether any config allows that.
func (s *sweep) finish() bool {
	o, slot := &s.ops[s.open[0].op], s.open[0].slot
	settled := func(c *config) bool { return c.done.has(slot) && (o.kind != write || c.used.has(slot)) }
	for i := range s.configs {
		if !settled(&s.configs[i]) {
			s.expand(settled)
			break
		}
	}
	for i := range s.configs {
		c := &s.configs[i]
		c.done, c.used = c.done.without(slot), c.used.without(slot)
	}
	s.open = slices.Delete(s.open, 0, 1)
	s.taken, s.swaps, s.nots = s.taken.without(slot), s.swaps.without(slot), s.nots.without(slot)
	if o.in != none {
		s.readers[o.in], s.deniers[o.in] = s.readers[o.in].without(slot), s.deniers[o.in].without(slot)
	}
	return len(s.configs) > 0 && !s.budget.spent(0)
}
