package raft

import (
	"encoding/json"
	"hash/crc32"
	"slices"
	"time"
)

// askToRemove has a take the request, and does not wait. The members must still be the founders.
func askToRemove(c *simCluster, name string) {
	c.call("a", message{Kind: propose, Change: &change{Name: name}}, func(*replica, error) {})
}

// damageState flips the first bit in the snapshot that changes the clients' list and leaves the file well formed.
func damageState(d *memFolder) {
	f := d.names[snapshotName]
	list := func() []int64 {
		var snap snapshot
		if json.Unmarshal(f.data[:len(f.data)-crc32.Size], &snap) != nil {
			return nil
		}
		state, err := decodeStore(snap.State)
		if err != nil {
			return nil
		}
		return state.Lists[""]
	}
	whole := list()
	for bit := range 8 * len(f.data) {
		f.data[bit/8] ^= 1 << (bit % 8)
		if got := list(); got != nil && !slices.Equal(got, whole) {
			break
		}
		f.data[bit/8] ^= 1 << (bit % 8)
	}
	f.durable, d.damaged = slices.Clone(f.data), true
}

var heldOutScenarios = map[string]scenario{
	"unconfirmed-read": {shows: missedWrite, readIndex: true, play: func(c *simCluster) {
		depose(c)
		c.read("a").wait()
	}},
	"unchecked-heartbeat": {shows: "c does not serve", play: func(c *simCluster) {
		c.isolate("c")
		writeMany(c)
		c.run(50 * ms)
	}},
	"heartbeat-truncates": {shows: "b does not serve", play: func(c *simCluster) {
		c.kill("c")
		c.kill("a")
		c.start("a")
		// The round trip is so long that a heartbeat follows the new leader's first entry before the answer comes.
		c.delays = func(message) []time.Duration { return []time.Duration{15 * ms} }
		c.elect("a")
		c.run(100 * ms)
	}},
	"compacted-last-term": {shows: missedWrite, play: func(c *simCluster) {
		c.isolate("c")
		c.write("a").wait()
		c.run(5 * ms)
		askForSnapshot(c, "b")
		c.isolate("a")
		c.favorite = "c"
		c.run(time.Second)
		c.read("c").wait()
	}},
	"match-outlives-term": {shows: "b does not serve", size: 5, play: func(c *simCluster) {
		c.isolate("a", "b")
		c.write("a") // only b gets it
		c.elect("c")
		c.isolate("b")
		c.run(100 * ms)
		c.favorite = "a"
		c.transfer("a").wait()
	}},
	"full-window-silence": {shows: "c does not serve", batch: 1, play: func(c *simCluster) {
		c.kill("c")
		writeMany(c)
		writeMany(c)
	}},
	"success-by-snapshot": {shows: missedWrite, snapshotEvery: 4, play: func(c *simCluster) {
		c.isolate("a")
		c.write("a")
		c.elect("b")
		for range 10 {
			c.write("b").wait()
		}
	}},
	"snapshot-keeps-conflict": {shows: "a does not serve", snapshotEvery: 8, play: func(c *simCluster) {
		c.isolate("a")
		for range 10 {
			c.write("a")
		}
		c.elect("b")
		for range 6 {
			c.write("b").wait()
		}
	}},
	"reused-request-ids": {shows: missedWrite, play: func(c *simCluster) {
		c.write("c").wait()
		c.kill("c")
		writeMany(c)
		c.start("c")
		c.runUntil(time.Second, func() bool { return c.servers["c"].node.leader != "" })
		c.read("c").wait() // it ends when c applies its old write again
	}},

	"unsynced-log": {shows: missedWrite, play: func(c *simCluster) {
		for _, name := range c.names {
			c.losePower(name, 0)
		}
	}},
	"unsynced-vote": {shows: "both lead term 2", play: func(c *simCluster) {
		stand(c, "c", 2)
		c.servers["c"].paused = true
		c.holds = func(m message) bool { return m.From.Name == "c" }
		c.elect("b")
		c.isolate("b") // before a gets an entry, whose fsync would cover the vote
		c.losePower("a", 0)
		c.start("a")
		c.run(110 * ms)
		c.favorite, c.holds = "c", func(message) bool { return false }
		c.run(3 * ms)
		c.servers["c"].paused = false
		c.run(5 * ms)
	}},
	"compaction-before-snapshot": {shows: "b exited: the log begins after", play: func(c *simCluster) {
		c.servers["b"].disk.failsAt = func(_, name string) bool { return name == snapshotName+tempSuffix }
		askForSnapshot(c, "b")
	}},
	"unchecked-snapshot": {shows: "replicas diverged", play: func(c *simCluster) {
		askForSnapshot(c, "b")
		b := c.servers["b"]
		c.kill("b")
		damageState(b.disk)
		if c.start("b"); b.replica == nil {
			c.replace("b")
		}
	}},

	"lease-from-reply": {shows: missedWrite, play: func(c *simCluster) {
		c.holds = func(m message) bool { return m.To == "a" }
		c.run(heartbeatInterval + 3*ms)
		depose(c)
		c.isolate()
		c.holds = func(m message) bool { return m.To == "a" && m.From.Name == "b" || m.Term > 1 }
		c.run(ms)
		c.read("a").wait()
	}},
	"vote-during-lease": {shows: missedWrite, play: func(c *simCluster) {
		c.drops = func(m message) bool { return m.From.Name == "a" && m.To == "c" }
		c.runUntil(time.Second, func() bool { return c.servers["c"].node.role == preCandidate })
		c.isolate("a")
		c.elect("c")
		c.write("c").wait()
		c.read("a").wait()
	}},

	"uncommitted-members-saved": {shows: "c does not serve", play: func(c *simCluster) {
		c.isolate("a")
		askToRemove(c, "c")
		askForSnapshot(c, "a")
		depose(c)
		c.heal()
		c.run(100 * ms)
		c.transfer("a").wait()
	}},
	"members-by-index": {shows: "c does not serve", snapshotEvery: 4, play: func(c *simCluster) {
		c.isolate("a")
		askToRemove(c, "c")
		c.elect("b")
		for range 10 {
			c.write("b").wait()
		}
		c.heal()
		c.run(100 * ms)
		c.transfer("a").wait()
	}},
	"removed-leader-asserts": {shows: "a exited: the last entry", play: func(c *simCluster) {
		askToRemove(c, "a")
		c.write("a").wait()
		c.heal()
		c.replace("a")
	}},
}
