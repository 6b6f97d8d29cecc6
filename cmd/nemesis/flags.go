package main

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nemesis/nemesis/harness"
	"github.com/nemesis/nemesis/targets/catalog"
)

// parsed is a flag that a function reads.
type parsed struct {
	kind string
	set  func(text string) error
}

func (p parsed) String() string        { return "" }
func (p parsed) Type() string          { return p.kind }
func (p parsed) Set(text string) error { return p.set(text) }

func timeFlag(into encoding.TextUnmarshaler) parsed {
	return parsed{"time", func(text string) error { return into.UnmarshalText([]byte(text)) }}
}

func countFlag(least int, set func(int)) parsed {
	return parsed{"N", func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			return fmt.Errorf("it must be a whole number, %d or more", least)
		}
		set(n)
		return nil
	}}
}

func choiceFlag(set func(string), choices ...string) parsed {
	return parsed{strings.Join(choices, "|"), func(text string) error {
		if !slices.Contains(choices, text) {
			return fmt.Errorf("use %s", strings.Join(choices, " or "))
		}
		set(text)
		return nil
	}}
}

// specFlags are the flags that choose a target and how it is run.
type specFlags struct {
	spec    harness.Spec
	seed    *uint64
	perNode int
}

// addTarget adds the flags that choose the target.
func (f *specFlags) addTarget(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.spec.Target, "target", "", "a built-in target (see \"nemesis list\") or a target file, as `NAME|FILE`")
	flags.StringVar(&f.spec.Bin, "bin", "", "the `PATH` of a program that speaks Maelstrom's protocol; its arguments follow --")
	flags.StringVar(&f.spec.Bug, "bug", "", "plant the bug of this `NAME`")
	flags.Var(parsed{"KEY=VALUE", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("write it as KEY=VALUE")
		}
		if f.spec.Set == nil {
			f.spec.Set = map[string]string{}
		}
		f.spec.Set[key] = value
		return nil
	}}, "set", "change one of the target's settings; may be repeated")
	_ = cmd.RegisterFlagCompletionFunc("target", func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		for _, t := range catalog.All() {
			names = append(names, t.Info().Name)
		}
		return names, cobra.ShellCompDirectiveDefault
	}) // it fails only for a flag that does not exist
}

// maelstromFlags are Maelstrom's names for our flags.
var maelstromFlags = map[string]string{"node-count": "nodes", "nemesis": "faults", "nemesis-interval": "fault-interval", "test-count": "runs"}

// addAll adds every flag of a run.
func (f *specFlags) addAll(cmd *cobra.Command) {
	flags, s := cmd.Flags(), &f.spec
	flags.SortFlags = false
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(maelstromFlags[name], name))
	})
	f.addTarget(cmd)
	flags.StringVarP(&s.Workload, "workload", "w", "", "what the clients do, by `NAME`")
	flags.Var(countFlag(1, func(n int) { s.Nodes = n }), "nodes", "the size of the cluster")
	flags.Var(countFlag(0, func(n int) { s.Traitors = &n }), "traitors", "how many nodes at a time have their messages falsified")
	flags.Var(timeFlag(&s.TimeLimit), "time-limit", "how long the load lasts; a bare number is seconds")
	flags.Var(parsed{"N", func(text string) error {
		seed, err := strconv.ParseUint(text, 10, 63)
		if f.seed = &seed; err != nil {
			return errors.New("it must be a whole number, 0 or more")
		}
		return nil
	}}, "seed", "repeat a schedule (default random)")
	flags.Var(parsed{"KIND,...", func(text string) error {
		s.Faults = append(s.Faults, text)
		return nil
	}}, "faults", "the kinds of fault, or none")
	flags.Var(timeFlag(&s.FaultInterval), "fault-interval", "the mean time between faults")
	flags.StringVar(&s.Schedule, "schedule", "", "inject the faults of this `FILE` in place of seeded ones")
	flags.Var(parsed{"N", f.setConcurrency}, "concurrency", "the number of clients; 2n is two for each node")
	flags.Var(parsed{"N", func(text string) error {
		rate, err := strconv.ParseFloat(text, 64)
		if s.Rate = &rate; err != nil {
			return errors.New("it must be a number")
		}
		return nil
	}}, "rate", "calls per second from all clients together; 0 is unlimited")
	flags.Var(timeFlag(&s.Latency), "latency", "delay every message between message nodes; a bare number is milliseconds")
	flags.Var(choiceFlag(func(c string) { s.Porcupine = c == "porcupine" }, "auto", "porcupine"), "checker", "porcupine turns the fast procedures off")
	// Maelstrom needs these to keep what nemesis always keeps.
	for _, name := range []string{"log-stderr", "log-net-send", "log-net-recv"} {
		flags.Bool(name, false, "")
		flags.Lookup(name).Hidden = true
	}
}

func (f *specFlags) setConcurrency(text string) error {
	if number, ok := strings.CutSuffix(text, "n"); ok {
		return countFlag(1, func(n int) { f.perNode = n }).Set(cmp.Or(number, "1"))
	}
	return countFlag(1, func(n int) { f.spec.Concurrency, f.perNode = n, 0 }).Set(text)
}

// finish takes the arguments after "--", and returns the spec.
func (f *specFlags) finish(cmd *cobra.Command, args []string) (harness.Spec, error) {
	spec := f.spec
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		spec.Args = args[dash:]
	}
	if f.perNode > 0 && spec.Nodes == 0 {
		o, err := spec.Options()
		switch {
		case err != nil:
			return spec, err
		case o.Schedule != nil && o.Schedule.Nodes > 0:
			spec.Nodes = o.Schedule.Nodes
		case o.Target != nil:
			spec.Nodes = o.Target.Info().Nodes
		default:
			return spec, errors.New("a concurrency for each node needs --nodes, --target or --bin")
		}
	}
	spec.Concurrency = cmp.Or(f.perNode*spec.Nodes, spec.Concurrency)
	return spec, nil
}

// own returns the command's own arguments: those before "--".
func own(cmd *cobra.Command, args []string) []string {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash]
	}
	return args
}

// ownArgs accepts so many arguments before "--".
func ownArgs(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch args = own(cmd, args); {
		case len(args) < least:
			return fmt.Errorf("%s needs %s", cmd.Name(), what)
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q: %s takes %s", args[most], cmd.Name(), what)
		}
		return nil
	}
}
