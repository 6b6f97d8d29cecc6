package linearizability

import (
	"maps"
	"slices"

	"github.com/nemesis/nemesis/history"
)

// table numbers values from 0, in the order in which it meets them.
//
// A map of a million strings misses the cache at every step, and would cost as
// much as the rest of a check. Most histories write small integers, which index a list instead.
type table struct {
	values []history.Value
	// small has, for each integer below its length, its number plus one.
	small []int32
	ids   map[history.Value]int32
	// most is about how many values there can be.
	most int
}

func newTable(most int) table {
	return table{small: make([]int32, 2*most), ids: map[history.Value]int32{}, most: most}
}

// index is a value's place in small. Only one spelling of an integer has one.
func (t *table) index(v history.Value) (int, bool) {
	if v == "" || len(v) > 9 || v[0] == '0' && len(v) > 1 {
		return 0, false
	}
	n := 0
	for _, digit := range []byte(v) {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = 10*n + int(digit-'0')
	}
	return n, n < len(t.small)
}

func (t *table) lookUp(v history.Value) (int32, bool) {
	if n, ok := t.index(v); ok {
		return t.small[n] - 1, t.small[n] != 0
	}
	id, ok := t.ids[v]
	return id, ok
}

func (t *table) id(v history.Value) int32 {
	id, ok := t.lookUp(v)
	if ok {
		return id
	}
	// Past this many, values do not repeat much, and room is made for all at once.
	const many = 4096
	if id = int32(len(t.values)); id == many {
		t.values = slices.Grow(t.values, t.most)
	}
	t.values = append(t.values, v)
	if n, ok := t.index(v); ok {
		t.small[n] = id + 1
		return id
	}
	if len(t.ids) == many {
		roomy := make(map[history.Value]int32, t.most*2/3)
		maps.Copy(roomy, t.ids)
		t.ids = roomy
	}
	t.ids[v] = id
	return id
}
