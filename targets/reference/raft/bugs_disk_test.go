package raft

import (
	"strings"
	"time"
)

var diskScenarios = map[string]scenario{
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
}
