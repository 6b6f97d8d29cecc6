//go:build linux

package agent

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is how late the kernel may wake a sleeper in a node, so that it can wake several at once. The monitor thread of every
// Go program sleeps for 20 µs at a time, and with the usual slack of 50 µs that is nearly half of what a small cluster costs.
const timerSlack = time.Millisecond

// slacken gives the agent that slack, which its programs inherit. A thread can only set its own, so the agent
// starts afresh from the one that has. It returns if that is done already or fails, which only costs processor time.
func slacken() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// It is read back, since the kernel gives a real-time process none and says nothing.
	has := func() bool {
		slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		return err == nil && slack >= int(timerSlack)
	}
	if has() || unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0) != nil || !has() {
		return
	}
	// Unlike os.Args, this has the loader's arguments too, if one started the agent.
	if line, err := os.ReadFile("/proc/self/cmdline"); err == nil {
		_ = syscall.Exec("/proc/self/exe", strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00"), os.Environ())
	}
}
