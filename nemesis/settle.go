package nemesis

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/observed"
)

// An election may take one try or five, so faults at fixed times either waste time or find the
// cluster not as their round expects it. This file has the faults that go by the cluster instead.

// A fault waits for those before it to be over for at most overdue failover times once they are due.
// The cluster then has longestUnsettled failover times to settle, or a quarter of its time to recover if that is more.
const overdue, longestUnsettled = 4, 12

func (in *Injector) settleLimit() time.Duration {
	return max(longestUnsettled*in.stage.Failover, in.stage.Model.Recovery/4)
}

// stretches returns the places of the faults, in the order of their starts, and split before each that is OnceSettled.
func stretches(faults []Fault) (all [][]int) {
	order := make([]int, len(faults))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(faults[a].Start, faults[b].Start) })
	for _, i := range order {
		if all == nil || faults[i].OnceSettled {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], i)
	}
	return all
}

// timetable starts the faults of one run.
type timetable struct {
	*Injector
	faults []Fault
	origin time.Duration
	// start sees a fault through. It is given its place, and its time on the history's clock.
	start func(i int, at time.Duration)
	// unsettling counts the faults that the next stretch waits for, and that are not over.
	unsettling atomic.Int32
}

// follow starts the first stretch when its time has come, and the others beside it. The stretch before is due to be over at some time.
func (t *timetable) follow(load context.Context, stretches [][]int, due time.Duration) {
	var shift Duration
	if len(stretches) == 0 {
		return
	} else if first := t.faults[stretches[0][0]]; first.OnceSettled && !t.settle(load, due) {
		t.giveUp(load, slices.Concat(stretches...))
		return
	} else if first.OnceSettled {
		shift = ms(t.now()-t.origin+t.notice(first)) - first.Start
	}
	if len(stretches) == 1 {
		t.moved <- time.Duration(shift)
	}
	// Delays and wrong clocks are there for the other faults of their stretch, except a delay that both begins and ends after them all.
	awaited := func(i int) bool {
		f := t.faults[i]
		return !f.Kind.onlyTiming() || !f.Kind.is(history.Skewed) && !slices.ContainsFunc(stretches[0], func(other int) bool {
			return !t.faults[other].Kind.onlyTiming() && (t.faults[other].Start >= f.Start || t.faults[other].End() >= f.End())
		})
	}
	t.mu.Lock()
	for _, i := range stretches[0] {
		if t.met[i].Start, t.met[i].OnceSettled = t.faults[i].Start+shift, false; awaited(i) {
			t.unsettling.Add(1)
			due = max(due, t.origin+t.met[i].End())
		}
	}
	t.mu.Unlock()
	t.stage.Scheduler.Each(len(stretches[0])+1, func(n int) {
		if n == len(stretches[0]) {
			t.follow(load, stretches[1:], due)
			return
		}
		i := stretches[0][n]
		if t.start(i, t.origin+time.Duration(t.faults[i].Start+shift)); awaited(i) {
			t.unsettling.Add(-1)
		}
	})
}

// giveUp leaves the other faults out, and ends the load. The next failover might repair a cluster that is stuck, and the calm phase is to see whether it is.
func (t *timetable) giveUp(load context.Context, places []int) {
	if load.Err() == nil {
		t.stage.Recorder.Observe("", observed.Unsettled, history.Int(int64(len(places))))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, i := range places {
		t.met[i].Start = ms(t.now() - t.origin)
	}
	close(t.moved)
}

// settle waits until the earlier faults are over, a write has succeeded since, and the nodes that were out answer again. It reports whether all that came about.
func (t *timetable) settle(load context.Context, due time.Duration) bool {
	for t.unsettling.Load() > 0 && t.now() < due+overdue*t.stage.Failover && t.sleep(load, t.glance()) {
	}
	t.mu.Lock()
	for _, j := range t.active {
		if j.fault.Kind.onlyTiming() {
			offer(j.relieved, "the next stretch")
		}
	}
	returned := t.hit
	t.hit = nil
	t.mu.Unlock()
	// A node that has been away may upset the leader as it comes back.
	since := t.now() + t.stage.Failover/8
	for t.sleep(load, t.glance()) && t.now() < since+t.settleLimit() {
		if t.wrote(since, t.names) {
			if returned = slices.DeleteFunc(returned, func(node string) bool { return t.answers(load, node) }); len(returned) == 0 {
				return true
			}
		}
	}
	return false
}

// answers makes one attempt to see that a node serves, if it must.
func (in *Injector) answers(ctx context.Context, node string) bool {
	ctx, cancel := context.WithTimeout(ctx, max(3*in.stage.Failover, time.Second))
	defer cancel()
	n := in.nodes[node]
	return in.stage.Serves == nil || n.damaged.Load() || in.stage.Serves(ctx, n) == nil
}

// Moved tells, once that is known, how much later than planned the last faults start. The end of the load must
// move with them. It is closed if the cluster does not settle, and the load must then end at once.
func (in *Injector) Moved() <-chan time.Duration { return in.moved }

// MostMoved is more than Moved can tell for these faults.
func (in *Injector) MostMoved(faults []Fault) (most time.Duration) {
	for _, stretch := range stretches(faults) {
		var end time.Duration
		for _, i := range stretch {
			end = max(end, faults[i].End())
		}
		most += end - time.Duration(faults[stretch[0]].Start) + overdue*in.stage.Failover + 2*in.settleLimit() + time.Second
	}
	return most
}

// glance is the time between two looks at the cluster.
func (in *Injector) glance() time.Duration {
	return min(max(in.stage.Failover/16, time.Millisecond), 50*time.Millisecond)
}

// wrote reports whether one of some nodes has taken a write that was sent since a time.
func (in *Injector) wrote(since time.Duration, nodes []string) bool {
	return in.stage.Written == nil || slices.ContainsFunc(nodes, func(node string) bool { return in.stage.Written(node) >= since })
}

// notice is how long before a fault the clients hear of it.
func (in *Injector) notice(f Fault) time.Duration {
	if f.ReadsOnly || f.OthersReadOnly || f.Unasked {
		return min(observed.LongestNotice(min(in.stage.Failover, in.stage.Model.Scale)), 100*time.Millisecond)
	}
	return in.surge() * 2 / 3
}

func (in *Injector) surge() time.Duration { return min(in.stage.Failover/12, 50*time.Millisecond) }

// last waits for a time, unless the fault is relieved or the cluster has failed over before.
func (j *injection) last(load context.Context, length time.Duration) {
	end, others := j.now()+length, without(j.in.names, j.victims)
	for watching := j.fault.AfterFailover > 0; j.now() < end && load.Err() == nil; {
		wait := end - j.now()
		if watching {
			wait = min(wait, j.in.glance())
		}
		if j.in.stage.Scheduler.Wait(load, wait, j.relieved) != "" {
			j.cutShort = j.fault.Kind.onlyTiming()
			return
		}
		if watching && j.in.wrote(j.record.Applied, others) && slices.Contains(others, j.in.stage.Leader()) {
			watching, j.cutShort, end = false, true, min(end, j.now()+time.Duration(j.fault.AfterFailover))
		}
	}
}
