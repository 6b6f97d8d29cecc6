package history_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nemesis/nemesis/history"
)

func samples() []string {
	var own bytes.Buffer
	r := history.NewRecorder(&own)
	r.Phase(history.Load, "")
	r.Fault(history.Fault{ID: 1, Kind: "kill"})
	r.Observe("n1", history.Leader, `{"leader":"n1"}`)
	keyed := "0 :invoke :cas [1 [2 \"3\"]]\n0 :ok :cas [1 [2 3]]\n1 :invoke :read [1 nil]\n1 :ok :read [1 #{3 {:a 1.0}}]\n"
	return append(slices.Sorted(maps.Values(formats())), keyed, own.String()+jsonLines)
}

// holdsTogether is what must be true of any input: an error with a place, or a well-formed history.
func holdsTogether(t *testing.T, text string) {
	h, err := history.Parse(strings.NewReader(text), "f")
	if _, ok := errors.AsType[*history.ParseError](err); ok {
		return
	} else if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	for i, op := range h.Ops {
		if op.Return < op.Call || op.Return > h.End || i > 0 && op.Call <= h.Ops[i-1].Call {
			t.Fatalf("%q: the times of %+v are out of order", text, op)
		}
		for _, v := range []history.Value{op.Key, op.Input, op.Output} {
			if v != "" && !json.Valid([]byte(v)) {
				t.Fatalf("%q: %s is not JSON", text, v)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range samples() {
		f.Add(text)
	}
	f.Fuzz(holdsTogether)
}

func TestDamagedFiles(t *testing.T) {
	r, all := rand.New(rand.NewPCG(1, 1)), samples()
	pieces := strings.Fields(`{ } [ ] ( ) " \ \u , : ; # #_ #{ ## #< - 0 1e999 nil null ' ` + "\xe2 \x00 \xff")
	for range 10_000 {
		text := all[r.IntN(len(all))]
		for range 1 + r.IntN(3) {
			at := r.IntN(len(text))
			switch r.IntN(4) {
			case 0:
				text = text[:at+1]
			case 1:
				text = text[:at+1] + text[min(at+1+r.IntN(9), len(text)):]
			default:
				text = text[:at] + pieces[r.IntN(len(pieces))] + text[at:]
			}
		}
		holdsTogether(t, text)
	}
}

// FuzzValue holds the scanner to encoding/json on whatever that accepts.
func FuzzValue(f *testing.F) {
	for _, text := range []string{`{"b":[1,2.50,-3e2],"a":"\ud83d\ude00\n<"}`, `[[],{},null,true]`, "\"\u2028\""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := history.ParseValue(text)
		if err == nil && !json.Valid([]byte(v)) {
			t.Fatalf("%q gave %s", text, v)
		}
		// Of two equal keys the last counts, and sorting may change which that is.
		var want, got any
		if json.Unmarshal([]byte(text), &want) != nil || strings.Count(text, "[") > 100 || strings.Count(text, ":") > 2 {
			return
		}
		if m, ok := want.(map[string]any); ok && len(m) < strings.Count(text, ":") {
			return
		}
		if err != nil || json.Unmarshal([]byte(v), &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gave %s, %v", text, v, err)
		}
	})
}
