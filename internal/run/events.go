package run

import (
	"slices"
	"sync"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/event"
)

// mostSightings is how many are kept of each class. The first say most about it.
const mostSightings = 400

// sightings is what the nodes of a run were seen to do, for the search to learn from.
type sightings struct {
	mu     sync.Mutex
	all    []event.Sighting
	counts map[event.Class]int
	// last has, for a class and a node, the time of the latest, and terms the latest term of each node.
	last  map[[2]string]time.Duration
	terms map[string]history.Leadership
}

func (s *sightings) add(node string, class event.Class, at time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := [2]string{node, string(class)}
	last, seen := s.last[key]
	if count := s.counts[class]; class == "" || seen && at-last < event.Gap || count == mostSightings || count == 0 && len(s.counts) == event.MostClasses {
		return
	}
	s.all, s.last[key] = append(s.all, event.Sighting{Class: class, Node: node, At: at}), at
	s.counts[class]++
}

func (s sink) Event(node string, class event.Class, at time.Time) {
	s.sight(node, event.Class(s.secrets.Hide(string(class))), at.Sub(s.recorder.Start()))
}

// keepsEvents reports whether a campaign will want the events that come now.
func (u *run) keepsEvents() bool { return u.InCampaign && *u.step.Load() == Loading }

func (u *run) sight(node string, class event.Class, at time.Duration) {
	if u.keepsEvents() {
		u.sightings.add(node, class, at)
	}
}

// learnLeader takes a node's view of who leads. A change is an event.
func (u *run) learnLeader(node string, view history.Leadership) {
	before := u.leaders.Current()
	u.leaders.Update(node, view)
	u.sightings.mu.Lock()
	earlier := u.sightings.terms[node]
	u.sightings.terms[node] = view
	u.sightings.mu.Unlock()
	if view.Term > earlier.Term {
		u.saw(node, event.NewTerm)
	}
	if now := u.leaders.Current(); now != before || now == node && view.Leader == node && view.Term > earlier.Term {
		u.untried.Store(&now)
		u.saw(now, event.Elected)
	}
}

// wrote takes a write that a node has acknowledged. A leader that clients do not call answers through any node.
func (u *run) wrote(node string) {
	leader := u.untried.Load()
	if leader != nil && *leader != "" && (*leader == node || !slices.Contains(u.env.Nodes, *leader)) && u.untried.CompareAndSwap(leader, nil) {
		u.saw(*leader, event.FirstWrite)
	}
}

// saw takes an event that no agent can see.
func (u *run) saw(node string, class event.Class) {
	u.sight(node, class, u.recorder.Now())
	u.injector.Saw(node, class)
}

func (s *sightings) take() []event.Sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all[:len(s.all):len(s.all)]
}
