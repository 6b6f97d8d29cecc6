package run

import (
	"context"
	"fmt"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/workload"
)

// Step is what a run is doing.
type Step string

// The steps of a run.
const (
	Starting   Step = "starting"
	Loading    Step = "load"
	Recovering Step = "recovering"
	Checking   Step = "checking"
)

// Progress is how far a run has come.
type Progress struct {
	Step Step
	// Elapsed is the part of the TimeLimit that has passed.
	Elapsed, TimeLimit time.Duration
	Ops                store.OpCounts
	// Faults counts those started so far, and Latest is the last of them in words.
	Faults int
	Latest string
}

const (
	tick = 10 * time.Millisecond
	// A gap between ticks is a stall from stallGap on, and ends the run from
	// suspension on: faults have then outlasted their schedule by far.
	stallGap   = 50 * time.Millisecond
	suspension = 3 * time.Second
)

// watch looks after the harness itself: its stalls, its disk, and its progress.
func (u *run) watch(ctx context.Context) {
	// Progress has its own goroutine, since a terminal can block it.
	shown := make(chan struct{})
	defer func() { <-shown }()
	go func() {
		defer close(shown)
		for u.chosen.Progress != nil && workload.Sleep(ctx, 200*time.Millisecond) {
			u.chosen.Progress(u.progress())
		}
	}()
	var calm time.Duration
	var crowd *crowding
	for last, live := u.recorder.Now(), true; live; {
		live = workload.Sleep(ctx, tick)
		now := u.recorder.Now()
		if now-last >= stallGap {
			u.stall(history.Stall{Start: last, End: now})
		}
		// A wait that drags on may be the machine's doing, so from then on it is sampled.
		if *u.step.Load() != Recovering {
			calm, crowd = now, nil
		} else if crowd == nil && now-calm > 10*stallGap {
			crowd = &crowding{nodes: len(u.Nodes), sampled: now, latest: readProcessors()}
		} else if crowd != nil && now-crowd.sampled >= 10*tick && crowd.sample(now, readProcessors()) {
			u.stall(history.Stall{Start: now - 10*tick, End: now})
		}
		last = now
		if err := u.recorder.Err(); err != nil {
			u.stop(err)
		}
	}
}

func (u *run) stall(s history.Stall) {
	u.recorder.Stall(s)
	u.stalls.add(s)
	u.stalled.Add(int64(s.End - s.Start))
	if s.End-s.Start >= suspension && *u.step.Load() != Starting {
		who := "the harness"
		if s.Node != "" {
			who = "the agent of " + s.Node
		}
		u.stop(interruption(fmt.Sprintf("%s was suspended for %.1fs", who, (s.End - s.Start).Seconds())))
	}
}

func (u *run) enter(step Step) { u.step.Store(&step) }

func (u *run) progress() Progress {
	started, latest := u.injector.Progress()
	p := Progress{
		Step: *u.step.Load(), TimeLimit: time.Duration(u.TimeLimit), Faults: started, Latest: latest,
		Ops: store.OpCounts{OK: u.env.Completed(history.OK), Fail: u.env.Completed(history.Fail), Unknown: u.env.Completed(history.Unknown)},
	}
	if p.Step != Starting {
		p.Elapsed = min(p.TimeLimit, u.recorder.Now()-time.Duration(u.loadStart.Load()))
	}
	return p
}
