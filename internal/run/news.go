package run

import (
	"sync"
	"time"

	"github.com/nemesis/nemesis/internal/event"
)

// news tells when a node has logged something that it does not log all the time. Servers do so when their state
// changes, and a wrong state may last only until the next message arrives, so that is the moment to call them.
type news struct {
	scale time.Duration
	// of has a channel for each node, with room for one piece of news.
	of map[string]chan struct{}

	mu     sync.Mutex
	logged map[event.Sighting]time.Duration
}

func newNews(nodes []string, scale time.Duration) *news {
	n := &news{scale: scale, of: map[string]chan struct{}{}, logged: map[event.Sighting]time.Duration{}}
	for _, node := range nodes {
		n.of[node] = make(chan struct{}, 1)
	}
	return n
}

// take reports whether a line is news: the node has had none of its class for half a failover.
func (n *news) take(node string, class event.Class, at time.Duration) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := event.Sighting{Class: class, Node: node}
	last, known := n.logged[key]
	if class == "" || !known && len(n.logged) >= event.MostClasses*len(n.of) {
		return false
	}
	if n.logged[key] = at; known && at-last < n.scale/2 {
		return false
	}
	select {
	case n.of[node] <- struct{}{}:
	default:
	}
	return true
}
