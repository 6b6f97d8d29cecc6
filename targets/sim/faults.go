package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/forge"
	"github.com/nemesis/nemesis/nemesis"
)

// fault is a fault in force.
type fault struct {
	nemesis.Fault
	index   int // in History.Faults
	victims []string
	// links[from*n+to] says that it acts on that link, and blocks that it lets nothing through there.
	links  []bool
	blocks bool
	// fired says that a message has set it off.
	fired   bool
	forgers map[*node]*forge.Forger
}

func (w *World) record(f *fault) *history.Fault { return &w.History.Faults[f.index] }

func (w *World) inject(id int, planned nemesis.Fault) {
	if w.now >= w.config.Duration {
		return
	}
	f := &fault{Fault: planned, index: len(w.History.Faults), forgers: map[*node]*forge.Forger{}}
	order := w.order(planned)
	f.victims = order[:w.count(planned)]
	if usesBudget(f.Kind) && w.info.Tolerates != nil {
		f.victims = w.affordable(f.victims)
	}
	if len(f.victims) == 0 {
		return
	}
	if f.TypeIndex > 0 {
		f.Type = w.nthType(f.TypeIndex)
	}
	record := history.Fault{
		ID: id, Kind: string(f.Kind), Nodes: f.victims, Start: w.stamp(), Outside: !slices.Contains(w.info.Model.Faults, f.Kind),
		Summary: strings.Join(strings.Fields(fmt.Sprint(f.Kind, " ", f.Shape, " ", f.Lie, " ", f.Type, " ", f.victims)), " "),
	}
	switch f.Kind {
	case nemesis.Kill:
		for _, name := range f.victims {
			record.Confirmed, record.Down = record.Confirmed || !w.Down(name), true
			w.kill(w.byName[name])
		}
	case nemesis.Pause:
		for _, name := range f.victims {
			record.Confirmed = record.Confirmed || !w.Down(name) && w.byName[name].pauses == 0
			w.byName[name].pauses++
		}
	case nemesis.Partition, nemesis.Reset:
		f.blocks, record.Confirmed = true, true
		record.Links = w.link(f, cuts(f.Shape, f.victims, order))
		record.Nodes = w.cutOff(record.Links)
	default:
		record.Links = w.link(f, func(from, to string) bool {
			return slices.Contains(f.victims, from) && (len(f.To) == 0 || slices.Contains(f.To, to))
		})
	}
	record.Applied = w.stamp()
	w.History.Faults, w.faults = append(w.History.Faults, record), append(w.faults, f)
	w.tracef("fault %d starts: %s", id, record.Summary)
	w.at(w.now+time.Duration(f.Duration), func() {
		if !f.fired {
			w.heal(f)
		}
	})
}

// fire sets off a kill or a cut, just after the node has sent a message.
func (w *World) fire(f *fault, n *node) {
	record := w.record(f)
	f.fired, f.victims = true, []string{n.name}
	record.Nodes, record.Applied = f.victims, w.stamp()
	if f.Kind == nemesis.MessageKill {
		record.Down, record.Links = true, nil
		w.kill(n)
	} else {
		f.blocks = true
		record.Links = w.link(f, cuts(nemesis.Isolate, f.victims, w.Nodes))
	}
	w.tracef("fault %d goes off", record.ID)
	w.at(w.now+time.Duration(f.Delay), func() { w.heal(f) })
}

func (w *World) heal(f *fault) {
	i := slices.Index(w.faults, f)
	if i < 0 {
		return
	}
	w.faults = slices.Delete(w.faults, i, i+1)
	record := w.record(f)
	w.tracef("fault %d ends", record.ID)
	record.Healing = w.stamp()
	for _, name := range f.victims {
		if record.Down {
			w.restart(w.byName[name])
		} else if f.Kind == nemesis.Pause {
			w.resume(w.byName[name])
		}
	}
	record.End, record.Healed = w.stamp(), true
}

// order returns every node, with the fault's victims first.
func (w *World) order(f nemesis.Fault) []string {
	order := slices.Clone(f.Nodes)
	for _, name := range w.Nodes {
		if !slices.Contains(order, name) {
			order = append(order, name)
		}
	}
	i := slices.Index(order, w.leader.Leader)
	switch {
	case i < 0 || f.Aim == "":
		return order
	case f.Aim == nemesis.Follower:
		return append(slices.Delete(order, i, i+1), w.leader.Leader)
	case f.Aim == nemesis.Leader || f.LeaderFirst:
		return slices.Insert(slices.Delete(order, i, i+1), 0, w.leader.Leader)
	}
	return order
}

func (w *World) count(f nemesis.Fault) int {
	switch n := len(w.nodes); f.Aim {
	case "":
		return len(f.Nodes)
	case nemesis.Minority:
		return max(1, (n-1)/2)
	case nemesis.Majority:
		return n/2 + 1
	case nemesis.All:
		return n
	}
	return 1
}

func usesBudget(kind nemesis.Kind) bool {
	return kind == nemesis.Kill || kind == nemesis.MessageKill || kind == nemesis.Byzantine
}

// affordable returns the victims that can be faulty beside the nodes that already are.
func (w *World) affordable(victims []string) (kept []string) {
	faulty := map[string]bool{}
	for _, f := range w.faults {
		for _, name := range f.victims {
			if usesBudget(f.Kind) {
				faulty[name] = true
			}
		}
	}
	for _, name := range victims {
		if faulty[name] || len(faulty) < w.Faulty {
			faulty[name], kept = true, append(kept, name)
		}
	}
	return kept
}

// nthType counts from 1 through the types of message seen so far.
func (w *World) nthType(n int) string {
	seen := map[string]uint64{}
	for _, node := range w.nodes {
		maps.Copy(seen, node.sent)
	}
	if len(seen) == 0 {
		return ""
	}
	return slices.Sorted(maps.Keys(seen))[(n-1)%len(seen)]
}

func (w *World) link(f *fault, acts func(from, to string) bool) (links []history.Link) {
	f.links = make([]bool, len(w.nodes)*len(w.nodes))
	for i, from := range w.Nodes {
		for j, to := range w.Nodes {
			if i != j && acts(from, to) {
				f.links[i*len(w.nodes)+j] = true
				links = append(links, history.Link{From: from, To: to})
			}
		}
	}
	return links
}

// cutOff returns the nodes that cannot talk both ways with a majority.
func (w *World) cutOff(blocked []history.Link) (nodes []string) {
	for _, a := range w.Nodes {
		reached := 0
		for _, b := range w.Nodes {
			if !slices.Contains(blocked, history.Link{From: a, To: b}) && !slices.Contains(blocked, history.Link{From: b, To: a}) {
				reached++
			}
		}
		if reached <= len(w.Nodes)/2 {
			nodes = append(nodes, a)
		}
	}
	return nodes
}

func cuts(shape nemesis.Shape, victims, order []string) func(from, to string) bool {
	n := len(order)
	return func(from, to string) bool {
		i, j := slices.Index(order, from), slices.Index(order, to)
		out, in := slices.Contains(victims, from), slices.Contains(victims, to)
		switch shape {
		case nemesis.Halves:
			return i < n/2 != (j < n/2)
		case nemesis.Bridge:
			return i != n/2 && j != n/2 && i < n/2 != (j < n/2)
		case nemesis.Ring:
			return min((i-j+n)%n, (j-i+n)%n) > (n/2+1)/2
		case nemesis.OneWay:
			return out && !in
		case nemesis.Deaf:
			return in && !out
		}
		return in != out
	}
}
