package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/event"
	"github.com/nemesis/nemesis/internal/judge"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/reports"
	"github.com/nemesis/nemesis/verdict"
)

// Run makes one run on nodes of its own, and saves it.
func Run(ctx context.Context, o Options) (store.Result, error) {
	r, err := Resolve(o)
	if err != nil {
		return store.Result{}, err
	}
	o.Tell("%s, workload %s, seed %d", r.Target, r.Workload, r.Seed)
	p := &Pool{Site: o.Site}
	defer p.Release()
	out, err := p.Run(ctx, r, cmp.Or(o.Out, DefaultOut))
	if err == nil {
		p.Drain()
		out.Save()
	}
	return out.Result, err
}

// Outcome is a run that has been judged, but not yet reported.
type Outcome struct {
	store.Result
	History *history.History
	// Pinned is the schedule with what chance decided written in, and Origin is when its clock started, on the history's.
	Pinned []nemesis.Fault
	Origin time.Duration
	// Sightings are the events of a campaign's run.
	Sightings []event.Sighting
}

// Run makes a run in a new folder below out.
func (p *Pool) Run(ctx context.Context, r *Resolved, out string) (Outcome, error) {
	lease, err := p.Lease(ctx, r)
	if err != nil {
		return Outcome{}, err
	}
	return lease.Run(ctx, out)
}

// Run makes the lease's run in a new folder below out, and gives the cluster back.
func (l *Lease) Run(ctx context.Context, out string) (Outcome, error) {
	defer l.Return()
	r, nodes, started := l.run, l.nodes(), time.Now().Add(-l.took)
	dir, err := store.NewFolder(out, fmt.Sprintf("%s-%d", r.Target, r.Seed))
	if err != nil {
		return Outcome{}, err
	}
	live, err := newRun(r, nodes, dir)
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot save the run: %w", err)
	}
	failure := live.perform(ctx)

	if live.enter(Checking); r.chosen.Progress != nil {
		r.chosen.Progress(live.progress())
	}
	// An interrupted run is judged too, and the checkers have budgets of their own.
	ctx = context.WithoutCancel(ctx)
	// The verdict comes from the file, so "nemesis check" reaches the same one.
	h, err := history.ReadFile(filepath.Join(dir, store.HistoryFile))
	o := Outcome{History: h, Pinned: live.injector.Pinned(), Origin: time.Duration(live.loadStart.Load()), Sightings: live.sightings.take()}
	if err == nil {
		o.Result = judge.Run(ctx, h, r.Choices, r.workload)
	}
	o.Format, o.RunInfo = store.Format, judge.RunInfo(r.Choices, h)
	o.Runtime, o.Dir, o.Started, o.Command = l.runtime, dir, started, Command(r.chosen, r.Seed, dir)
	o.Report, o.Memory = filepath.Join(dir, store.HTMLFile), live.memory
	if o.Verdict == verdict.Violation {
		o.explain(ctx, live)
	} else if err == nil && slices.ContainsFunc(r.Planned, func(f nemesis.Fault) bool { return f.OnceSettled }) {
		err = o.savePinned(live) // a stricter check may yet find a violation to shrink
	}
	// A history that could not be written does not say so itself.
	if err = cmp.Or(live.diskErr(), err); err != nil {
		o.fail(fmt.Errorf("could not keep the run's record: %w", err))
	}
	if failure != nil {
		l.spent.Store(true) // its nodes cannot be trusted with another run
	}
	o.Seconds = time.Since(started).Seconds()
	return o, nil
}

// savePinned writes the schedule as it was run.
func (o *Outcome) savePinned(live *run) error {
	s := live.Schedule(o.Pinned)
	s.TimeLimit += nemesis.Duration(live.moved.Load())
	// A load that was ended early has not told how far it moved.
	if slices.ContainsFunc(o.Pinned, func(f nemesis.Fault) bool { return f.Start >= s.TimeLimit }) {
		s.TimeLimit = nemesis.Duration(nemesis.End(o.Pinned))
	}
	return os.WriteFile(filepath.Join(o.Dir, store.PinnedFile), s.Encode(), 0o644)
}

// explain saves what only the live run knows about a violation. The verdict stands without it.
func (o *Outcome) explain(ctx context.Context, live *run) {
	err := o.savePinned(live)
	if check, ok := o.Decisive(); ok && check.Evidence != nil && live.info.Messages {
		messages, traceErr := live.trace(ctx, check.Evidence)
		if !errors.Is(traceErr, control.ErrLost) {
			err = errors.Join(err, traceErr)
		}
		err = errors.Join(err, store.SaveMessages(o.Dir, messages))
	}
	if err != nil {
		o.Notes = append(o.Notes, fmt.Sprintf("Some detail of the violation was not saved: %v.", err))
	}
}

// fail adds a failure of the harness itself to the result.
func (o *Outcome) fail(err error) {
	o.Checks = append(o.Checks, judge.HarnessError(err.Error()))
	o.Verdict = verdict.Of(o.Checks)
}

// Save writes the result and its reports.
func (o *Outcome) Save() {
	if err := reports.Save(o.Dir, o.Result, o.History); err != nil {
		o.Report = ""
		o.fail(fmt.Errorf("could not save the report: %w", err))
		_ = store.SaveResult(o.Dir, o.Result) // if there is room, the folder must not claim a pass
	}
}
