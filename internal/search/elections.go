package search

import (
	"cmp"
	"maps"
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

// steps returns the lines that most elections have, led by the last that only their winners log. It returns none before it knows that one.
func (e *elections) steps() (steps []string) {
	won, least := event.Class(""), 0.0
	for _, class := range slices.Sorted(maps.Keys(e.Lines)) {
		line := e.Lines[class]
		later := float64(line.Later) / float64(line.Winner)
		if 4*line.Winner >= 3*e.Count && 2*line.Others < line.Winner && (won == "" || later < least) {
			won, least = class, later
		}
		if 2*max(line.Winner, line.Others) > e.Count {
			steps = append(steps, string(class))
		}
	}
	if won == "" || e.Count < 3 {
		return nil
	}
	return append([]string{string(won)}, slices.DeleteFunc(steps, func(step string) bool { return step == string(won) })...)
}
