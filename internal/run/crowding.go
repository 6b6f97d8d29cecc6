package run

import (
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/load"
)

// processors is a sample of the machine.
type processors struct {
	// threads want one of the count just now.
	count, threads int
	// waited is for how long some thread has had to wait for one so far, or 0 if the kernel does not tell.
	waited time.Duration
}

// readProcessors returns an empty sample anywhere but on Linux.
func readProcessors() (p processors) {
	if runtime.GOOS != "linux" {
		return p
	}
	if misc, err := load.Misc(); err == nil {
		p.threads = misc.ProcsRunning
	}
	// The threads are those of the whole machine, so the processors must be too.
	each, _ := cpu.Times(true)
	pressure, _ := os.ReadFile("/proc/pressure/cpu")
	var average float64
	var micros int64
	_, _ = fmt.Sscanf(string(pressure), "some avg10=%f avg60=%f avg300=%f total=%d", &average, &average, &average, &micros)
	p.count, p.waited = len(each), time.Duration(micros)*time.Microsecond
	return p
}

// crowding tells when far more threads want a processor than the machine has and the nodes can account for. The kernel still wakes
// the agents on time then, since they mostly sleep, while a program that is starting gets a small share and takes many times as long.
type crowding struct {
	nodes   int
	sampled time.Duration
	latest  processors
	// crowded has a bit for each of the latest samples.
	crowded uint8
}

// sample reports whether the time since the last one was a stall.
func (c *crowding) sample(now time.Duration, p processors) bool {
	// Threads that wake together crowd a machine for an instant. If the queue often runs empty, none of them waits for long.
	drains := p.waited > 0 && p.waited-c.latest.waited < (now-c.sampled)*4/5
	c.sampled, c.latest, c.crowded = now, p, c.crowded<<1
	if drains || p.threads <= 3*p.count+2*c.nodes {
		return false
	}
	c.crowded++
	return bits.OnesCount8(c.crowded) >= 3
}
