package nemesis

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nemesis/nemesis/internal/textfile"
)

// ScheduleFormat is the version of schedule files.
const ScheduleFormat = 1

// Schedule is the faults of a run, with the options that make its clients act
// in the same way again. A file may leave those options out.
type Schedule struct {
	Format      int      `json:"format"`
	Workload    string   `json:"workload,omitempty"`
	Nodes       int      `json:"nodes,omitempty"`
	Traitors    int      `json:"traitors,omitempty"`
	Seed        *uint64  `json:"seed,omitempty"`
	TimeLimit   Duration `json:"time-limit,omitempty"`
	Concurrency int      `json:"concurrency,omitempty"`
	Rate        *float64 `json:"rate,omitempty"`
	Faults      []Fault  `json:"faults"`

	// places has "file:line" for each fault, if the schedule was read from a file.
	places []string
}

// End is the time by which the fault is over.
func (f Fault) End() time.Duration {
	if f.Kind.triggered() {
		return time.Duration(f.Start + f.Duration + f.Delay)
	}
	return time.Duration(f.Start + f.Duration)
}

// End is the time by which all of the faults are over.
func End(faults []Fault) time.Duration {
	var end time.Duration
	for _, f := range faults {
		end = max(end, f.End())
	}
	return end
}

// Encode returns the schedule as a file, with a line for each fault.
func (s Schedule) Encode() []byte {
	faults := s.Faults
	s.Format, s.Faults = ScheduleFormat, []Fault{}
	head, _ := json.MarshalIndent(s, "", "  ")
	lines := make([]string, len(faults))
	for i, f := range faults {
		line, _ := json.Marshal(f)
		lines[i] = "\n    " + string(line)
	}
	return fmt.Appendf(bytes.TrimSuffix(head, []byte("]\n}")), "%s\n  ]\n}\n", strings.Join(lines, ","))
}

// ReadSchedule reads a schedule file of at most 16 MiB.
func ReadSchedule(path string) (*Schedule, error) {
	text, err := textfile.Read(path, 16<<20)
	if err != nil {
		return nil, err
	}
	at := func(offset int64) string {
		return fmt.Sprintf("%s:%d", path, 1+bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")))
	}
	var file struct {
		Schedule
		Faults []json.RawMessage `json:"faults"`
	}
	// The version comes first: a newer file may well have keys that are unknown here.
	if err := json.Unmarshal(text, &file); file.Format > ScheduleFormat {
		return nil, fmt.Errorf("%s has format %d, and this nemesis reads format %d: upgrade nemesis", path, file.Format, ScheduleFormat)
	} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s: not JSON: %w", at(syntax.Offset), err)
	}
	if offset, err := decodeStrictly(text, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", at(offset), err)
	}
	if file.Faults == nil {
		return nil, fmt.Errorf(`%s:1: a schedule needs a list of "faults"`, path)
	}
	s := file.Schedule
	s.Faults = make([]Fault, len(file.Faults))
	offset := 0
	for i, raw := range file.Faults {
		offset += bytes.Index(text[offset:], raw)
		if inside, err := decodeStrictly(raw, &s.Faults[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", at(int64(offset)+inside), err)
		}
		s.places = append(s.places, at(int64(offset)))
		offset += len(raw)
	}
	return &s, nil
}

const timeHint = ` (times are text, such as "250ms")`

var hints = map[string]string{
	"start": timeHint, "duration": timeHint, "delay": timeHint, "time-limit": timeHint,
	"nodes": ` (a schedule has a whole number of them, and a fault a list such as ["n0"])`,
}

// decodeStrictly refuses unknown keys, and returns about where it failed.
func decodeStrictly[T any](text []byte, into *T) (offset int64, err error) {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.DisallowUnknownFields()
	if err = dec.Decode(into); err == nil {
		return checkWrittenKeys(text)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return wrong.Offset, fmt.Errorf("expected an object, not a JSON %s", wrong.Value)
		}
		key := strings.TrimPrefix(wrong.Field, "Schedule.")
		return wrong.Offset, fmt.Errorf("%q cannot be a JSON %s%s", key, wrong.Value, hints[key])
	}
	if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return int64(max(0, bytes.Index(text, []byte(key)))), fmt.Errorf("unknown key %s", key)
	}
	return 0, err
}
