package raft

import "time"

var clockScenarios = map[string]scenario{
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
	"restart-forgets-promise": {shows: missedWrite, play: func(c *simCluster) {
		c.drops = func(m message) bool { return m.From.Name == "a" && m.To == "c" }
		n := c.servers["c"].node
		c.runUntil(time.Second, func() bool { return n.electionAt-c.servers["c"].monotonic() < 3*ms })
		c.isolate("a")
		c.kill("b")
		c.start("b")
		c.elect("c")
		c.write("c").wait()
		c.read("a").wait()
	}},
}
