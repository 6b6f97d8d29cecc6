package search

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/event"
	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
)

// behaviour is one thing that a run reached: a class of event, such an event under a
// kind of fault, or a kind of fault at such an event. Its name is the same in every run.
type behaviour struct {
	name  string
	class event.Class
	at    time.Duration
}

// reached returns what a run saw of each class, and its behaviours in the order of their first sightings.
// An event is put down to the latest fault that was in force, or had ended less than settle before.
func reached(o run.Outcome, settle time.Duration) (store.Events, []behaviour) {
	events, known := store.Events{}, map[string]bool{}
	var behaviours []behaviour
	reach := func(class event.Class, at time.Duration, name string) {
		if !known[name] {
			known[name], behaviours = true, append(behaviours, behaviour{name, class, at})
		}
	}
	// A fault that only changes timing may last for the whole run, and explains little.
	causes := slices.DeleteFunc(slices.Clone(o.History.Faults), func(f history.Fault) bool { return !f.Confirmed || f.Trait.OnlyTiming() })
	slices.SortStableFunc(causes, func(a, b history.Fault) int { return cmp.Compare(b.Start, a.Start) })
	for _, s := range o.Sightings {
		count := events.Of(s.Class)
		count.Seen, count.Runs = count.Seen+1, 1
		reach(s.Class, s.At, string(s.Class))
		if i := slices.IndexFunc(causes, func(f history.Fault) bool { return f.Start <= s.At && s.At < f.End+settle }); i >= 0 {
			count.During[nemesis.Kind(causes[i].Kind)]++
			place := map[bool]string{true: "in its victim", false: "elsewhere"}[slices.Contains(causes[i].Nodes, s.Node)]
			reach(s.Class, s.At, fmt.Sprintf("%s, then %s %s", causes[i].Kind, place, s.Class))
		}
	}
	for _, f := range o.History.Faults {
		if class := event.Class(f.Event); class != "" && class != event.InForce {
			if events.Of(class).Awaited++; f.Confirmed {
				events.Of(class).Hit[nemesis.Kind(f.Kind)]++
				reach(class, f.Start, fmt.Sprintf("%s at %s", f.Kind, class))
			}
		}
	}
	return events, behaviours
}
