package linearizability

import (
	"math/bits"
	"slices"
)

// slots is how many operations a sweep can have open at once.
const slots = 128

// mask is a set of slots.
type mask struct{ lo, hi uint64 }

func slotMask(slot int) mask {
	if slot < 64 {
		return mask{lo: 1 << slot}
	}
	return mask{hi: 1 << (slot - 64)}
}

func (m mask) or(n mask) mask      { return mask{m.lo | n.lo, m.hi | n.hi} }
func (m mask) and(n mask) mask     { return mask{m.lo & n.lo, m.hi & n.hi} }
func (m mask) without(n mask) mask { return mask{m.lo &^ n.lo, m.hi &^ n.hi} }
func (m mask) has(n mask) bool     { return n.lo&^m.lo|n.hi&^m.hi == 0 }
func (m mask) size() int           { return bits.OnesCount64(m.lo) + bits.OnesCount64(m.hi) }

func (m mask) firstFree() int {
	if ^m.lo != 0 {
		return bits.TrailingZeros64(^m.lo)
	}
	return 64 + bits.TrailingZeros64(^m.hi)
}

// config is one way in which the history so far may have gone.
type config struct {
	// done has the open operations that may now return. used has the open
	// mutations that have happened. A write can be done and not used: it may have
	// been overwritten at once by another write, or may be still to come.
	done, used mask
	// spent counts the unknown operations that have happened, by class, and total is their sum.
	spent spending
	trail *trail
	value int32
	total int32
	// idle says that the last step helped no operation, so a write next would make it pointless.
	idle bool

	// These belong to the antichain that holds the config.
	beaten bool
	bucket uint8
	next   int32
}

// trail is the mutations of a config, the latest first. An unknown one is the complement of its class.
type trail struct {
	placed
	previous *trail
}

// spending is sorted by class. Configs share it, so it is never changed in place.
type spending []spend

type spend struct{ class, count int32 }

func (s spending) of(class int32) int32 {
	for _, e := range s {
		if e.class == class {
			return e.count
		}
	}
	return 0
}

// plus writes s, with n more of a class, into room.
func (s spending) plus(class, n int32, room spending) spending {
	sum := append(room[:0], s...)
	i := 0
	for i < len(sum) && sum[i].class < class {
		i++
	}
	if i == len(sum) || sum[i].class != class {
		return slices.Insert(sum, i, spend{class, n})
	}
	if sum[i].count += n; sum[i].count == 0 {
		return slices.Delete(sum, i, i+1)
	}
	return sum
}

func (s spending) within(t spending) bool {
	for _, e := range s {
		for len(t) > 0 && t[0].class < e.class {
			t = t[1:]
		}
		if len(t) == 0 || t[0].class != e.class || t[0].count < e.count {
			return false
		}
	}
	return true
}

// antichain is a set of configs in which none can do all that another can.
type antichain struct {
	items []config
	// heads and each item's next hold an index into items, plus one.
	heads [256]int32
	// totals is the pass's. guessed says that it has cost a config that exact comparison would have kept.
	totals, guessed bool
}

func (a *antichain) reset() {
	for i := range a.items {
		a.heads[a.items[i].bucket] = 0
	}
	a.items = a.items[:0]
}

func (a *antichain) beats(c, d *config) bool {
	if !c.done.has(d.done) || !d.used.has(c.used) || c.total > d.total || c.value != d.value {
		return false
	}
	if a.guessed || c.spent.within(d.spent) {
		return true
	}
	a.guessed = a.totals
	return a.totals
}

// add keeps a copy of c and returns it, unless c is beaten. Only configs
// that agree on the open swaps can beat each other, so those pick the bucket.
func (a *antichain) add(c *config, swaps mask) *config {
	key := c.used.and(swaps)
	c.bucket = uint8((key.lo ^ key.hi*31 + uint64(c.value)*0x632be59bd9b4e019) * 0x9e3779b97f4a7c15 >> 56)
	for link := &a.heads[c.bucket]; *link != 0; {
		rival := &a.items[*link-1]
		if a.beats(rival, c) {
			return nil
		}
		if rival.beaten = a.beats(c, rival); rival.beaten {
			*link = rival.next
		} else {
			link = &rival.next
		}
	}
	c.next, c.beaten = a.heads[c.bucket], false
	a.items = append(a.items, *c)
	a.heads[c.bucket] = int32(len(a.items))
	return &a.items[len(a.items)-1]
}
