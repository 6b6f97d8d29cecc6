package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/event"
	"github.com/nemesis/nemesis/internal/mailbox"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/internal/services"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/targets"
	"github.com/nemesis/nemesis/workload"
)

// run is one run while its nodes are live.
type run struct {
	*Resolved
	live     *targets.Live
	nodes    map[string]control.Node
	all      []control.Node
	members  []cluster.Member
	file     *os.File
	recorder *history.Recorder
	logs     *logs
	env      *workload.Env
	driver   workload.Driver
	injector *nemesis.Injector
	services *services.Services
	lag      *lag
	mailbox  *mailbox.Mailbox
	leaders  observed.Leaders
	// led says that the leader named itself when it was last asked.
	led atomic.Bool
	// untried is the leader until it has acknowledged a write.
	untried   atomic.Pointer[string]
	sightings sightings
	news      *news
	stalls    stalls
	// These notes are made for the first node only.
	noteGuess, noteSecondReply sync.Once

	// ctx ends when the run must stop, and stop gives the reason.
	ctx  context.Context
	stop context.CancelCauseFunc
	// loading ends with the load, or before it if endLoad is called.
	loading context.Context
	endLoad context.CancelCauseFunc
	// finishing says that the final reads are wanted although the load was ended early.
	finishing atomic.Bool
	// over is set before the last line of the history. Later events are not part of the run.
	over atomic.Bool

	step      atomic.Pointer[Step]
	loadStart atomic.Int64
	moved     atomic.Int64 // how much later than planned the load ends
	serving   atomic.Bool  // the faults' clock has started
	stalled   atomic.Int64 // the time that stalls took, summed over the nodes
	reported  atomic.Int64 // the bytes of observations
	notes     sync.Map     // the notes that were made, so that each is made once
	memory    map[string]uint64
}

// newRun saves what is known before anything starts, and opens the history.
func newRun(r *Resolved, nodes []control.Node, dir string) (*run, error) {
	err := errors.Join(
		store.SaveChoices(dir, r.Choices),
		os.WriteFile(filepath.Join(dir, store.ScheduleFile), r.AsGiven().Encode(), 0o644),
	)
	if content := r.chosen.targetFile; content != nil {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, store.TargetFile), content, 0o644))
	}
	if err != nil {
		return nil, err
	}
	u := &run{
		Resolved: r, all: nodes, nodes: map[string]control.Node{}, services: services.New(r.Seed),
		live: &targets.Live{Setup: r.setup}, mailbox: &mailbox.Mailbox{Workload: r.workload},
		lag: &lag{rule: r.latency(), random: rand.New(rand.NewPCG(r.Seed, 1))},
	}
	u.news = newNews(r.Nodes, min(r.Scale, r.Failover()))
	u.sightings.counts, u.sightings.last, u.sightings.terms = map[event.Class]int{}, map[[2]string]time.Duration{}, map[string]history.Leadership{}
	if u.logs, err = openLogs(filepath.Join(dir, store.LogsDir), r.Nodes, r.secrets); err != nil {
		return nil, err
	}
	if u.file, err = os.Create(filepath.Join(dir, store.HistoryFile)); err != nil {
		return nil, errors.Join(err, u.logs.close())
	}
	u.recorder = history.NewRecorder(r.secrets.JSONLines(u.file))
	u.recorder.Describe(history.ValueOf(r.Choices))
	u.live.MessageClient = func(node cluster.Node) workload.Client { return u.mailbox.Client(node.Member().Name, node.Send) }
	u.live.ClientLog = func(node, text string) { u.logs.write(node, u.recorder.Now(), clientLog, text) }
	for _, node := range nodes {
		u.nodes[node.Member().Name] = node
		u.members, u.live.Cluster = append(u.members, node.Member()), append(u.live.Cluster, node)
	}
	u.injector = nemesis.NewInjector(nemesis.Stage{
		Nodes: nodes, Model: r.Model, Failover: r.Failover(), Seed: r.Seed, Recorder: u.recorder, Leader: u.leader,
		Command: r.Plan.Command, Reconfiguration: r.Plan.Reconfiguration, Config: u.config, Serves: u.serves,
		Surge:    func(length time.Duration) { u.env.Surge(length) },
		Written:  func(node string) time.Duration { return u.env.LastWritten(node) },
		ReadBack: func(node string, repairs int) bool { return u.env.ReadBack(node, repairs) },
	})
	u.env = &workload.Env{
		Params: r.ForClients(), Seed: r.Seed, Concurrency: r.Concurrency, Rate: r.Rate, Timeout: time.Duration(r.Timeout),
		Failover: r.Failover(), Recorder: u.recorder, Clock: nodes[0].Clock, Trouble: u.injector.Trouble, WritesOnly: u.writesOnly, Wrote: u.wrote,
		Even:    r.Availability > 0, // the share of calls that succeed must not depend on when they were made
		Stalled: func() time.Duration { return time.Duration(u.stalled.Load()) },
		Open: func(ctx context.Context, node string) (workload.Client, error) {
			return r.target.Open(ctx, u.live, u.nodes[node])
		},
	}
	u.step.Store(new(Starting))
	return u, nil
}

// interruption is a reason to stop that is nobody's failure.
type interruption string

func (i interruption) Error() string { return string(i) }

// perform goes through the phases, ends the history, and stops the programs.
// It returns the failure of the harness, if there was one.
func (u *run) perform(parent context.Context) (failure error) {
	u.ctx, u.stop = context.WithCancelCause(context.WithoutCancel(parent))
	defer u.stop(nil)
	u.loading, u.endLoad = context.WithCancelCause(u.ctx)
	defer context.AfterFunc(parent, func() { u.stop(interruption("it was interrupted")) })()
	limit := u.startLimit() + time.Duration(u.TimeLimit+7*u.Recovery) + u.injector.MostMoved(u.Planned) + 2*u.finalLimit() + time.Minute
	defer time.AfterFunc(limit, func() { u.stop(fmt.Errorf("the run passed its hard deadline of %s", limit)) }).Stop()

	watching, stopWatching := context.WithCancel(context.Background())
	var watchers sync.WaitGroup
	watchers.Go(func() { u.watch(watching) })
	watchers.Go(func() { u.checkMeanwhile(watching) })

	type ending struct {
		reason string
		err    error
	}
	ended := make(chan ending, 1)
	go func() {
		reason, err := u.phases()
		ended <- ending{reason, err}
	}()
	var end ending
	select {
	case end = <-ended:
	case <-u.ctx.Done():
		// A user's client that ignores its context must not hang the run.
		select {
		case end = <-ended:
		case <-time.After(3 * time.Second):
		}
	}
	stopWatching()
	watchers.Wait()

	u.over.Store(true)
	failure = cmp.Or(context.Cause(u.ctx), end.err)
	if why, ok := errors.AsType[interruption](failure); ok {
		u.recorder.Phase(history.Interrupted, string(why))
		failure = nil
	} else if failure != nil {
		u.recorder.Phase(history.Aborted, failure.Error())
	} else {
		u.recorder.Phase(history.Done, end.reason)
	}
	u.recorder.Close()

	// The nodes keep their trace, which a violation will want.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return cmp.Or(failure, u.each(func(node control.Node) error {
		_, err := node.Kill(ctx)
		return err
	}))
}

// phases returns, if the run got to its end without recovering fully, what was missing.
func (u *run) phases() (missing string, err error) {
	if err := u.start(); err != nil {
		return "", err
	}
	before, err := u.statuses()
	if err != nil {
		return "", err
	}
	defer u.probeLeaders()()

	u.driver = u.workload.Start(u.env)
	if err := u.load(); err != nil && (u.ctx.Err() != nil || !u.finishing.Load()) {
		return "", err
	}
	missing = u.recover()
	if err := u.takeStock(before); err != nil {
		return "", err
	}
	// An agent that was frozen may answer before it reports the stall that excuses its node.
	if missing != "" {
		workload.Sleep(u.ctx, 5*stallGap)
	}
	return missing, cmp.Or(u.injector.Unfinished(), context.Cause(u.loading))
}

func (u *run) load() error {
	u.recorder.Phase(history.Load, "")
	u.loadStart.Store(int64(u.recorder.Now()))
	u.enter(Loading)
	load, cancel := context.WithCancel(u.loading)
	defer cancel()
	var clients sync.WaitGroup
	clients.Go(func() { u.driver.Load(load) })
	u.awaitService()
	u.loadStart.Store(int64(u.recorder.Now()))
	u.serving.Store(true)
	began := time.Now()
	clients.Go(func() {
		defer cancel()
		select {
		case moved, settled := <-u.injector.Moved():
			if !settled {
				moved = (time.Since(began) - time.Duration(u.TimeLimit) + time.Millisecond).Truncate(time.Millisecond)
			}
			u.moved.Store(int64(moved))
			workload.Sleep(load, time.Duration(u.TimeLimit)+moved-time.Since(began))
		case <-load.Done():
		}
	})
	if err := u.injector.Run(u.ctx, load, u.Planned); err != nil {
		u.stop(err)
	}
	clients.Wait()
	return context.Cause(u.loading)
}

func (u *run) writesOnly() bool {
	return u.WritesFirst > 0 && (!u.serving.Load() || u.recorder.Now()-time.Duration(u.loadStart.Load()) < time.Duration(u.WritesFirst))
}

// each acts on every node at once.
func (u *run) each(act func(control.Node) error) error {
	var group errgroup.Group
	for _, node := range u.all {
		group.Go(func() error { return act(node) })
	}
	return group.Wait()
}

// diskErr closes the run's files, and returns the first failure to write them.
func (u *run) diskErr() error { return cmp.Or(u.recorder.Err(), u.file.Close(), u.logs.close()) }
