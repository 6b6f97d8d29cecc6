package raft

import "time"

var membershipScenarios = map[string]scenario{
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
	"learner-tried-once": {shows: "c does not serve", play: func(c *simCluster) {
		c.readmit("c")
		c.transfer("b").wait()
		c.run(50 * ms)
	}},
	"pre-vote-deadlock": {shows: "a does not serve", play: func(c *simCluster) {
		c.drops = func(m message) bool { return m.From.Name == "b" && m.Term > 1 }
		c.transfer("b").wait() // b alone reaches the next term
		c.write("a").wait()    // c has a longer log than b
		c.call("a", message{Kind: propose, Change: &change{Name: "c"}}, func(*replica, error) {}).wait()
		c.heal() // a has the longest log, and needs b's vote
		if c.run(time.Second); c.read("a").wait() {
			c.replace("c")
		}
	}},
}
