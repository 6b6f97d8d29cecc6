package main

import (
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/nemesis/nemesis/harness"
	"github.com/nemesis/nemesis/internal/store"
)

// rerunCommand completes a command that runs a saved run again, perhaps on another target.
func rerunCommand(cmd *cobra.Command, rerun func(cmd *cobra.Command, dir string, swap harness.Options) (store.Result, error)) *cobra.Command {
	var (
		target runFlags
		output outputFlags
	)
	cmd.Args = ownArgs(1, 1, "one run's folder")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		swap, err := target.given(cmd, args).Options()
		if err != nil {
			return err
		}
		// "latest" is about to point at the new run.
		dir, err := filepath.EvalSymlinks(args[0])
		if err != nil {
			return err
		}
		var done func()
		swap.Site, done = output.site()
		result, err := rerun(cmd, dir, swap)
		done()
		return output.result(cmd, result, err)
	}
	target.add(cmd, "target", "bin", "bug", "set", "consistency-models")
	output.add(cmd)
	if cmd.Name() == "shrink" {
		output.addJobs(cmd)
	}
	return cmd
}

func replayCommand() *cobra.Command {
	var failFast bool
	cmd := rerunCommand(&cobra.Command{
		Use:   "replay RUN",
		Short: "Run a saved run's options and schedule again",
		Long: `Run a saved run's options and schedule again, in a new folder. That repeats the
faults, not the interleaving, so a failure may not come back every time.

--target or --bin swaps in another build, without the run's planted bug.

The history is held to the run's consistency models. If you did not choose those,
another target or setting brings its own promise.`,
		Example: `  nemesis replay nemesis-runs/latest
  nemesis replay nemesis-runs/latest --target paxos`,
	}, func(cmd *cobra.Command, dir string, swap harness.Options) (store.Result, error) {
		o, err := harness.Replay(dir, swap)
		if err != nil {
			return store.Result{}, err
		}
		o.FailFast = failFast
		return harness.Run(cmd.Context(), o)
	})
	cmd.Flags().BoolVar(&failFast, "fail-fast", false, failFastHelp)
	return cmd
}

func shrinkCommand() *cobra.Command {
	var budget time.Duration
	cmd := rerunCommand(&cobra.Command{
		Use:   "shrink RUN",
		Short: "Find the smallest schedule that still fails",
		Long: `Remove a failing run's faults while the same anomaly still shows, and save the
result as a new run, with how often it reproduces. Ctrl-C keeps the best schedule
so far.`,
		Example: `  nemesis shrink nemesis-runs/latest
  nemesis shrink nemesis-runs/latest --budget 30s`,
	}, func(cmd *cobra.Command, dir string, swap harness.Options) (store.Result, error) {
		return harness.Shrink(cmd.Context(), dir, swap, budget)
	})
	cmd.Flags().Var(timeFlag(&budget), "budget", "how long it may take (default 1m, or more for slow runs)")
	return cmd
}
