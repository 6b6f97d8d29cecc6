package harness

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nemesis/nemesis/history"
)

// stopped is a context under which a campaign saves its plan, and starts no node.
func stopped(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func planIn(t *testing.T, dir string) Campaign {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, planFile))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := history.Decode[savedPlan](history.Value(text))
	if err != nil {
		t.Fatal(err)
	}
	return plan.Campaign
}

func TestAPlanKeepsABinAndItsArguments(t *testing.T) {
	tools, work := t.TempDir(), t.TempDir()
	for _, path := range []string{filepath.Join(tools, "interpreter"), filepath.Join(work, "node.script")} {
		if err := os.WriteFile(path, []byte("\x7fELF"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", tools)
	t.Chdir(work)
	args := append(make([]string, 0, 8), "node.script", "--fast")
	record, err := Campaign{Entries: []Spec{{Bin: "interpreter", Args: args}}}.Run(stopped(t), Site{})
	if err != nil {
		t.Fatal(err)
	}
	saved := planIn(t, record.Dir).Entries[0]
	if want := []string{filepath.Join(work, "node.script"), "--fast"}; saved.Bin != "interpreter" || !slices.Equal(saved.Args, want) {
		t.Errorf("the plan has %q with %q", saved.Bin, saved.Args)
	}
}

func TestResumingKeepsNewTotals(t *testing.T) {
	record, err := Campaign{Entries: []Spec{{Target: "paxos"}}}.Run(stopped(t), Site{Out: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := (Campaign{Budget: Seconds(60 * s)}).Resume(stopped(t), record.Dir, Site{}); err != nil {
		t.Fatal(err)
	}
	if plan := planIn(t, record.Dir); plan.Budget != Seconds(60*s) || plan.Runs != 0 {
		t.Errorf("the plan has %d runs and a budget of %d", plan.Runs, plan.Budget)
	}
}
