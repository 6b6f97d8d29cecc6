package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/judge"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/verdict"
	"github.com/nemesis/nemesis/workload"
)

// confirmations is how often the final schedule is run again. These runs are
// fresh: the ones that chose it would flatter it.
const confirmations = 10

// Shrink looks for the smallest schedule that has the anomaly which the run in dir had, and
// saves a run of it in a new folder. swap is as for Replay. It ends within the budget, or when
// ctx does, with its best so far. A budget of 0 is a minute, or more for a slow run, up to 20 minutes,
// and as much again if no replay has had the time to wait out its deadline.
// If the failure never came back, the result is inconclusive.
func Shrink(ctx context.Context, dir string, swap run.Options, budget time.Duration) (store.Result, error) {
	p := &run.Pool{Site: oneAtATime(swap.Site)}
	defer p.Release()
	result, _, err := shrink(ctx, p, dir, swap, budget)
	return result, err
}

func shrink(ctx context.Context, p *run.Pool, dir string, swap run.Options, budget time.Duration) (_ store.Result, final nemesis.Schedule, _ error) {
	began := time.Now()
	s := &shrinking{pool: p}
	original, err := s.open(ctx, dir, swap)
	if err != nil {
		return store.Result{}, final, err
	}
	var overtime time.Duration
	if budget == 0 {
		budget = s.defaultBudget()
		overtime = budget
	}
	// Trials have a folder of their own, so that none is ever taken for the latest run.
	if s.scratch, err = store.NewFolder(cmp.Or(swap.Out, run.DefaultOut), fmt.Sprintf("%s-%d-shrunk", s.base.Target, s.base.Seed)); err != nil {
		return store.Result{}, final, err
	}
	p.Site.Tell("shrinking %d faults, for the anomaly %q, within %s", len(original.Faults), cmp.Or(s.check.Anomaly, s.check.Name), budget)

	due := began.Add(budget - min(budget/15, 4*time.Second))
	ctx, s.giveUp = context.WithDeadline(ctx, due.Add(overtime))
	defer s.giveUp()
	go s.endAt(ctx, due)
	s.room = newRoom(ctx, p.Site.Jobs)
	// The search leaves time for the confirmations, unless it has nothing to confirm.
	searching, stopSearch := context.WithCancel(ctx)
	defer stopSearch()
	var stopping *time.Timer
	best := minimize(searching, original, s.model, s.trials, func(c candidate) {
		p.Site.Tell("%s failed", prose.Count(len(c.Faults), "fault"))
		if s.keep(c.Faults); stopping == nil {
			stopping = time.AfterFunc(time.Until(began.Add(min(budget*2/3, max(budget/3, budget*9/10-s.waiting-s.working)))), stopSearch)
		}
	})
	if best == nil {
		result, err := s.unreproduced(budget)
		return result, final, err
	}
	stopping.Stop()
	if s.latestFailing = (run.Outcome{}); s.impatient {
		s.impatient, s.tries = false, 0
		s.unconfirmed.Store(true)
	}
	final, fresh := s.confirm(ctx, best)
	o := s.kept
	if s.latestFailing.RunInfo != nil {
		o = s.latestFailing
	} else if s.hinted {
		result, err := s.unreproduced(max(budget, time.Since(began).Round(time.Second)))
		return result, final, err
	}
	if o.Reproduced = &fresh; fresh.Tries == 0 {
		o.Reproduced, o.Notes = nil, append(o.Notes, "No time was left to measure how often the schedule fails.")
	}
	note := fmt.Sprintf("Shrunk from %s to %d.", prose.Count(len(original.Faults), "fault"), len(best.Faults))
	if len(original.Faults) == 0 {
		note = "Shrunk from a run whose violation came before any fault."
	} else if final.Rounds > 1 {
		note += fmt.Sprintf(" They do not fail every time, so the schedule repeats them in %d rounds.", final.Rounds)
	}
	o.Notes = append(o.Notes, note)
	// The folder replays with all its rounds, even if its own run was a shorter trial.
	if err := os.WriteFile(filepath.Join(o.Dir, store.ScheduleFile), s.complete(final).Encode(), 0o644); err != nil {
		return store.Result{}, final, err
	}
	result, err := s.finish(o)
	return result, final, err
}

// endAt ends the shrinking when it is due. If it has only hints by then, all its work would be lost, so it waits for one replay to fail.
func (s *shrinking) endAt(ctx context.Context, due time.Time) {
	workload.Sleep(ctx, time.Until(due))
	for s.unconfirmed.Load() && workload.Sleep(ctx, 2*time.Second) { // the replays that began with that one end about then too
	}
	s.giveUp()
}

// defaultBudget has time for ten short trials in a row, and for three loads of the original. A whole replay of it fits in the two thirds that the search leaves.
func (s *shrinking) defaultBudget() time.Duration {
	trial := min(s.working, s.overhead+trialLength(s.model))
	return min(max(time.Minute, 10*trial, 3*s.working, 7*(s.working+s.waiting)/4), 20*time.Minute).Round(time.Second)
}

// confirm measures the best faults in the rounds that they seem to need. If two replays pass, it starts
// again with more rounds. It returns the last schedule, with its count so far.
func (s *shrinking) confirm(ctx context.Context, best *candidate) (final nemesis.Schedule, fresh store.Reproduced) {
	final = best.reliable(s.model)
	// Rounds that end when the cluster does not settle make a failing replay no longer, however many they are.
	if s.hinted && len(s.kept.History.Observed(observed.Unsettled)) == 0 {
		// Only a run with the full deadline counts, so one must fit in the time that is left.
		final = inRounds(best.Faults, min(max(final.Rounds, 1), best.longest<<min(best.Tries-best.Failed, 2)), s.model)
	}
	for next := final; ctx.Err() == nil; {
		more := inRounds(best.Faults, min(3*max(next.Rounds, 1), mostRounds(best.Faults, s.model)), s.model)
		failed, passes := map[int]bool{}, 0
		s.trials(ctx, slices.Repeat([]nemesis.Schedule{next}, confirmations), func(i int, f *failure) bool {
			if failed[i] = f != nil; f == nil {
				passes++
			}
			return passes > 1 && more.TimeLimit > next.TimeLimit
		})
		// A replay that passes takes longest, so only those count that no unfinished one came before.
		var count store.Reproduced
		for i := range confirmations {
			fails, ended := failed[i]
			if !ended && ctx.Err() != nil {
				break
			} else if ended {
				count.Tries++
			}
			if fails {
				count.Failed++
			}
		}
		if count.Tries > 0 {
			final, fresh = next, count
		}
		if passes < 2 || more.TimeLimit <= next.TimeLimit {
			break
		}
		next, final, fresh = more, more, store.Reproduced{}
	}
	return final, fresh
}

func (s *shrinking) open(ctx context.Context, dir string, swap run.Options) (failed failure, err error) {
	result, err := store.LoadResult(dir)
	if err == nil && len(swap.Consistency) > 0 {
		result, err = judge.File(ctx, dir, judge.Options{Consistency: swap.Consistency})
	}
	if err != nil {
		return failed, err
	}
	if s.check, _ = result.Decisive(); s.check.Name == judge.Unreadable {
		return failed, errors.New(s.check.Summary)
	} else if s.check.Verdict != verdict.Violation {
		return failed, fmt.Errorf("the run in %s is %s: only a violation can be shrunk", dir, result.Verdict)
	}
	if s.options, err = run.Replay(dir, swap); err != nil {
		return failed, err
	}
	if s.base, err = run.Resolve(s.options); err != nil {
		return failed, err
	}
	o, length := run.Outcome{Pinned: s.base.Planned}, time.Duration(s.base.TimeLimit)
	if o.History, err = history.ReadFile(filepath.Join(dir, store.HistoryFile)); err != nil {
		return failed, err
	}
	if pinned, err := nemesis.ReadSchedule(filepath.Join(dir, store.PinnedFile)); err == nil {
		o.Pinned, length = pinned.Faults, cmp.Or(time.Duration(pinned.TimeLimit), length)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return failed, err
	}
	o.Origin = scheduleOrigin(o.History, o.Pinned)
	s.model = s.base.Model
	if s.model.Scale = s.base.Failover(); s.model.Scale == s.base.Scale {
		s.model.Scale = realTime(s.model.Scale, s.base.ClockSpeed)
	}
	if s.base.Plan.OwnFiles {
		s.model.Scale = slices.Max(append(failovers(o.History, len(s.base.Nodes), s.model.Scale), s.model.Scale))
	}
	s.overhead, s.working = o.Origin, min(o.History.End, o.Origin+length)
	s.waiting = o.History.End - s.working
	// A cluster that does not recover, or whose nodes stay apart, is only known by a deadline that has passed.
	deadline, _ := o.History.Phase(history.Final)
	// A correct cluster may need a good part of its deadline to recover, so a short one says little unless that is generous.
	if stuck := s.check.Anomaly == verdict.Liveness && deadline.Reason != ""; stuck && 6*s.shortDeadline() >= s.model.Recovery {
		s.overhead, s.working, s.waiting = s.overhead+s.waiting, o.History.End, 0
	} else {
		s.impatient = stuck || len(o.History.Observed(observed.Diverged)) > 0
	}
	s.hinted = s.impatient
	failed = failureOf(o, s.check)
	failed.Length, failed.Rounds = length, roundsBefore(failed.At, s.base.Planned, o.Pinned)
	s.endsInFault = failed.At > failed.Length && slices.ContainsFunc(failed.Faults, func(f nemesis.Fault) bool { return f.At.Event == "" && f.End() >= failed.Length })
	return failed, nil
}

// failureOf tells the shrinker of a run that failed a check.
func failureOf(o run.Outcome, check verdict.Check) failure {
	failed := failure{Faults: started(o), At: o.History.End - o.Origin}
	if e := check.Evidence; e != nil {
		failed.At = e.At - o.Origin
		for _, mark := range e.Marks {
			if mark.Culprit {
				failed.Moments = append(failed.Moments, mark.End-o.Origin)
			}
		}
	}
	return failed
}

// scheduleOrigin is when the schedule's clock started, on the history's. An
// opaque target's faults wait for its first success, which may be seconds into the load.
func scheduleOrigin(h *history.History, faults []nemesis.Fault) time.Duration {
	origin := h.End
	if load, ok := h.Phase(history.Load); ok && !slices.ContainsFunc(h.Faults, func(f history.Fault) bool { return f.Event == "" }) {
		return load.Start
	}
	for _, f := range h.Faults {
		if f.ID >= 1 && f.ID <= len(faults) && f.Event == "" {
			origin = min(origin, f.Start-time.Duration(faults[f.ID-1].Start))
		}
	}
	return origin
}

func (s *shrinking) unreproduced(budget time.Duration) (store.Result, error) {
	if s.err != nil || s.latest.RunInfo == nil {
		why := fmt.Errorf("the anomaly %q was not seen again within %s, in %s: give shrinking a longer budget", cmp.Or(s.check.Anomaly, s.check.Name), budget, prose.Count(s.tries, "trial"))
		return store.Result{}, errors.Join(cmp.Or(s.err, why), store.RemoveFolder(s.scratch))
	}
	o := s.latest
	o.Reproduced = &store.Reproduced{Tries: s.tries}
	o.Checks = append(o.Checks, verdict.Check{
		Name: "shrink", Summary: fmt.Sprintf("The anomaly %q did not come back in %s. This is the last of them.", cmp.Or(s.check.Anomaly, s.check.Name), prose.Count(s.tries, "trial")),
	})
	o.Verdict = verdict.Of(o.Checks)
	return s.finish(o)
}

// finish makes a trial's files the contents of the shrink's own folder.
func (s *shrinking) finish(o run.Outcome) (store.Result, error) {
	entries, err := os.ReadDir(o.Dir)
	for _, entry := range entries {
		err = errors.Join(err, os.Rename(filepath.Join(o.Dir, entry.Name()), filepath.Join(s.scratch, entry.Name())))
	}
	if err = errors.Join(err, os.RemoveAll(filepath.Join(s.scratch, "trials"))); err != nil {
		return store.Result{}, err
	}
	o.Dir, o.Report, o.Command = s.scratch, filepath.Join(s.scratch, store.HTMLFile), run.Command(s.options, o.Seed, s.scratch)
	if s.err != nil {
		o.Notes = append(o.Notes, fmt.Sprintf("Shrinking stopped early: %v.", s.err))
	}
	o.Save()
	return o.Result, nil
}
