package harness

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/nemesis"
	"github.com/nemesis/nemesis/reports"
	"github.com/nemesis/nemesis/targets"
	"github.com/nemesis/nemesis/verdict"
	"github.com/nemesis/nemesis/workload"
)

const s = time.Second

// goodRun has 20 calls around one fault, and recovers.
func goodRun() (*history.History, *reports.Options) {
	h := &history.History{
		Faults: []history.Fault{{ID: 1, Kind: "kill", Start: 2 * s, End: 3 * s, Confirmed: true}},
		Phases: []history.Phase{{Name: history.Load}, {Name: history.Calm, Start: 10 * s}, {Name: history.Final, Start: 11 * s}, {Name: history.Done, Start: 12 * s}},
		End:    12 * s,
	}
	for i := range 20 {
		op := history.Op{F: history.Write, Node: "n0", Key: "0", Input: history.Int(int64(i)), Outcome: history.OK, Call: time.Duration(i) * s / 4}
		if op.Return = op.Call + s/8; i%2 == 1 {
			op.F, op.Input, op.Output = history.Read, "", history.Int(int64(i-1))
		}
		h.Ops = append(h.Ops, op)
	}
	return h, &reports.Options{
		Params: workload.Params{Nodes: []string{"n0", "n1"}}, Faults: []nemesis.Kind{nemesis.Kill}, Scheduled: 1, Recovery: nemesis.Duration(15 * s),
	}
}

func neverRecovers(h *history.History) {
	h.Phases = append(h.Phases[:2], history.Phase{Name: history.Done, Start: 25 * s, Reason: "no node had completed a call"})
}

func exits(h *history.History, expected bool) {
	h.Observations = append(h.Observations, history.Observation{Node: "n1", F: history.Exited, Value: history.ValueOf(history.Exit{Status: "exit status 2", Expected: expected})})
}

func TestOnlyARunThatDidEnoughAndRecoveredPasses(t *testing.T) {
	type H = *history.History
	type O = *reports.Options
	for _, c := range []struct {
		name   string
		change func(H, O)
		want   verdict.Verdict
		says   string
	}{
		{"good", func(H, O) {}, verdict.Valid, ""},
		{"no faults asked for", func(h H, o O) { h.Faults, o.Faults, o.Scheduled = nil, nil, 0 }, verdict.Valid, ""},
		{"expected exit", func(h H, _ O) { exits(h, true) }, verdict.Valid, ""},
		{"few calls", func(h H, _ O) { h.Ops = h.Ops[12:] }, verdict.Inconclusive, "Only 8 calls"},
		{"no writes", func(h H, _ O) {
			for i := range h.Ops {
				h.Ops[i].F, h.Ops[i].Input, h.Ops[i].Output = history.Read, "", history.Null
			}
		}, verdict.Inconclusive, "No write succeeded"},
		{"no fault took effect", func(h H, _ O) { h.Faults[0].Confirmed = false }, verdict.Inconclusive, "None of the 1 faults"},
		{"no fault fitted", func(h H, o O) { h.Faults, o.Scheduled = nil, 0 }, verdict.Inconclusive, "No fault fitted"},
		{"dead from the first fault", func(h H, _ O) { h.Faults[0].Start = 8 * s }, verdict.Inconclusive, "No call succeeded between"},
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
		r := judge(t.Context(), h, *o, workload.Register)
		if r.Verdict != c.want || !slices.ContainsFunc(r.Checks, func(k verdict.Check) bool { return k.Verdict == c.want && strings.Contains(k.Summary, c.says) }) {
			t.Errorf("%s: want %s with %q, got %+v", c.name, c.want, c.says, r.Checks)
		}
	}
}

func TestAWorkloadOfOnesOwnIsNotJudgedAsItsNamesake(t *testing.T) {
	own := workload.Register
	own.Summary = "registers whose reads may be stale"
	for _, c := range []struct {
		workload workload.Workload
		judged   bool
	}{{workload.Register, true}, {own, false}} {
		r := &resolved{info: targets.Info{Workloads: []workload.Workload{c.workload}}}
		if err := r.pickWorkload(Options{}); err != nil {
			t.Fatal(err)
		}
		h, _ := goodRun()
		h.Run = history.ValueOf(r.Options)
		if _, err := Judge(t.Context(), h); (err == nil) != c.judged {
			t.Errorf("%s: got %v", c.workload.Summary, err)
		}
	}
}

func TestAPassSaysWhichKindOfCallNeverSucceeded(t *testing.T) {
	h, o := goodRun()
	for range enoughCalls {
		h.Ops = append(h.Ops, history.Op{F: history.CAS, Key: "0", Input: "[1,2]", Outcome: history.Fail, Error: "status 405", Call: 6 * s, Return: 7 * s})
	}
	want := []string{"No cas succeeded in 10 calls, so it was not tested. The last ended with: status 405."}
	if r := judge(t.Context(), h, *o, workload.Register); !slices.Equal(r.Notes, want) {
		t.Errorf("got %q", r.Notes)
	}
}
