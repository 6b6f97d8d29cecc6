package main

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/nemesis/nemesis/harness"
	"github.com/nemesis/nemesis/reports"
)

func campaignCommand() *cobra.Command {
	var (
		run    specFlags
		output outputFlags
		c      harness.Campaign
		resume string
	)
	cmd := &cobra.Command{
		Use:   "campaign [FILE.yaml]",
		Short: "Search for failures with many short runs",
		Long: `Make many short runs on one cluster. Each seed draws its own faults, pace, size,
workload and clients within the target's model; what you give as flags stays
fixed. Equal failures are grouped, and the first of each is shrunk. Failing runs
are kept and passing ones pruned.

A file lists several targets, each with its options and the verdict to expect.`,
		Example: `  nemesis campaign --target paxos --bug double-apply --fail-fast --budget 60s
  nemesis campaign nightly.yaml --seed 1000 --shard 0/4
  nemesis campaign --resume nemesis-runs/latest`,
		Args: ownArgs(0, 1, "at most one campaign file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			site, done := output.site()
			var record reports.Campaign
			var err error
			if c, err = withEntries(cmd, args, &run, c); err != nil {
				return err
			}
			switch {
			case resume != "":
				record, err = c.Resume(cmd.Context(), resume, site)
			case len(c.Entries) == 0 || c.Entries[0].Target+c.Entries[0].Bin == "":
				return errNoTarget
			default:
				record, err = c.Run(cmd.Context(), site)
			}
			done()
			return output.campaign(cmd, record, err)
		},
	}
	run.addAll(cmd)
	flags := cmd.Flags()
	flags.Lookup("seed").Usage = "the first seed (default random)"
	flags.Var(countFlag(1, func(n int) { c.Runs = n }), "runs", fmt.Sprintf("how many seeds, over all shards (default %d, without --budget)", harness.DefaultRuns))
	flags.Var(timeFlag(&c.Budget), "budget", "start no run after this long")
	flags.Var(timeFlag(&c.ShrinkBudget), "shrink-budget", "how long to shrink each kind of failure (default 2m)")
	flags.BoolVar(&c.FailFast, "fail-fast", false, "stop at the first violation, and do not shrink it")
	flags.Var(parsed{"I/N", func(text string) error {
		if _, err := fmt.Sscanf(text+"\n", "%d/%d\n", &c.Shard, &c.Shards); err != nil || c.Shards < 1 {
			return errors.New("write it as I/N, such as 0/4")
		}
		return nil
	}}, "shard", "take only this share of the seeds, counting from 0; needs --seed")
	flags.StringVar(&resume, "resume", "", "go on with the campaign in this `DIR`")
	output.add(cmd)
	return cmd
}

// withEntries gives a campaign its targets, from a file or from the flags.
func withEntries(cmd *cobra.Command, args []string, run *specFlags, c harness.Campaign) (harness.Campaign, error) {
	spec, err := run.finish(cmd, args)
	c.Seed = run.seed
	files := own(cmd, args)
	switch {
	case err != nil:
		return c, err
	case len(files) == 0 && reflect.ValueOf(spec).IsZero():
		return c, nil
	case len(files) == 0:
		c.Entries = []harness.Spec{spec}
		return c, nil
	case spec.Target+spec.Bin+spec.Bug != "" || len(spec.Args) > 0:
		return c, fmt.Errorf("%s names its own targets: leave out --target, --bin and --bug", files[0])
	}
	file, err := harness.ReadCampaign(files[0])
	for _, entry := range file.Entries {
		c.Entries = append(c.Entries, entry.With(spec))
	}
	if c.Runs == 0 && c.Budget == 0 {
		c.Runs, c.Budget = file.Runs, file.Budget
	}
	return c, err
}
