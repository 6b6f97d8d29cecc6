package reports_test

import (
	"os"
	"time"

	"github.com/nemesis/nemesis/reports"
	"github.com/nemesis/nemesis/verdict"
)

func ExampleSummary() {
	reports.Summary(os.Stdout, reports.Result{
		Verdict: verdict.Violation,
		RunInfo: &reports.RunInfo{
			Target: "paxos", Workload: "register", Nodes: 3, Seed: 7, Runtime: "local", Seconds: 10, Dir: "my runs/1",
			Faults:  reports.FaultCounts{Injected: 18, Confirmed: 17},
			Command: "nemesis test --target paxos --seed 7",
		},
		Ops: reports.OpCounts{OK: 2400, Fail: 31, Unknown: 4},
		Checks: []verdict.Check{{
			Name: "agreement", Verdict: verdict.Violation, Anomaly: "disagreement",
			Summary: "For slot 9, n1 decided 3 but n2 decided 4.",
			Evidence: &verdict.Evidence{Picture: verdict.Decisions, Marks: []verdict.Mark{
				{Lane: "n1", Label: "decided 3", Start: 4 * time.Second, End: 4 * time.Second, Culprit: true},
				{Lane: "n2", Label: "decided 4", Start: 5 * time.Second, End: 5 * time.Second, Culprit: true, Note: "differs from n1"},
			}},
		}},
	})
	// Output:
	// violation: paxos (register, 3 nodes, seed 7, local, 10.0s)
	//   operations: 2,400 ok, 31 failed, 4 unknown; faults: 17 of 18 confirmed
	//   ✗ agreement: For slot 9, n1 decided 3 but n2 decided 4.
	//       > at 4.000s  n1  decided 3
	//       > at 5.000s  n2  decided 4  differs from n1
	// Report:    my runs/1/report.html
	// Replay:    nemesis replay 'my runs/1'
	// Shrink:    nemesis shrink 'my runs/1'
	// Run again: nemesis test --target paxos --seed 7
}
