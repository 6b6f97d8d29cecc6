package nemesis

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nemesis/nemesis/internal/strictyaml"
)

// scheduleFormat is the version of schedule files.
const scheduleFormat = 1

// MostFaults is the limit on the faults of one run.
const MostFaults = 100_000

// Schedule is the faults of a run, with the options that make its clients act
// in the same way again. A file may leave those options out.
type Schedule struct {
	Format      int      `json:"format,omitempty"`
	Workload    string   `json:"workload,omitempty"`
	Nodes       int      `json:"nodes,omitempty"`
	Traitors    int      `json:"traitors,omitempty"`
	Seed        *uint64  `json:"seed,omitempty"`
	TimeLimit   Duration `json:"time-limit,omitempty"`
	Concurrency int      `json:"concurrency,omitempty"`
	Rate        *float64 `json:"rate,omitempty"`
	// WritesFirst is a time, from the start of the load, in which clients only write.
	WritesFirst Duration `json:"writes-first,omitempty"`
	// ClockSpeed runs the clocks of all nodes that many times as fast, for the whole run.
	ClockSpeed float64 `json:"clock-speed,omitempty"`
	// Failover is the failover time that the faults were drawn for, if that is not the target's scale. It paces faults and calls, and no verdict goes by it.
	Failover Duration `json:"failover,omitempty"`
	// Rounds, if above 1, is how many times the faults come, each round Period after the one before.
	Rounds int      `json:"rounds,omitempty"`
	Period Duration `json:"period,omitempty"`
	Faults []Fault  `json:"faults"`

	// places has "file:line" for each fault, if the schedule was read from a file.
	places []string
}

// End is the time by which the fault is over.
func (f Fault) End() time.Duration {
	end := f.Start + f.At.Within + f.At.After + f.Duration
	if f.Kind.triggered() {
		end += f.Delay
	}
	return time.Duration(end)
}

// End is the time by which all of the faults are over.
func End(faults []Fault) time.Duration {
	var end time.Duration
	for _, f := range faults {
		end = max(end, f.End())
	}
	return end
}

// Unrolled returns the faults of all its rounds.
func (s Schedule) Unrolled() (faults []Fault) {
	for round := range max(s.Rounds, 1) {
		for _, f := range s.Faults {
			f.Start += Duration(round) * s.Period
			faults = append(faults, f)
		}
	}
	return faults
}

// Encode returns the schedule as a file, with a line for each fault.
func (s Schedule) Encode() []byte {
	faults := s.Faults
	s.Format, s.Faults = scheduleFormat, []Fault{}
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
	var s Schedule
	doc, err := strictyaml.ReadFile(path, strictyaml.Large, &s)
	// The version comes first: a newer file may well have keys that are unknown here.
	if s.Format > scheduleFormat {
		return nil, fmt.Errorf("%s has format %d, and this nemesis reads format %d: upgrade nemesis", path, s.Format, scheduleFormat)
	} else if err != nil {
		return nil, err
	}
	if s.Rounds < 0 || s.Rounds > MostFaults/max(len(s.Faults), 1) {
		doc.Refuse(&s.Rounds, `"rounds" is from 1 up, and all rounds together have at most %d faults`, MostFaults)
	} else if s.Rounds > 1 && (s.Period <= 0 || time.Duration(s.Period) > 24*time.Hour) {
		doc.Refuse(&s.Rounds, `"rounds" needs a "period" above zero and of at most 24h`)
	}
	if doc.Has(&s.ClockSpeed) && (s.ClockSpeed < 1 || s.ClockSpeed > FastestClock) {
		doc.Refuse(&s.ClockSpeed, `"clock-speed" is from 1 to %d`, FastestClock)
	}
	if doc.Has(&s.Failover) && (s.Failover < Duration(time.Millisecond) || s.Failover > Duration(time.Hour)) {
		doc.Refuse(&s.Failover, `"failover" is from 1ms to 1h`)
	}
	for i := range s.Faults {
		f := &s.Faults[i]
		if s.places = append(s.places, doc.Place(f)); doc.Has(&f.Share) && f.Share == 0 {
			doc.Refuse(&f.Share, `a "share" of 0 would act on nothing: leave it out to act on all`)
		}
	}
	return &s, doc.Err()
}
