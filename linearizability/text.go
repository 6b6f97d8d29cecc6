package linearizability

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/verdict"
)

// text is a key that holds a string, or a list as its elements with commas between. Value 0 is the initial one.
type text struct {
	part
	table
	// separator goes before an appended value, unless nothing is there yet.
	separator string
	// reads has every value that was read, in order.
	reads []string
}

// prefix is the state of a text: the first size bytes of the first read that starts so.
// All texts that start no read are one state, since only a write can lead from them to a read.
// That spares porcupine the orders of appends that nobody saw.
type prefix struct{ read, size int }

var unread = prefix{read: none}

func newKV(p part, initial history.Value) (*text, error) {
	t := &text{part: p, table: newTable(len(p.members))}
	inside := func(v history.Value) (int32, error) {
		if v == "" || v == history.Null {
			return t.id(""), nil
		}
		if !isString(v) {
			return 0, fmt.Errorf("the kv model holds strings, not %s", brief(v))
		}
		return t.id(v[1 : len(v)-1]), nil
	}
	if _, err := inside(initial); err != nil {
		return nil, err
	}
	err := t.load(func(from *history.Op, to *op) (_ bool, err error) {
		if to.kind == read {
			to.in, err = inside(from.Output)
		} else {
			to.out, err = inside(from.Input)
		}
		return true, err
	})
	t.setModel(`"`, `"`)
	return t, err
}

func (t *text) setModel(open, closer string) {
	isRead := make([]bool, len(t.values))
	for _, o := range t.ops {
		if o.kind == read && !isRead[o.in] {
			isRead[o.in], t.reads = true, append(t.reads, string(t.values[o.in]))
		}
	}
	slices.Sort(t.reads)
	t.model = porcupine.Model{
		Init: func() any { return t.find(string(t.values[0])) },
		Step: t.step,
		Hash: func(state any) uint64 { return scramble(int32(state.(prefix).read)) + uint64(state.(prefix).size) },
		DescribeState: func(state any) string {
			if s := state.(prefix); s != unread {
				return open + brief(t.reads[s.read][:s.size]) + closer
			}
			return "a value that no read starts with"
		},
	}
}

func (t *text) find(content string) prefix {
	if i, _ := slices.BinarySearch(t.reads, content); i < len(t.reads) && strings.HasPrefix(t.reads[i], content) {
		return prefix{i, len(content)}
	}
	return unread
}

func (t *text) step(state, input, _ any) (bool, any) {
	s, o := state.(prefix), input.(*op)
	switch {
	case o.kind == write:
		return true, t.find(string(t.values[o.out]))
	case s == unread:
		return o.kind == extend, state
	case o.kind == read:
		return t.reads[s.read][:s.size] == string(t.values[o.in]), state
	}
	tail := string(t.values[o.out])
	if s.size > 0 {
		tail = t.separator + tail
	}
	if strings.HasPrefix(t.reads[s.read][s.size:], tail) {
		return true, prefix{s.read, s.size + len(tail)}
	}
	return true, t.find(t.reads[s.read][:s.size] + tail)
}

func (t *text) shortcut() answer { return answer{} }

// search is porcupine's, without the unknown mutations that no read can have seen.
func (t *text) search(b *budget) answer {
	unneeded := t.unneeded(t.ops)
	pruned := t.part
	pruned.ops = slices.DeleteFunc(slices.Clone(t.ops), func(o op) bool { return o.maybe && !b.expired() && unneeded(o) })
	a := pruned.byPorcupine(b)
	if at := a.at; a.verdict == verdict.Violation {
		a.witness = func(b *budget) *witness {
			s := shrinker{ops: pruned.ops, settled: pruned.ops, judge: t.judgeOps, unneeded: t.unneeded, budget: b}
			return t.explain(s.shrink(at))
		}
	}
	return a
}

func (t *text) unneeded(ops []op) func(op) bool {
	return func(m op) bool {
		shows := strings.Contains
		if m.kind == write {
			shows = strings.HasPrefix
		}
		return !slices.ContainsFunc(ops, func(o op) bool {
			return o.kind == read && o.ret >= m.call && shows(string(t.values[o.in]), string(t.values[m.out]))
		})
	}
}

func (t *text) explain(s shrunk) *witness {
	w := t.unexplained(s.ops, s.culprit)
	w.anomaly = "impossible read"
	if before, ok := s.onlyBefore(); ok {
		w.summary = t.despite(s.culprit, before) + ", and no write since leads to that value"
		w.blame(before, "finished first")
	}
	// A value is old if it is the initial one, or how an earlier read began.
	if s.culprit.kind == read && slices.ContainsFunc(t.ops, func(o op) bool {
		return s.culprit.in == 0 || o.kind == read && o.ret < s.culprit.call && strings.HasPrefix(string(t.values[o.in]), string(t.values[s.culprit.in]))
	}) {
		w.anomaly = "stale read"
	}
	return w
}

// contents is the inside of the array that a read returned. A missing key reads as null.
func contents(from *history.Op, model Model) (history.Value, error) {
	v := cmp.Or(from.Output, history.Null)
	if v == history.Null {
		return "[]", nil
	}
	if !v.IsArray() {
		return "", fmt.Errorf("a read of a %s must return its elements, not %s", model, brief(v))
	}
	return v, nil
}
