package linearizability

import (
	"slices"
	"unsafe"
)

// expansion is the state of a sweep while one operation returns.
type expansion struct {
	returning mask
	// byWrite says that the returning operation is a write.
	byWrite bool
	moves   []move
	// hidable has the open writes that can happen unseen, just before another write.
	hidable         mask
	seen, survivors antichain
	scratch         spending
}

// move is an open mutation. Of those that do the same, the first to return goes
// first, since the others can stand in for it later: twins has those ahead of it.
type move struct {
	slotted
	in, out int32
	twins   mask
}

// configBytes is what a config holds: its place in a list that grows by copying, and its trail.
const configBytes = int64(3*unsafe.Sizeof(config{}) + unsafe.Sizeof(trail{}))

// expand replaces the configs by every way to go on from them until the returning operation is done.
func (s *sweep) expand(settled func(*config) bool) {
	s.prepare()
	for i := range s.configs {
		c := &s.configs[i]
		if !settled(c) {
			s.seen.add(c, s.swaps)
		}
		if c.done.has(s.returning) {
			s.survive(c)
		}
	}
	for i := 0; i < len(s.seen.items); i++ {
		c := s.seen.items[i]
		held := int64(len(s.seen.items)+len(s.survivors.items)) * (configBytes + 8*int64(len(c.spent)))
		if s.budget.spent(held) {
			return
		}
		if s.width > 0 && i > 16*s.width && len(s.survivors.items) > 0 {
			s.trimmed = true
			break
		}
		if !c.beaten && s.holdUntil[c.value] <= s.now {
			s.tryOpen(&c)
			s.tryUnknown(&c)
		}
	}
	s.configs = s.configs[:0]
	for _, c := range s.survivors.items {
		if !c.beaten {
			s.configs = append(s.configs, c)
		}
	}
	if s.width > 0 && len(s.configs) > s.width {
		slices.SortFunc(s.configs, func(a, b config) int { return b.promise() - a.promise() })
		s.configs, s.trimmed = s.configs[:s.width], true
	}
}

// promise ranks configs when only a few can be kept.
func (c *config) promise() int { return 2*c.done.size() - c.used.size() - 4*int(c.total) }

func (s *sweep) prepare() {
	s.seen.reset()
	s.survivors.reset()
	s.returning, s.byWrite = s.open[0].slot, s.ops[s.open[0].op].kind == write
	s.moves, s.hidable = s.moves[:0], mask{}
	for _, e := range s.open {
		o := &s.ops[e.op]
		if !o.mutates() {
			continue
		}
		m := move{slotted: e, in: o.in, out: s.current(o.out)}
		for i := range s.moves {
			if ahead := &s.moves[i]; ahead.in == m.in && ahead.out == m.out {
				m.twins = m.twins.or(ahead.slot)
			}
		}
		s.moves = append(s.moves, m)
		if o.kind == write && s.holdUntil[o.out] <= s.now && !s.onlyBySwap[o.out] {
			s.hidable = s.hidable.or(e.slot)
		}
	}
}

func (s *sweep) survive(c *config) *config {
	next := *c
	next.done, next.used, next.idle = c.done.without(s.returning), c.used.without(s.returning), false
	return s.survivors.add(&next, s.swaps)
}

func (s *sweep) tryOpen(c *config) {
	mayWrite := !c.idle && !s.onlyBySwap[c.value]
	for i := range s.moves {
		m := &s.moves[i]
		isWrite := m.in == none
		if isWrite && !mayWrite || !isWrite && m.in != c.value || c.used.has(m.slot) || !c.used.has(m.twins) {
			continue
		}
		next := s.after(c, m.out, isWrite)
		next.done, next.used = next.done.or(m.slot), next.used.or(m.slot)
		next.idle = next.idle && s.hidable.has(m.slot)
		s.keep(&next, m.op)
	}
}

func (s *sweep) tryUnknown(c *config) {
	if s.onlyBySwap[c.value] || len(s.classes) == 1 && len(s.classes[0].ops) == 0 {
		return
	}
	swaps := s.swapsOf[c.value]
	for _, class := range swaps {
		s.spend(c, class, c.value)
	}
	if c.idle {
		return
	}
	// A write that hides others does what nothing else can. Otherwise it is of no use if it changes
	// nothing, and a swap to the same value goes first, since the write can stand in for that later.
	hides := !c.done.has(s.hidable)
	for _, class := range s.writes {
		out := s.classes[class].out
		if hides || out != c.value && !slices.ContainsFunc(swaps, func(k int32) bool { return s.classes[k].out == out && s.available(c, k) }) {
			s.spend(c, class, none)
		}
	}
}

func (s *sweep) available(c *config, class int32) bool {
	return int(c.spent.of(class)) < len(s.classes[class].ops)
}

// spend lets an unknown mutation happen, if that can help and no open one does the same.
func (s *sweep) spend(c *config, class, in int32) {
	out := s.current(s.classes[class].out)
	next := s.after(c, out, in == none)
	helps := !next.idle
	for i := range s.moves {
		if m := &s.moves[i]; !c.used.has(m.slot) {
			if m.in == in && m.out == out {
				return
			}
			helps = helps || m.in == out
		}
	}
	if !helps && s.swapsOf[out] == nil || !s.available(c, class) {
		return
	}
	if s.repeat {
		s.repeated = true
	} else {
		s.scratch = c.spent.plus(class, 1, s.scratch)
		next.spent, next.total = s.scratch, c.total+1
	}
	if kept := s.keep(&next, ^class); kept != nil {
		kept.spent = slices.Clone(kept.spent)
	}
}

// after is c once a mutation has left a value.
func (s *sweep) after(c *config, value int32, isWrite bool) config {
	next, suited := *c, s.suited(value)
	next.value, next.done, next.idle = value, c.done.or(suited), c.done.has(suited)
	if isWrite {
		next.done = next.done.or(s.hidable)
	}
	return next
}

// keep files a new config, which a step of op led to, unless it is beaten or doomed.
func (s *sweep) keep(c *config, op int32) (kept *config) {
	for _, e := range s.open {
		if s.ops[e.op].ret >= s.holdUntil[c.value] {
			break
		}
		if !c.done.has(e.slot) {
			return nil // the value must stay until after this operation has returned
		}
	}
	if c.used.has(s.returning) || !s.byWrite && c.done.has(s.returning) {
		kept = s.survive(c)
	} else {
		kept = s.seen.add(c, s.swaps)
	}
	if kept != nil {
		kept.trail = &trail{placed{op, s.now}, c.trail}
	}
	return kept
}
