package search

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/run"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/verdict"
)

func TestAFailureIsPlacedOnTheSchedulesClock(t *testing.T) {
	const s = time.Second
	faults := []nemesis.Fault{{Kind: nemesis.Kill, Start: nemesis.Duration(s / 2)}, {Kind: nemesis.Pause, Start: nemesis.Duration(s)}}
	h := &history.History{Faults: []history.Fault{{ID: 1, Start: 2 * s, Confirmed: true, Healed: true}, {ID: 2, Event: "log: never", Start: 3 * s, Healed: true}}, End: 12 * s}
	failed := failureOf(run.Outcome{History: h, Pinned: faults, Origin: scheduleOrigin(h, faults)}, verdict.Check{Evidence: &verdict.Evidence{At: 3 * s}})
	if failed.At != 3*s/2 || len(failed.Faults) != 1 {
		t.Errorf("want the kill alone, and 1.5s: got %+v", failed)
	}
}

func TestAnotherAnomalyOfTheSameCheckIsNoFailure(t *testing.T) {
	stale := verdict.Check{Name: "linearizability", Verdict: verdict.Violation, Anomaly: "stale read"}
	lost := verdict.Check{Name: "linearizability", Verdict: verdict.Violation, Anomaly: "lost write"}
	s := &shrinking{check: stale}
	for want, checks := range map[bool][]verdict.Check{false: {lost}, true: {lost, stale}} {
		o := run.Outcome{History: &history.History{}, Result: store.Result{RunInfo: &store.RunInfo{Dir: t.TempDir()}, Verdict: verdict.Violation, Checks: checks}}
		if failed, _ := s.judge(nemesis.Schedule{}, o, nil); (failed != nil) != want {
			t.Errorf("%v: want a failure: %v", checks, want)
		}
	}
}

func TestNoTrialWithAShortDeadlineOrAnotherViolationIsShownAsTheLast(t *testing.T) {
	done := &history.History{Phases: []history.Phase{{Name: history.Done}}}
	for _, c := range []struct {
		impatient bool
		verdict   verdict.Verdict
		shown     bool
	}{{false, verdict.Valid, true}, {true, verdict.Valid, false}, {false, verdict.Violation, false}} {
		s := &shrinking{check: verdict.Check{Name: "replicas"}, impatient: c.impatient}
		s.judge(nemesis.Schedule{}, run.Outcome{History: done, Result: store.Result{RunInfo: &store.RunInfo{Dir: t.TempDir()}, Verdict: c.verdict}}, nil)
		if (s.latest.RunInfo != nil) != c.shown {
			t.Errorf("%+v", c)
		}
	}
}

func TestTheDefaultBudgetGoesByTheTrialsThatASystemNeeds(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct{ scale, overhead, working, waiting, want time.Duration }{
		"a long run of a quick system": {s / 10, s / 2, 15 * s, 0, 60 * s},
		"a very long run":              {s / 10, s / 2, 100 * s, 0, 300 * s},
		"a slow system":                {s, 3 * s, 25 * s, 0, 150 * s},
		"a long wait":                  {s / 10, s / 2, 5 * s, 90 * s, 166 * s},
		"a wait in every trial":        {s, 65 * s, 85 * s, 0, 770 * s},
		"an hour":                      {s, 3 * s, 3600 * s, 0, 1200 * s},
	} {
		original := shrinking{model: nemesis.Model{Scale: c.scale}, overhead: c.overhead, working: c.working, waiting: c.waiting}
		if got := original.defaultBudget(); got != c.want {
			t.Errorf("%s gets %s, want %s", name, got, c.want)
		}
	}
}

func TestShrinkingRunsOverOnlyUntilItsHintsAreConfirmed(t *testing.T) {
	const due, limit = time.Minute, 2 * time.Minute
	for confirmed, want := range map[time.Duration]time.Duration{due / 2: due, due + 9*time.Second: due + 10*time.Second, time.Hour: limit} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			s := &shrinking{giveUp: cancel}
			s.unconfirmed.Store(true)
			defer time.AfterFunc(confirmed, func() { s.unconfirmed.Store(false) }).Stop()
			if s.endAt(ctx, began.Add(due)); time.Since(began) != want || ctx.Err() == nil {
				t.Errorf("confirmed after %s, it ended after %s, not %s", confirmed, time.Since(began), want)
			}
		})
	}
}
