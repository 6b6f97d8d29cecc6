package nemesis

import (
	"context"
	"slices"
	"time"
)

// chain ties the faults whose triggers follow to the fault before them. Faults are known by their ids.
type chain struct {
	// turns has a channel for each fault that follows. It gets the first victim of the fault before, or leftOut.
	turns     map[int]chan string
	followers map[int][]int
}

// leftOut is no node's name.
const leftOut = "-"

func chainOf(faults []Fault) chain {
	c, before := chain{turns: map[int]chan string{}, followers: map[int][]int{}}, 0
	for i, f := range faults {
		id := i + 1
		if f.At.follows() {
			c.turns[id], c.followers[before] = make(chan string, 1), append(c.followers[before], id)
		}
		if !f.Kind.onlyTiming() {
			before = id
		}
	}
	c.pass(0, leftOut)
	return c
}

// pass tells those that follow a fault what became of it. Only the first news counts.
func (c chain) pass(id int, victim string) {
	for _, follower := range c.followers[id] {
		offer(c.turns[follower], victim)
	}
}

// awaitTurn returns the first victim of the fault before, or "" if that has not taken effect by a time.
func (in *Injector) awaitTurn(load context.Context, id int, giveUp time.Duration) string {
	if victim := in.stage.Scheduler.Wait(load, giveUp-in.now(), in.chain.turns[id]); slices.Contains(in.names, victim) {
		return victim
	}
	return ""
}
