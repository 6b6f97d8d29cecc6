package history

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
)

// Value is a key, argument or result as compact JSON text, so that equal
// values are equal strings. The empty Value is "none given", which is not Null.
type Value string

// Null is what a register holds before its first write.
const Null Value = "null"

// Int returns n as a Value.
func Int(n int64) Value { return Value(strconv.FormatInt(n, 10)) }

// ValueOf returns v in JSON. It panics if JSON cannot hold v.
func ValueOf[T any](v T) Value {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(err)
	}
	return Value(bytes.TrimSpace(text.Bytes()))
}

// Decode reads v as a T.
func Decode[T any](v Value) (T, error) {
	var out T
	err := json.Unmarshal([]byte(v), &out)
	return out, err
}

// MarshalJSON writes the value as it is, and the empty Value as null.
func (v Value) MarshalJSON() ([]byte, error) {
	if v == "" {
		return []byte(Null), nil
	}
	return []byte(v), nil
}

// UnmarshalJSON keeps the text, without its white space.
func (v *Value) UnmarshalJSON(text []byte) error {
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return err
	}
	*v = Value(compact.String())
	return nil
}

// IsArray reports whether v is a JSON array.
func (v Value) IsArray() bool { return len(v) >= 2 && v[0] == '[' }

// Elements yields the elements of an array, without copying them, and nothing for any other value.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsArray() {
			return
		}
		for rest := v[1 : len(v)-1]; rest != ""; {
			var element Value
			if element, rest = rest.cut(); !yield(element) {
				return
			}
		}
	}
}

// Pair returns the elements of an array of exactly two.
func (v Value) Pair() (first, second Value, ok bool) {
	if !v.IsArray() {
		return "", "", false
	}
	first, rest := v[1 : len(v)-1].cut()
	if second, rest = rest.cut(); first == "" || second == "" || rest != "" {
		return "", "", false
	}
	return first, second, true
}

// cut splits the inside of an array at its first comma outside strings and brackets.
func (v Value) cut() (first, rest Value) {
	depth, quoted := 0, false
	for i := 0; i < len(v); i++ {
		switch c := v[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' {
				i++
			}
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0:
			return v[:i], v[i+1:]
		}
	}
	return v, ""
}
