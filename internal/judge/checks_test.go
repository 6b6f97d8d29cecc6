package judge

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/verdict"
	"github.com/nemesis/nemesis/workload"
)

const s = time.Second

// goodRun has 60 calls around one fault, and recovers.
func goodRun() (*history.History, *store.Choices) {
	h := &history.History{
		Faults: []history.Fault{{ID: 1, Kind: "kill", Start: 2 * s, End: 3 * s, Confirmed: true}},
		Phases: []history.Phase{{Name: history.Load}, {Name: history.Calm, Start: 10 * s}, {Name: history.Final, Start: 11 * s}, {Name: history.Done, Start: 12 * s}},
		End:    12 * s,
	}
	for i := range 60 {
		op := history.Op{F: history.Write, Node: "n0", Key: "0", Input: history.Int(int64(i)), Outcome: history.OK, Call: time.Duration(i) * s / 8}
		if op.Return = op.Call + s/1000; i%2 == 1 {
			op.F, op.Input, op.Output = history.Read, "", history.Int(int64(i-1))
		}
		h.Ops = append(h.Ops, op)
	}
	return h, &store.Choices{
		Params: workload.Params{Nodes: []string{"n0", "n1"}}, Faults: []nemesis.Kind{nemesis.Kill}, Scheduled: 1, Recovery: nemesis.Duration(15 * s),
	}
}

func neverRecovers(h *history.History) {
	h.Phases = append(h.Phases[:2], history.Phase{Name: history.Final, Start: 25 * s, Reason: "n1 was still not serving"}, history.Phase{Name: history.Done, Start: 26 * s})
}

// silentN1 has n0 recover and n1 give errors, after n1 ended some calls in one way before the fault.
func silentN1(h *history.History, before history.Outcome) {
	neverRecovers(h)
	h.Ops = append(h.Ops,
		history.Op{F: history.Write, Node: "n1", Key: "1", Input: "100", Outcome: before, Call: s, Return: s + 1},
		history.Op{F: history.Write, Node: "n0", Key: "2", Input: "101", Outcome: history.OK, Call: 11 * s, Return: 12 * s},
		history.Op{F: history.Write, Node: "n1", Key: "2", Input: "102", Error: "status 500", Call: 11 * s, Return: 12 * s},
	)
}

func observe[T any](h *history.History, f string, value T) {
	h.Observations = append(h.Observations, history.Observation{Node: "n1", F: f, Time: 25 * s, Value: history.ValueOf(value)})
}

func exits(h *history.History, expected bool) {
	h.Observations = append(h.Observations, history.Observation{Node: "n1", F: observed.Exited, Value: history.ValueOf(observed.Exit{Status: "exit status 2", Expected: expected})})
}

func TestOnlyARunThatDidEnoughAndRecoveredPasses(t *testing.T) {
	type H = *history.History
	type O = *store.Choices
	for _, c := range []struct {
		name   string
		change func(H, O)
		want   verdict.Verdict
		says   string
	}{
		{"good", func(H, O) {}, verdict.Valid, ""},
		{"no faults asked for", func(h H, o O) { h.Faults, o.Faults, o.Scheduled = nil, nil, 0 }, verdict.Valid, ""},
		{"expected exit", func(h H, _ O) { exits(h, true) }, verdict.Valid, ""},
		{"few calls", func(h H, _ O) { h.Ops = h.Ops[52:] }, verdict.Inconclusive, "Only 8 calls"},
		{"no writes", func(h H, _ O) {
			for i := range h.Ops {
				h.Ops[i].F, h.Ops[i].Input, h.Ops[i].Output = history.Read, "", history.Null
			}
		}, verdict.Inconclusive, "No read tested a write"},
		{"no fault took effect", func(h H, _ O) { h.Faults[0].Confirmed = false }, verdict.Inconclusive, "None of the 1 faults"},
		{"the load ended early, and the cluster then recovered", func(h H, _ O) { observe(h, observed.Unsettled, 12) }, verdict.Inconclusive, "12 faults still to come"},
		{"no fault fitted", func(h H, o O) { h.Faults, o.Scheduled = nil, 0 }, verdict.Inconclusive, "No fault fitted"},
		{"dead from the first fault", func(h H, _ O) { h.Faults[0].Start = 8 * s }, verdict.Inconclusive, "Only 0 calls succeeded between"},
		{"a handful of successes under faults", func(h H, _ O) { h.Faults[0].Start = 5 * s }, verdict.Inconclusive, "Only 20 calls succeeded between"},
		{"as many at a low rate", func(h H, o O) { h.Faults[0].Start, o.Rate = 5*s, 5 }, verdict.Valid, ""},
		{"a kind of fault never came", func(_ H, o O) { o.Faults = append(o.Faults, nemesis.Pause) }, verdict.Inconclusive, "No pause fault fitted"},
		{"a kind of fault never took effect", func(h H, o O) {
			o.Faults, h.Faults = append(o.Faults, nemesis.Pause), append(h.Faults, history.Fault{ID: 2, Kind: "pause"})
		}, verdict.Inconclusive, "No pause fault took effect"},
		{"other runs of the campaign may have it", func(_ H, o O) { o.Faults, o.InCampaign = append(o.Faults, nemesis.Pause), true }, verdict.Valid, ""},
		{"a type of message never appeared", func(h H, o O) {
			o.MessageTypes = []string{"acept"}
			observe(h, observed.Messages, map[string]int{"accept": 3})
		}, verdict.Inconclusive, `"acept"`},
		{"a probe never answered", func(h H, _ O) { observe(h, observed.Probed, observed.Probe{Name: "leader", Failure: "404"}) }, verdict.Inconclusive, "leader probe"},
		{"a kind of call never succeeded", func(h H, _ O) {
			h.Ops = append(h.Ops, history.Op{F: history.CAS, Key: "0", Input: "[1,2]", Outcome: history.Fail, Error: "status 405", Call: 8 * s, Return: 9 * s})
		}, verdict.Inconclusive, "No cas succeeded in 1 call"},
		{"a compare-and-set that always mismatches", func(h H, _ O) {
			h.Ops = append(h.Ops, history.Op{F: history.CAS, Key: "0", Input: "[1,2]", Outcome: history.OK, Mismatch: true, Call: 8 * s, Return: 9 * s})
		}, verdict.Inconclusive, "No cas succeeded"},
		{"an unreadable answer", func(h H, _ O) { h.Ops[1].Outcome, h.Ops[1].Unreadable = history.Unknown, true }, verdict.Inconclusive, "could not read 1"},
		{"a node is wedged", func(h H, _ O) { silentN1(h, history.Fail) }, verdict.Violation, "n1 was still not serving"},
		{"a node never answered", func(h H, _ O) { silentN1(h, history.Unknown) }, verdict.Inconclusive, "n1 never answered a write even before the faults"},
		{"a slow node has a queue", func(h H, _ O) {
			neverRecovers(h)
			for i := range h.Ops {
				h.Ops[i].Return += s / 10
			}
			for i := range 200 {
				h.Ops = append(h.Ops, history.Op{F: history.Read, Node: "n0", Key: "0", TimedOut: true, Call: 8*s + time.Duration(i), Return: 9 * s})
			}
		}, verdict.Inconclusive, "working through"},
		{"a probe finds the nodes different", func(h H, _ O) {
			observe(h, observed.Diverged, observed.Divergence{Probe: "store.yaml:3", Values: map[string]string{"n0": "7", "n1": "5"}, Since: 10 * s})
		}, verdict.Violation, `n0 had "7" and n1 had "5"`},
		{"cut short", func(h H, _ O) { h.Phases = h.Phases[:3] }, verdict.Inconclusive, "stops before the end"},
		{"final reads missing", func(h H, _ O) { h.Phases[3].Reason = "reads were missing" }, verdict.Inconclusive, "reads were missing"},
		{"aborted", func(h H, _ O) { h.Phases[3] = history.Phase{Name: history.Aborted, Reason: "disk"} }, verdict.Error, "disk"},
		{"exit", func(h H, _ O) { exits(h, false) }, verdict.Violation, "n1 exited by itself"},
		{"no recovery", func(h H, _ O) { neverRecovers(h) }, verdict.Violation, "did not recover"},
		{"no recovery of a call that never worked", func(h H, _ O) {
			neverRecovers(h)
			h.Ops = append(h.Ops, history.Op{F: history.CAS, Node: "n1", Key: "0", Input: "[1,2]", Outcome: history.Fail, Error: "status 404", Call: 11 * s, Return: 12 * s})
		}, verdict.Inconclusive, "No cas succeeded in the whole run"},
		{"no recovery on a stalled machine", func(h H, _ O) {
			neverRecovers(h)
			h.Stalls = []history.Stall{{Start: 11 * s, End: 13 * s}, {Node: "n0", Start: 12 * s, End: 14 * s}}
		}, verdict.Inconclusive, "stalled"},
		{"no recovery on a starved machine", func(h H, _ O) {
			neverRecovers(h)
			for at := 10 * s; at < 25*s; at += 2 * s {
				h.Stalls = append(h.Stalls, history.Stall{Node: "n0", Start: at, End: at + s/20})
			}
		}, verdict.Inconclusive, "stalled"},
		{"no recovery, with one hiccup", func(h H, _ O) {
			neverRecovers(h)
			h.Stalls = []history.Stall{{Start: 12 * s, End: 12*s + s/10}}
		}, verdict.Violation, "did not recover"},
		{"a violation outranks an error", func(h H, _ O) {
			h.Ops[19].Output, h.Phases[3] = "0", history.Phase{Name: history.Aborted}
		}, verdict.Violation, ""},
	} {
		h, o := goodRun()
		c.change(h, o)
		r := Run(t.Context(), h, *o, workload.Register)
		if r.Verdict != c.want || !slices.ContainsFunc(r.Checks, func(k verdict.Check) bool { return k.Verdict == c.want && strings.Contains(k.Summary, c.says) }) {
			t.Errorf("%s: want %s with %q, got %+v", c.name, c.want, c.says, r.Checks)
		}
	}
}

func TestAWorkloadOfOnesOwnIsNotJudgedAsItsNamesake(t *testing.T) {
	own := workload.Register
	own.Check = func(context.Context, *history.History, workload.Params) []verdict.Check { return nil }
	for _, c := range []struct {
		workload workload.Workload
		judged   bool
	}{{workload.Register, true}, {own, false}} {
		h, _ := goodRun()
		h.Run = history.ValueOf(store.Choices{Workload: c.workload.Name, OwnWorkload: !c.workload.Builtin()})
		if _, err := Saved(t.Context(), h); (err == nil) != c.judged {
			t.Errorf("%s: got %v", c.workload.Summary, err)
		}
	}
}
