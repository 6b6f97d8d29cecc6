package history

import (
	"bytes"
	"encoding/json"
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
