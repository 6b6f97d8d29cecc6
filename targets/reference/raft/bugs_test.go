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

var knownScenarios = map[string]scenario{
	"early-read": {shows: missedWrite, play: func(c *simCluster) {
		c.isolate("c")
		c.write("a").wait()
		c.isolate("a") // before b hears that the write is committed
		c.elect("b")
		c.read("b").wait()
	}},
	"shared-heartbeat": {shows: missedWrite, readIndex: true, play: func(c *simCluster) {
		c.holds = func(m message) bool { return m.To == "a" }
		c.read("a")
		c.run(3 * ms)
		c.servers["a"].paused = true
		depose(c)
		c.servers["a"].paused = false
		late := c.read("a")
		c.run(ms)
		c.isolate()
		c.holds = func(m message) bool { return m.To == "a" && m.From.Name == "b" || m.Term > 1 }
		late.wait()
	}},
	"commit-past-match": {shows: "replicas diverged", play: func(c *simCluster) {
		c.isolate("a")
		c.write("a")
		depose(c)
	}},
	"commit-old-term": {shows: "replicas diverged", batch: 1, play: func(c *simCluster) {
		c.isolate("a")
		c.write("a")
		c.elect("c")
		c.isolate("c") // its no-op is at the index of a's write
		c.drops = func(m message) bool { return len(m.Entries) > 0 && m.Entries[0].Term > 1 }
		c.elect("a")
		c.run(50 * ms) // b gets the old write, and not the new no-op
		c.heal()
		c.isolate("a")
		c.elect("c")
		c.write("c").wait()
	}},
	"stale-vote": {shows: "both lead term 3", play: func(c *simCluster) {
		c.holds = func(m message) bool { return m.Kind == requestVoteReply && m.To == "b" }
		stand(c, "b", 3)
		c.servers["b"].paused = true
		c.elect("c")
		c.heal()
		c.drops = func(m message) bool { return m.To == "b" && m.Term == 3 }
		c.servers["b"].paused = false
		c.run(5 * ms)
	}},
	"forgotten-vote": {shows: "both lead term 2", play: func(c *simCluster) {
		stand(c, "c", 2)
		c.servers["c"].paused = true
		c.holds = func(m message) bool { return m.From.Name == "c" }
		c.drops = func(m message) bool { return len(m.Entries) > 0 }
		c.elect("b")
		c.run(30 * ms) // a hears a heartbeat, and its log stays no longer than c's
		c.isolate("b")
		c.run(110 * ms)
		c.favorite, c.holds = "c", func(message) bool { return false }
		c.run(3 * ms)
		c.servers["c"].paused = false
		c.run(5 * ms)
	}},
	"false-refusal": {shows: "a write that was refused", play: func(c *simCluster) {
		c.drops = func(m message) bool { return m.To == "a" }
		c.write("a").wait()
	}},

	"reply-before-sync": {shows: missedWrite, play: func(c *simCluster) {
		c.isolate("c")
		c.servers["b"].disk.failsAt = func(call, _ string) bool { return call == "sync" }
		c.write("a").wait()
		c.losePower("b", 0)
		c.start("b")
		depose(c)
	}},
	"unsynced-snapshot": {shows: "a exited: snapshot", snapshotEvery: 4, play: func(c *simCluster) {
		writeMany(c)
		c.losePower("a", 0)
	}},
	"write-error-ignored": {shows: "b exited: the log goes from", play: func(c *simCluster) {
		c.servers["b"].disk.failsAt = func(call, _ string) bool { return call == "write" }
		writeMany(c)
		c.kill("b")
	}},
	"log-behind-snapshot": {shows: "c exited: the log ends", snapshotEvery: 4, play: func(c *simCluster) {
		c.isolate("c")
		writeMany(c)
		c.servers["c"].disk.failsAt = func(_, name string) bool { return strings.HasSuffix(name, ".wal"+tempSuffix) }
		c.heal()
		c.run(100 * ms)
	}},
	"torn-tail-fatal": {shows: errTorn.Error(), play: func(c *simCluster) {
		c.servers["b"].disk.failsAt = func(call, _ string) bool { return call == "sync" }
		for range 20 { // one record of several sectors
			c.write("a")
		}
		c.run(10 * ms)
		c.losePower("b", 0.5)
	}},
	"unsynced-directory": {shows: missedWrite, play: func(c *simCluster) {
		for _, name := range c.names {
			c.losePower(name, 0)
		}
	}},

	"wall-clock-lease": {shows: missedWrite, play: func(c *simCluster) {
		c.servers["a"].wallOffset = -time.Second
		depose(c)
		c.read("a").wait()
	}},
	"tick-lease": {shows: missedWrite, play: func(c *simCluster) {
		c.servers["a"].paused = true
		depose(c)
		c.servers["a"].paused = false
		c.read("a").wait()
	}},
	"no-drift-margin": {shows: missedWrite, play: func(c *simCluster) {
		c.servers["a"].rate = 1 / maxDrift
		depose(c)
		c.read("a").wait()
	}},
	"lease-after-transfer": {shows: missedWrite, play: func(c *simCluster) {
		c.holds = func(m message) bool { return m.To == "a" && m.Term > 1 }
		c.transfer("b")
		c.elect("b")
		c.write("b").wait()
		c.read("a").wait()
	}},
	"wall-clock-promise": {shows: missedWrite, play: func(c *simCluster) {
		c.drops = func(m message) bool { return m.From.Name == "a" && m.To == "c" }
		c.runUntil(time.Second, func() bool { return c.servers["c"].node.role == preCandidate })
		c.isolate("a")
		c.servers["b"].wallOffset = time.Second
		c.elect("c")
		c.write("c").wait()
		c.read("a").wait()
	}},

	"half-is-majority": {shows: missedWrite, play: func(c *simCluster) {
		c.change("c", false)
		c.run(50 * ms)
		c.isolate("a")
		c.run(300 * ms)
		c.write("b").wait()
		c.read("a").wait()
		c.heal()
		c.change("c", true)
	}},
	"snapshot-keeps-members": {shows: "replicas diverged", size: 5, snapshotEvery: 4, play: func(c *simCluster) {
		c.isolate("e")
		c.replace("d")
		writeMany(c)
	}},
	"stale-progress": {shows: "c never became ready", play: func(c *simCluster) { c.replace("c") }},
	"truncation-keeps-members": {shows: "c does not serve", play: func(c *simCluster) {
		c.isolate("a")
		c.call("a", message{Kind: propose, Change: &change{Name: "c"}}, func(*replica, error) {})
		depose(c)
		c.heal()
		c.run(100 * ms)
		c.transfer("a").wait()
	}},
	"restart-forgets-members": {shows: "c does not serve", play: func(c *simCluster) {
		c.replace("c")
		c.kill("a")
		c.start("a")
		c.elect("a")
	}},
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
	scenarios := maps.Clone(knownScenarios)
	maps.Copy(scenarios, heldOutScenarios)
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
