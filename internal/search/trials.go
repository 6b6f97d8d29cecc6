package search

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/verdict"
)

// shrinking runs the shrinker's trials on clusters.
type shrinking struct {
	pool    *run.Pool
	room    *room
	options run.Options
	base    *run.Resolved
	// model is the target's, with the failover time that the run showed.
	model nemesis.Model
	check verdict.Check
	// working is how long the original took to the end of its load, and waiting how long after that.
	working, waiting time.Duration
	// overhead is what a failing trial takes beside its rounds.
	overhead time.Duration
	// impatient gives the cluster only a short time to recover. The failures of such
	// trials are only hints, and hinted says that the search went by them.
	impatient, hinted bool
	// endsInFault says that the original's load ended with a fault in force, so that no later call could repair what it did.
	endsInFault bool
	scratch     string
	giveUp      context.CancelFunc
	// unconfirmed says that the search has ended with hints, and that no replay with the full deadline has failed yet.
	unconfirmed atomic.Bool

	mu sync.Mutex
	// kept is a failing run of the best faults so far. latestFailing is the latest of any, and latest one that did not fail.
	kept, latestFailing, latest run.Outcome
	// failing has the latest failing run of each of the faults that have been tried since the last best.
	failing       []failingRun
	tries, errors int
	err           error
}

type failingRun struct {
	faults []nemesis.Fault
	run.Outcome
}

func (s *shrinking) matches(c verdict.Check) bool {
	return c.Verdict == verdict.Violation && c.Name == s.check.Name && c.Anomaly == s.check.Anomaly
}

// complete adds the original run's clients to a schedule.
func (s *shrinking) complete(faults nemesis.Schedule) nemesis.Schedule {
	whole := s.base.Schedule(faults.Faults)
	whole.TimeLimit, whole.Rounds, whole.Period = faults.TimeLimit, faults.Rounds, faults.Period
	// A server's next round then comes as soon as it can, and not at all if it would only repair a cluster that is stuck.
	if faults.Rounds > 1 && s.base.Plan.OwnFiles {
		whole.Faults = slices.Clone(whole.Faults)
		whole.Faults[0].OnceSettled = true
	}
	if s.endsInFault && len(faults.Faults) > 0 {
		whole.TimeLimit = nemesis.Duration(nemesis.End(faults.Unrolled()))
	}
	return whole
}

func (s *shrinking) trials(parent context.Context, schedules []nemesis.Schedule, done func(int, *failure) bool) {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	var running sync.WaitGroup
	defer running.Wait()
	for i, schedule := range schedules {
		if !s.room.enter(ctx) {
			return
		}
		running.Go(func() {
			o, err := s.attempt(ctx, schedule)
			defer s.room.leave(o.History)
			s.mu.Lock()
			defer s.mu.Unlock()
			if ctx.Err() != nil {
				s.discard(o) // a trial that was cut short counts for nothing
			} else if failed, judged := s.judge(schedule, o, err); judged && done(i, failed) {
				stop()
			}
		})
	}
}

// shortDeadline is the time that an impatient trial has to recover.
func (s *shrinking) shortDeadline() time.Duration {
	return min(s.model.Recovery, max(1500*time.Millisecond, 10*s.model.Scale, s.model.Recovery/8))
}

// attempt returns no run for a schedule beyond the target's claims, whose failure would be another finding than the one to shrink.
func (s *shrinking) attempt(ctx context.Context, schedule nemesis.Schedule) (o run.Outcome, err error) {
	options := s.options
	options.Schedule, options.Site = new(s.complete(schedule)), s.pool.Site
	options = run.StoppingAt(options, s.matches)
	if options.Progress = nil; s.impatient {
		options = run.Impatient(options, s.shortDeadline())
	}
	r, err := run.Resolve(run.Hushing(options, s.room.hush))
	if err != nil || len(r.Outside) > len(s.base.Outside) {
		return o, err
	}
	var lease *run.Lease
	if s.room.whileLaunching(func() { lease, err = s.pool.Lease(ctx, r) }); err != nil {
		return o, err
	}
	return lease.Run(ctx, filepath.Join(s.scratch, "trials"))
}

// judge returns a trial's failure, if it had the anomaly. A trial that ended in an error says nothing.
func (s *shrinking) judge(schedule nemesis.Schedule, o run.Outcome, err error) (failed *failure, judged bool) {
	i := slices.IndexFunc(o.Checks, s.matches)
	if check, _ := o.Decisive(); err == nil && o.Verdict == verdict.Error {
		err = errors.New(check.Summary)
	}
	switch {
	case err != nil:
		// One error may be chance. Three in a row mean that no trial will work.
		if s.errors++; s.errors == 3 {
			s.err = err
			s.giveUp()
		}
		s.discard(o)
		return nil, false
	case o.RunInfo == nil:
		return nil, true
	}
	s.errors, s.tries = 0, s.tries+1
	if i < 0 {
		// It may be shown as the last trial, so it must be whole, have had the full deadline, and claim no other violation.
		if _, whole := o.History.Phase(history.Done); whole && !s.impatient && o.Verdict != verdict.Violation {
			o, s.latest = s.latest, o
		}
		s.discard(o)
		return nil, true
	}
	s.unconfirmed.Store(false)
	// The report leads with the anomaly that was shrunk for.
	o.Checks = slices.Concat(o.Checks[i:i+1], o.Checks[:i], o.Checks[i+1:])
	s.failing, s.latestFailing = append(s.failing, failingRun{schedule.Faults, o}), o
	return new(failureOf(o, o.Checks[0]).asPlanned(schedule.Unrolled(), o.Pinned)), true
}

// asPlanned moves the failure's times to where they would have been, had each fault come at its planned time.
func (f failure) asPlanned(planned, pinned []nemesis.Fault) failure {
	move := func(at time.Duration) time.Duration {
		var by nemesis.Duration
		for i, met := range pinned[:min(len(pinned), len(planned))] {
			if met.OnceSettled || time.Duration(met.Start) > at {
				break
			}
			by = planned[i].Start - met.Start
		}
		return at + time.Duration(by)
	}
	moved := failure{Faults: f.Faults, At: move(f.At)}
	for _, moment := range f.Moments {
		moved.Moments = append(moved.Moments, move(moment))
	}
	return moved
}

// keep makes the latest failing run of some faults the one to show, and removes the others.
func (s *shrinking) keep(faults []nemesis.Fault) {
	for _, run := range s.failing {
		if reflect.DeepEqual(run.faults, faults) {
			run.Outcome, s.kept = s.kept, run.Outcome
		}
		s.discard(run.Outcome)
	}
	s.failing, s.latestFailing = nil, run.Outcome{}
}

func (s *shrinking) discard(o run.Outcome) {
	if o.RunInfo != nil {
		_ = os.RemoveAll(o.Dir) // finish removes what is left, and reports a failure
	}
}
