package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/targets/catalog"
	"github.com/nemesis/nemesis/verdict"
)

// Spec is a target with the choices that a user made for it, as data: the flags
// of "nemesis test", or an entry of a campaign file.
type Spec struct {
	Target        string            `json:"target,omitempty"`
	Bin           string            `json:"bin,omitempty"`
	Args          []string          `json:"args,omitempty"`
	Workload      string            `json:"workload,omitempty"`
	Bug           string            `json:"bug,omitempty"`
	Set           map[string]string `json:"set,omitempty"`
	Nodes         int               `json:"nodes,omitempty"`
	Traitors      *int              `json:"traitors,omitempty"`
	TimeLimit     Seconds           `json:"time-limit,omitempty"`
	Faults        []string          `json:"faults,omitempty"`
	FaultInterval Seconds           `json:"fault-interval,omitempty"`
	Schedule      string            `json:"schedule,omitempty"`
	Latency       Milliseconds      `json:"latency,omitempty"`
	Concurrency   int               `json:"concurrency,omitempty"`
	Rate          *float64          `json:"rate,omitempty"`
	Porcupine     bool              `json:"porcupine,omitempty"`
	// Expect is Violation for an entry of a campaign in which some run must fail.
	Expect *verdict.Verdict `json:"expect,omitempty"`
}

// Options opens the target and the schedule, if the spec names them.
func (s Spec) Options() (o Options, err error) {
	o = Options{
		Workload: s.Workload, Bug: s.Bug, Settings: s.Set, Nodes: s.Nodes, Traitors: s.Traitors,
		TimeLimit: time.Duration(s.TimeLimit), FaultInterval: time.Duration(s.FaultInterval), Latency: time.Duration(s.Latency),
		Concurrency: s.Concurrency, Rate: s.Rate, Porcupine: s.Porcupine,
	}
	if o.Faults, err = parseKinds(s.Faults); err != nil {
		return o, err
	}
	if s.Schedule != "" {
		if o.Schedule, err = nemesis.ReadSchedule(s.Schedule); err != nil {
			return o, err
		}
	}
	switch {
	case s.Target != "" && s.Bin != "":
		err = errors.New("give a target or a bin, not both")
	case s.Bin == "" && len(s.Args) > 0:
		err = fmt.Errorf("the arguments %q need a bin to pass them to", s.Args)
	case s.Bin != "":
		err = o.OpenBin(s.Bin, s.Args)
	case s.Target != "":
		err = o.Open(s.Target)
	}
	return o, err
}

func parseKinds(names []string) ([]nemesis.Kind, error) {
	if names == nil {
		return nil, nil
	}
	words := strings.FieldsFunc(strings.ToLower(strings.Join(names, ",")), func(r rune) bool { return r == ',' || r == ' ' })
	kinds := []nemesis.Kind{}
	for _, word := range words {
		if word != "none" {
			kinds = append(kinds, nemesis.Kind(word))
		}
	}
	if len(words) == 0 || len(kinds) > 0 && len(kinds) < len(words) {
		return nil, errors.New(`the faults must be a list of kinds, or "none" by itself`)
	}
	return kinds, nil
}

// With returns the spec with the choices of another laid over it.
func (s Spec) With(other Spec) Spec {
	// JSON leaves out what was not chosen. The copy shares no map or pointer with s.
	merged, _ := history.Decode[Spec](history.ValueOf(s))
	_ = json.Unmarshal([]byte(history.ValueOf(other)), &merged) // it has just been encoded
	return merged
}

// from makes the spec's relative paths count from a folder. A bin with a bare
// name, and an argument, are paths only if the folder has such a file.
func (s Spec) from(dir string) Spec {
	has := func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && info.Mode().IsRegular()
	}
	paths := []*string{&s.Schedule}
	if isFile(s.Target, dir) {
		paths = append(paths, &s.Target)
	}
	if filepath.Base(s.Bin) != s.Bin || has(s.Bin) {
		paths = append(paths, &s.Bin)
	}
	s.Args = slices.Clone(s.Args)
	for i, arg := range s.Args {
		if has(arg) {
			paths = append(paths, &s.Args[i])
		}
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	return s
}

// entry returns the options of a campaign's entry, once they are known to run.
func (s Spec) entry() (Options, error) {
	if expect := *cmp.Or(s.Expect, new(verdict.Valid)); expect != verdict.Valid && expect != verdict.Violation {
		return Options{}, fmt.Errorf("an entry can expect valid or violation, not %s", expect)
	}
	o, err := s.Options()
	if err == nil {
		_, err = resolve(o)
	}
	return o, err
}

// isFile reports whether a target's name is meant as a path.
func isFile(target, dir string) bool {
	if _, err := catalog.Find(target); err == nil || target == "" {
		return false
	}
	_, err := os.Stat(filepath.Join(dir, target))
	return err == nil || strings.ContainsAny(target, `./\`)
}
