package search

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/nemesis/nemesis/internal/event"
)

// elections is what the nodes logged just before a new leader was found. The leader probe learns of
// an election only some time after it, and a fault that waits for such a line comes at an exact step of it.
type elections struct {
	Count int                           `json:"count"`
	Lines map[event.Class]*electionLine `json:"lines,omitempty"`
}

type electionLine struct {
	// Winner and Others count the elections in which the winner logged it, and in which another node did.
	Winner int `json:"winner"`
	Others int `json:"others"`
	// Later sums the lines that the winner logged after it.
	Later int `json:"later"`
}

// learn takes a run's sightings, and looks so far back from each election.
func (e *elections) learn(sightings []event.Sighting, back time.Duration) {
	if e.Lines == nil {
		e.Lines = map[event.Class]*electionLine{}
	}
	sightings = slices.SortedStableFunc(slices.Values(sightings), func(a, b event.Sighting) int { return cmp.Compare(a.At, b.At) })
	for i, elected := range sightings {
		if elected.Class != event.Elected {
			continue
		}
		e.Count++
		winner, others := map[event.Class]bool{}, map[event.Class]bool{}
		for _, s := range slices.Backward(sightings[:i]) {
			if source, _ := s.Class.Split(); elected.At-s.At > back {
				break
			} else if source != event.Log || e.Lines[s.Class] == nil && len(e.Lines) >= event.MostClasses {
				continue
			}
			line := cmp.Or(e.Lines[s.Class], &electionLine{})
			if e.Lines[s.Class] = line; s.Node == elected.Node && !winner[s.Class] {
				line.Winner, line.Later, winner[s.Class] = line.Winner+1, line.Later+len(winner), true
			} else if s.Node != elected.Node && !others[s.Class] {
				line.Others, others[s.Class] = line.Others+1, true
			}
		}
	}
}

// steps returns the lines that most elections have. First is the last that only their winners log, and then come
// the winners' others, from the latest back. It returns none before it knows the first.
func (e *elections) steps() []string {
	later := func(class event.Class) float64 {
		if line := e.Lines[class]; 4*line.Winner >= 3*e.Count {
			return float64(line.Later) / float64(line.Winner)
		}
		return math.Inf(1)
	}
	classes := slices.DeleteFunc(slices.Sorted(maps.Keys(e.Lines)), func(c event.Class) bool { return 2*max(e.Lines[c].Winner, e.Lines[c].Others) <= e.Count })
	slices.SortStableFunc(classes, func(a, b event.Class) int { return cmp.Compare(later(a), later(b)) })
	won := slices.IndexFunc(classes, func(c event.Class) bool { return !math.IsInf(later(c), 1) && 2*e.Lines[c].Others < e.Lines[c].Winner })
	if won < 0 || e.Count < 3 {
		return nil
	}
	var steps []string
	for _, class := range slices.Concat(classes[won:], classes[:won]) {
		steps = append(steps, string(class))
	}
	return steps
}
