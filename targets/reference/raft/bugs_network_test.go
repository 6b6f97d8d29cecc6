package raft

import "time"

var networkScenarios = map[string]scenario{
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
}
