package nemesis

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/suggest"
)

// Validate refuses a fault that cannot be injected into these nodes, with these kinds, in this time.
func (s *Schedule) Validate(nodes []string, kinds []Kind, length time.Duration, roles ...Role) error {
	for i, f := range s.Faults {
		if err := cmp.Or(f.validate(nodes, kinds, length), Model{Roles: roles}.validateRole(f)); err != nil {
			if i < len(s.places) {
				return fmt.Errorf("%s: %w", s.places[i], err)
			}
			return fmt.Errorf("fault %d of the schedule: %w", i+1, err)
		}
	}
	return nil
}

func (f Fault) validate(nodes []string, kinds []Kind, length time.Duration) error {
	strangers := without(slices.Concat(f.Nodes, f.To), nodes)
	switch {
	case !slices.Contains(kinds, f.Kind):
		return unknown("fault", f.Kind, kinds)
	case f.Kind.is(history.Removed) && len(nodes) < 2:
		return fmt.Errorf("%s needs a node that stays in the cluster", f.Kind)
	case f.Aim != "" && !slices.Contains(aims, f.Aim):
		return unknown("aim", f.Aim, aims)
	case len(strangers) > 0:
		return unknown("node", strangers[0], nodes)
	case len(slices.Compact(slices.Sorted(slices.Values(f.Nodes)))) < len(f.Nodes):
		return errors.New(`"nodes" names a node twice`)
	case f.Aim == "" && len(f.Nodes) == 0 && !f.Shape.needsNoVictims():
		return errors.New(`a fault needs an "aim" or "nodes"`)
	case f.Duration <= 0:
		return errors.New(`a fault needs a "duration" above zero`)
	case f.Start < 0 || f.Delay < 0 || f.Skip < 0 || f.TypeIndex < 0:
		return errors.New(`"start", "delay", "skip" and "type-index" cannot be negative`)
	case f.AfterFailover < 0 || f.AfterFailover > 0 && !f.Kind.Disrupts():
		return errors.New(`"after-failover" is a time above zero, for a crash, a pause or a cut`)
	case f.Share < 0 || f.Share > 1:
		return errors.New(`"share" runs from 0 to 1`)
	case time.Duration(f.Start) >= length:
		return fmt.Errorf("the fault starts at %s, after the time limit of %s", f.Start, length)
	}
	return cmp.Or(f.At.validate(nodes), f.Kind.About().family.validate(f), f.validateKeys())
}

// commonKeys are the keys that every kind takes.
var commonKeys = []string{"kind", "start", "duration", "once-settled", "after-failover", "at", "aim", "nodes", "role", "leader-first", "reads-only", "others-read-only", "unasked", "relieves"}

// validateKeys refuses a key that the fault's kind would ignore. A partition
// with a "to" would otherwise cut more links than its author meant.
func (f Fault) validateKeys() error {
	about := f.Kind.About()
	given, _ := history.Decode[map[string]history.Value](history.ValueOf(f))
	if extra := without(slices.Sorted(maps.Keys(given)), slices.Concat(commonKeys, about.keys)); len(extra) > 0 {
		return fmt.Errorf("%s takes no %q", f.Kind, extra[0])
	}
	if missing := without(about.needs, slices.Collect(maps.Keys(given))); len(missing) > 0 {
		return fmt.Errorf("%s needs a %q", f.Kind, missing[0])
	}
	return nil
}

func unknown[T ~string](what string, got T, valid []T) error {
	return fmt.Errorf("unknown %s %q: %s", what, got, suggest.Choice(got, valid))
}

// oneOf refuses a value that is given, and is none of the valid ones.
func oneOf[T ~string](what string, got T, valid []T) error {
	if got == "" || slices.Contains(valid, got) {
		return nil
	}
	return unknown(what, got, valid)
}
