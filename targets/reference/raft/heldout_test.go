package raft

import (
	"strings"
	"time"
)

// askForSnapshot is the target's fault of that name.
func askForSnapshot(c *simCluster, name string) {
	c.servers[name].snapshotDue, c.servers[name].woken = true, true
	c.step()
}

var heldOutScenarios = map[string]scenario{
	"longest-log-wins": {shows: missedWrite, play: func(c *simCluster) {
		c.isolate("a")
		for range 5 {
			c.write("a")
		}
		c.drops = func(m message) bool { return len(m.Entries) > 0 }
		c.elect("b")
		write := c.write("b")
		c.run(5 * ms)
		c.drops = func(message) bool { return false }
		write.wait()
		c.isolate("b") // before c hears that anything of b's term is committed
		c.favorite = "a"
		c.run(time.Second)
	}},
	"snapshot-never-resent": {shows: "c does not serve", snapshotEvery: 4, play: func(c *simCluster) {
		c.isolate("c")
		writeMany(c)
		c.heal()
		c.drops = func(m message) bool { return m.Kind == installSnapshot }
		c.run(50 * ms)
	}},
	"append-behind-snapshot": {shows: "c does not serve", play: func(c *simCluster) {
		c.isolate("c")
		writeMany(c)
		c.heal()
		c.drops = func(m message) bool { return m.From.Name == "c" && m.OK }
		c.run(50 * ms) // c catches up, and a does not hear of it
		askForSnapshot(c, "c")
	}},
	"endless-transfer": {shows: "a does not serve", play: func(c *simCluster) {
		c.drops = func(m message) bool { return m.Kind == timeoutNow }
		c.transfer("b").wait()
	}},
	"resent-proposal": {shows: "has one twice", play: func(c *simCluster) {
		c.drops = func(m message) bool { return m.Kind == appendReply && m.To == "a" }
		write := c.write("c")
		c.run(5 * ms)
		c.isolate("a")
		c.elect("b")
		write.wait()
	}},
	"success-by-index": {shows: missedWrite, play: func(c *simCluster) {
		c.isolate("a")
		c.write("a")
		depose(c)
	}},

	"temporary-snapshot-read": {shows: "b exited: snapshot" + tempSuffix, snapshotEvery: 4, play: func(c *simCluster) {
		c.servers["b"].disk.failsAt = func(call, name string) bool { return call == "write" && name == snapshotName+tempSuffix }
		writeMany(c)
	}},
	"empty-segment": {shows: "it has no record", play: func(c *simCluster) {
		named := false // the call after the segment's rename fails
		c.servers["b"].disk.failsAt = func(call, name string) bool {
			fails := named
			named = call == "rename" && strings.HasSuffix(name, ".wal")
			return fails
		}
		askForSnapshot(c, "b")
	}},
	"damage-truncates-log": {shows: missedWrite, play: func(c *simCluster) {
		c.isolate("c")
		c.write("a").wait()
		b := c.servers["b"]
		segment := b.storage.segments[0]
		c.kill("b")
		b.disk.damage(segment)
		c.start("b")
		c.isolate("a")
		c.run(time.Second)
		c.read("c").wait()
		if c.heal(); b.replica == nil {
			c.replace("b")
		}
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
