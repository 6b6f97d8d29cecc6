package raft

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// scenario shows a bug to clients or probes, with only faults that the target claims to survive.
// It begins with a as the leader and one write on every server, and all is repaired after it.
type scenario struct {
	shows         string
	size          int    // by default 3
	batch         int    // by default 64
	snapshotEvery uint64 // by default never
	readIndex     bool
	play          func(c *simCluster)
}

const missedWrite = "missed a write"

// depose cuts a off, and has b take a write that a cannot know of.
func depose(c *simCluster) {
	c.isolate("a")
	c.elect("b")
	c.write("b").wait()
}

func writeMany(c *simCluster) {
	for range 10 {
		c.write("a").wait()
	}
}

// stand restarts a, which ends its leadership, and returns at the moment that the server asks for votes in that term.
func stand(c *simCluster, name string, term uint64) {
	c.kill("a")
	c.start("a")
	c.favorite = name
	n := c.servers[name].node
	if !c.runUntil(5*time.Second, func() bool { return n.role == candidate && n.CurrentTerm == term }) {
		c.broke("%s did not stand in term %d", name, term)
	}
}

// askForSnapshot is the target's fault of that name.
func askForSnapshot(c *simCluster, name string) {
	c.servers[name].snapshotDue, c.servers[name].woken = true, true
	c.step()
}

func (s scenario) run(seed uint64, plant func(*replica)) *simCluster {
	c := newSimCluster(seed, cmp.Or(s.size, 3), settings{
		preVote: true, leaseReads: !s.readIndex, batch: cmp.Or(s.batch, 64), snapshotEvery: cmp.Or(s.snapshotEvery, 1<<20),
	}, plant)
	c.elect("a")
	c.write("a").wait()
	c.run(50 * ms)
	s.play(c)
	c.finish()
	return c
}

// The seed draws the election timeouts, on which some of the windows depend.
func TestEachBugShowsInItsScenario(t *testing.T) {
	scenarios := map[string]scenario{}
	for _, some := range []map[string]scenario{networkScenarios, diskScenarios, clockScenarios, membershipScenarios, heldOutScenarios} {
		maps.Copy(scenarios, some)
	}
	if len(scenarios) != len(bugs) {
		t.Errorf("there are %d scenarios for %d bugs", len(scenarios), len(bugs))
	}
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			s, known := scenarios[b.name]
			plant, err := findBug(b.name)
			if !known || err != nil {
				t.Fatalf("it has no scenario, or cannot be planted: %v", err)
			}
			var seen []string
			for seed := range uint64(8) {
				if c := s.run(seed, func(*replica) {}); len(c.seen)+len(c.broken) > 0 {
					t.Errorf("seed %d, without the bug: %q", seed, slices.Concat(c.seen, c.broken))
				}
				seen = append(seen, s.run(seed, plant).seen...)
			}
			if !slices.ContainsFunc(seen, func(problem string) bool { return strings.Contains(problem, s.shows) }) {
				t.Errorf("want %q, got %q", s.shows, seen)
			}
		})
	}
}

func TestNoBugShowsWithoutAFault(t *testing.T) {
	for _, b := range bugs {
		for seed := range uint64(6) {
			c := randomCluster(seed, func(r *replica) { b.plant(r, r.node) })
			c.eachStep = c.load
			c.run(time.Second)
			if c.finish(); len(c.seen) > 0 {
				t.Errorf("%s, seed %d: %s", b.name, seed, c.seen[0])
			}
		}
	}
}

func TestTheTargetFileAndTheDocsListTheSameBugs(t *testing.T) {
	var names, links []string
	for _, b := range bugs {
		names, links = append(names, b.name), append(links, b.name+" "+b.report)
	}
	_, declared, _ := strings.Cut(textOf(t, "../../catalog/raft.yaml"), "\nbugs:\n")
	declared, _, _ = strings.Cut(declared, "\n\n")
	if got := matches(`(?m)^  ([a-z-]+): `, declared); !slices.Equal(got, names) {
		t.Errorf("the target file has %q, and the code %q", got, names)
	}
	if got := matches("(?m)^\\| `([a-z-]+)` .*\\((https://.*)\\)", textOf(t, "../../../docs/algorithms/raft.md")); !slices.Equal(got, links) {
		t.Errorf("the docs have %q, and the code %q", got, links)
	}
}

func TestTheTargetFileClaimsTheDriftThatLeasesAllow(t *testing.T) {
	if got := matches(`max-drift: (\S+)`, textOf(t, "../../catalog/raft.yaml")); !slices.Equal(got, []string{fmt.Sprint(maxDrift)}) {
		t.Errorf("it claims %q, and the code allows %v", got, maxDrift)
	}
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// matches returns the groups of each match, with spaces between them.
func matches(pattern, text string) (all []string) {
	for _, groups := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, strings.Join(groups[1:], " "))
	}
	return all
}
