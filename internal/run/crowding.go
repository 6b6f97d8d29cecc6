package run

import (
	"math/bits"
	"runtime"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/load"
)

// processors is a sample of the machine.
type processors struct {
	// threads want a processor just now.
	threads int
	// idle has the seconds that each processor has been idle so far.
	idle []float64
}

// readProcessors returns an empty sample where the kernel does not tell.
func readProcessors() (p processors) {
	if runtime.GOOS != "linux" {
		return p
	}
	times, _ := cpu.Times(true)
	for _, t := range times {
		p.idle = append(p.idle, t.Idle+t.Iowait)
	}
	if misc, err := load.Misc(); err == nil {
		p.threads = misc.ProcsRunning
	}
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
	// Threads that wake together crowd a machine for an instant. While every processor still rests in between, none of them waits for long.
	restless := false
	for i := range min(len(p.idle), len(c.latest.idle)) {
		restless = restless || p.idle[i] <= c.latest.idle[i]
	}
	c.sampled, c.latest, c.crowded = now, p, c.crowded<<1
	if !restless || p.threads <= 3*len(p.idle)+2*c.nodes {
		return false
	}
	c.crowded++
	return bits.OnesCount8(c.crowded) >= 3
}
