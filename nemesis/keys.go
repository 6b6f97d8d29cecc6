package nemesis

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// checkKeysApply refuses a key that the fault's kind would ignore. A partition
// with a "to" would otherwise cut more links than its author meant.
func (f Fault) checkKeysApply() error {
	messages := f.Kind.NeedsMessages()
	traffic := f.Kind.Builtin() && !f.Kind.Disrupts()
	for _, key := range []struct {
		name           string
		given, applies bool
	}{
		{"shape", f.Shape != "", f.Kind.cuts()},
		{"type", f.Type != "", messages},
		{"type-index", f.TypeIndex != 0, messages},
		{"to", len(f.To) > 0, messages},
		{"skip", f.Skip != 0, messages},
		{"share", f.Share != 0, traffic},
		{"delay", f.Delay != 0, traffic},
		{"lie", f.Lie != "", f.Kind == Byzantine},
	} {
		if key.given && !key.applies {
			return fmt.Errorf("%s takes no %q", f.Kind, key.name)
		}
	}
	return nil
}

// checkWrittenKeys refuses what decoding an object would hide: a key that is given
// twice, and a share of 0, which a Fault takes for all. It returns where it failed.
func checkWrittenKeys(object []byte) (offset int64, err error) {
	dec := json.NewDecoder(bytes.NewReader(object))
	if _, err := dec.Token(); err != nil {
		return 0, err
	}
	for seen := map[string]bool{}; dec.More(); {
		token, err := dec.Token()
		// Decoding ignores the case of a key.
		key, offset := strings.ToLower(fmt.Sprint(token)), dec.InputOffset()
		var value json.RawMessage
		if err != nil {
			return offset, err
		} else if err := dec.Decode(&value); err != nil {
			return offset, err
		}
		if seen[key] {
			return offset, fmt.Errorf("%q is given twice", key)
		}
		seen[key] = true
		if share := 1.0; key == "share" && json.Unmarshal(value, &share) == nil && share == 0 {
			return offset, errors.New(`a "share" of 0 would act on nothing: leave it out to act on all`)
		}
	}
	return 0, nil
}
