//go:build linux

package agent

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/cluster/internal/wire"
)

const (
	// maxUnreported is how far a program's lines may run ahead of the harness.
	// Past it the program waits, because a dropped report would be lost evidence.
	maxUnreported = 128 << 10
	// maxLogs bounds a node's logs in one run. Each line counts for logOverhead
	// more than its text, which stands for the time and name beside it in a file.
	maxLogs     = 8 << 20
	logOverhead = 40
	maxLogLine  = 8 << 10
	// lastLines of a program's log are kept past the cap, for its exit.
	lastLines = 60
)

// events is one run's way to the harness's sink.
type events struct {
	box    *wire.Outbox
	logged atomic.Int64

	mu       sync.Mutex
	barriers int64
}

func (e *events) line(line []byte) { e.box.Put(wire.Frame{Kind: wire.Line, Data: line}) }

// keepPace waits for a harness that has fallen behind. That holds up the program, and so may be a stall.
func (e *events) keepPace() {
	if e.box.Size() < maxUnreported {
		return
	}
	from := now()
	e.box.WaitBelow(maxUnreported)
	if to := now(); to-from >= minStall {
		e.stall(from, to)
	}
}

func (e *events) exit(exit cluster.Exit) {
	e.box.Put(wire.Frame{Kind: wire.Exit, Data: wire.Encode(exit)})
}

func (e *events) fired(id int, at time.Duration) {
	e.box.Put(wire.Frame{Kind: wire.Fired, N: int64(at), Data: wire.Number(int64(id))})
}

func (e *events) stall(from, to time.Duration) {
	e.box.Put(wire.Frame{Kind: wire.Stall, N: int64(to), Data: wire.Number(int64(from))})
}

func (e *events) log(program string, at time.Duration, text []byte) {
	e.box.Put(wire.Frame{Kind: wire.Log, N: int64(at), Data: append([]byte(program+"\x00"), text...)})
}

func (e *events) logsCapped() bool { return e.logged.Load() > maxLogs }

// barrier marks the place that the events have reached, for the harness to wait for.
func (e *events) barrier() int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.barriers++
	e.box.Put(wire.Frame{Kind: wire.Barrier, N: e.barriers})
	return e.barriers
}

// logbook is the log of one process.
type logbook struct {
	events  *events
	program string

	mu    sync.Mutex
	last  [lastLines]logLine
	count int
}

type logLine struct {
	at   time.Duration
	text []byte
	sent bool
}

func (l *logbook) write(text []byte) {
	text = text[:min(len(text), maxLogLine)]
	l.mu.Lock()
	defer l.mu.Unlock()
	line := &l.last[l.count%lastLines]
	l.count++
	line.at, line.text = now(), append(line.text[:0], text...)
	line.sent = l.events.logged.Add(int64(len(text)+logOverhead)) <= maxLogs
	if line.sent {
		l.events.log(l.program, line.at, text)
	}
}

// ending returns the last lines, and sends those of them that the cap held back.
func (l *logbook) ending() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var lines []string
	for i := max(0, l.count-lastLines); i < l.count; i++ {
		line := l.last[i%lastLines]
		if !line.sent {
			l.events.log(l.program, line.at, line.text)
		}
		lines = append(lines, string(line.text))
	}
	return lines
}
