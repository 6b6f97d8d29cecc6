// Package doctor owns the question of what works on this machine. It answers
// by starting nodes on each runtime and putting each kind of packet rule in force.
package doctor

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/cluster/docker"
	"github.com/nemesis/nemesis/cluster/local"
	"github.com/nemesis/nemesis/internal/version"
)

// timeout leaves room for a first build of the nodes' binary.
const timeout = 5 * time.Minute

// Report is what works here.
type Report struct {
	Format   int       `json:"format"`
	Version  string    `json:"version"`
	Platform string    `json:"platform"`
	Runtimes []Runtime `json:"runtimes"`
}

// Runtime is the findings for one runtime. It is usable if it can start nodes and partition them.
type Runtime struct {
	Name   string  `json:"name"`
	Usable bool    `json:"usable"`
	Checks []Check `json:"checks"`
}

// Check is one finding.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
	Fix    string `json:"fix,omitempty"`
}

// Examine tries both runtimes.
func Examine(ctx context.Context) Report {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var containers, namespaces Runtime
	var both sync.WaitGroup
	both.Go(func() { containers = examineDocker(ctx) })
	both.Go(func() { namespaces = examineLocal(ctx) })
	both.Wait()
	return Report{Format: 1, Version: version.String(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Runtimes: []Runtime{containers, namespaces}}
}

func examineDocker(ctx context.Context) Runtime {
	r := Runtime{Name: "docker"}
	engine, err := docker.Connect(ctx)
	if !r.note("engine", err, engineFix) {
		return r
	}
	r.Checks[0].Detail = fmt.Sprintf("%s, API %s, linux/%s, at %s", engine.Version, engine.API, engine.Arch, engine.Host)
	r.try(ctx, engine, "containers", containerFix)
	return r
}

func examineLocal(ctx context.Context) Runtime {
	r := Runtime{Name: "local"}
	// The runtime's own errors end with their fix.
	r.try(ctx, local.New(), "namespaces", noFix)
	return r
}

// note adds a check, and reports whether it passed.
func (r *Runtime) note(name string, err error, fix func(error) string) bool {
	check := Check{Name: name, OK: err == nil}
	if err != nil {
		check.Detail, check.Fix = err.Error(), fix(err)
	}
	r.Checks = append(r.Checks, check)
	return check.OK
}

// features are the packet rules, each with the kernel modules that it needs. Partitions come first.
var features = []struct {
	name    string
	rule    cluster.PacketRule
	modules string
}{
	{"partitions", cluster.PacketRule{Action: cluster.Drop}, "nf_tables"},
	{"packet loss", cluster.PacketRule{Action: cluster.Drop, Share: 0.5}, queueModules},
	{"packet delay", cluster.PacketRule{Action: cluster.Delay, Delay: time.Millisecond}, queueModules},
	{"packet copies", cluster.PacketRule{Action: cluster.Duplicate}, queueModules},
	{"connection resets", cluster.PacketRule{Action: cluster.Reject}, "nft_compat xt_tcpudp ipt_REJECT"},
}

const queueModules = "nft_compat xt_NFQUEUE nfnetlink_queue"

// try starts two nodes, and tries each feature between them.
func (r *Runtime) try(ctx context.Context, on cluster.Runtime, what string, fix func(error) string) {
	launched, err := on.Launch(ctx, cluster.Image{}, []string{"n1", "n2"})
	if !r.note(what, err, fix) {
		return
	}
	nodes := launched.Nodes()
	config := cluster.Config{Members: []cluster.Member{nodes[0].Member(), nodes[1].Member()}}
	for i, feature := range features {
		rule := feature.rule
		rule.From = []string{"n2"}
		err := nodes[0].Reset(ctx, config, deaf{})
		if err == nil {
			err = nodes[0].AddPacketRule(ctx, 1, rule)
		}
		if err == nil {
			_, err = nodes[0].RemoveRule(ctx, 1)
		}
		ok := r.note(feature.name, err, func(error) string {
			return "Load the kernel's modules on the machine that runs the nodes: sudo modprobe -a " + feature.modules
		})
		r.Usable = r.Usable || i == 0 && ok
	}
	if err := launched.Close(); err != nil {
		r.note("clean-up", err, noFix)
	}
}

// Usable reports whether any runtime can run a test.
func (r Report) Usable() bool {
	return slices.ContainsFunc(r.Runtimes, func(r Runtime) bool { return r.Usable })
}

// Write writes the report for a person.
func (r Report) Write(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "nemesis %s on %s\n", r.Version, r.Platform)
	var usable []string
	for _, found := range r.Runtimes {
		fmt.Fprintf(&text, "\n%s\n", found.Name)
		for _, check := range found.Checks {
			mark := "ok"
			if !check.OK {
				mark = "no"
			}
			line := fmt.Sprintf("  %s  %s", mark, check.Name)
			if check.Detail != "" {
				line += ": " + check.Detail
			}
			if check.Fix != "" {
				line += "\n" + check.Fix
			}
			text.WriteString(strings.ReplaceAll(line, "\n", "\n      ") + "\n")
		}
		if found.Usable {
			usable = append(usable, found.Name)
		}
	}
	if len(usable) > 0 {
		fmt.Fprintf(&text, "\nTests can run here, with --runtime %s.\n", strings.Join(usable, " or "))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// deaf is the sink of nodes that run no program.
type deaf struct{}

func (deaf) Message(string, []byte)                {}
func (deaf) Log(string, string, time.Time, string) {}
func (deaf) Exit(string, cluster.Exit)             {}
func (deaf) Fired(string, int, time.Time)          {}
func (deaf) Stall(string, time.Time, time.Time)    {}
func (deaf) Lost(string, error)                    {}
