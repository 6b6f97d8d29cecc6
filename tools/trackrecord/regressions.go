package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/verdict"
)

// finding is a schedule in the folder schedules, which fails on one release with some settings.
type finding struct {
	name     string
	in       release
	settings []string
	// fixed is a release on which it must pass, with the settings in cure added. It is zero if the newest still fails.
	fixed release
	cure  []string
}

var findings = []finding{
	{name: "etcd-14370", in: etcdOld, settings: []string{"election-timeout=1000"}, fixed: etcdNewest},
	{name: "etcd-14685", in: etcdOld, settings: []string{"election-timeout=1000"}, fixed: etcdNewest},
	{name: "etcd-13766", in: etcdOld, settings: []string{"election-timeout=1000", "batch-interval=100us"}, fixed: etcdNewest},
	{name: "nats-6888", in: natsOld, fixed: natsNewest},
	{name: "nats-7549", in: natsLater, settings: []string{"value-size=20000"}},
	{name: "nats-7564", in: natsLater, fixed: natsNewest, cure: []string{"sync-interval=always"}},
	{name: "nats-7567", in: natsLater, fixed: natsNewest, cure: []string{"sync-interval=always"}},
}

// run returns the verdict of its schedule on a release, with some more settings.
func (f finding) run(r release, more ...string) verdict.Verdict {
	args := []string{"test", "--fail-fast", "--schedule", filepath.Join("tools", "trackrecord", "schedules", f.name+".json")}
	for _, setting := range slices.Concat(f.settings, more) {
		args = append(args, "--set", setting)
	}
	return nemesis[store.Result](r, args...).Verdict
}

// regressions exits with 1 unless each schedule fails on its release within some tries, and never on the fixed one.
func regressions() {
	const tries, controls = 5, 2
	held := true
	fmt.Print("| Schedule | Release | Fails | Fixed release | Verdicts |\n|---|---|---|---|---|\n")
	for _, f := range findings {
		if !strings.Contains(f.name, *match) {
			continue
		}
		fails := "never"
		for try := 1; try <= tries && fails == "never"; try++ {
			if f.run(f.in) == verdict.Violation {
				fails = fmt.Sprint("at try ", try)
			}
		}
		fixed, verdicts := "none", []string{}
		for i := 0; i < controls && f.fixed != (release{}); i++ {
			v := f.run(f.fixed, f.cure...)
			fixed, verdicts, held = strings.Join(append([]string{f.fixed.String()}, f.cure...), " with "), append(verdicts, v.String()), held && v != verdict.Violation && v != verdict.Error
		}
		held = held && fails != "never"
		fmt.Printf("| %s | %s | %s | %s | %s |\n", f.name, f.in, fails, fixed, strings.Join(verdicts, ", "))
	}
	if !held {
		os.Exit(1)
	}
}
