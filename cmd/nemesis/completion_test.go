package main

import (
	"strings"
	"testing"
)

func TestCompletionOffersNames(t *testing.T) {
	for line, want := range map[string]string{
		"test --target pa":                "paxos",
		"test --target paxos --bug ":      "stale-read",
		"campaign --target paxos -w ":     "register",
		"test --faults kill,pa":           "kill,partition",
		"test --target paxos --runtime l": "local",
	} {
		var out strings.Builder
		root := rootCommand()
		root.SetOut(&out)
		root.SetErr(&out)
		root.SetArgs(strings.Split("__completeNoDesc "+line, " "))
		if err := root.Execute(); err != nil || !strings.Contains("\n"+out.String(), "\n"+want+"\n") {
			t.Errorf("%q completes to %q with error %v, want %s", line, &out, err, want)
		}
	}
}
