package nodeclock

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/nemesis/nemesis/internal/tracer"
	"github.com/nemesis/nemesis/internal/wire"
)

// The operations of futex that take a timeout, and the flag for a deadline on the wall clock.
const (
	futexWait          = 0
	futexLockPI        = 6
	futexWaitBitset    = 9
	futexWaitRequeuePI = 11
	futexLockPI2       = 13
	futexOperation     = 0x7f
	futexRealtime      = 0x100
)

// Results that only a tracer sees. Either becomes EINTR if a signal handler runs. If none does,
// the thread makes the same call again after the first, and calls restart_syscall after the second.
const (
	restartUnlessHandled = -514
	restartByBlock       = -516
)

// briefWait is the longest wait that need not be converted.
const briefWait = 200 * time.Microsecond

// arguments are those of a system call.
type arguments [6]uint64

func (th *thread) arguments() (args arguments) {
	for i := range args {
		args[i] = th.Arg(i)
	}
	return args
}

// timing says how a call means its timeout: as a deadline on a clock, or as a length of time.
type timing func(arguments) (id clockID, absolute bool)

func relative(arguments) (clockID, bool)    { return unix.CLOCK_MONOTONIC, false }
func onWallClock(arguments) (clockID, bool) { return unix.CLOCK_REALTIME, true }

func onClockIn(arg int) timing {
	return func(args arguments) (clockID, bool) { return clockID(args[arg]), true }
}

func byFutexFlag(args arguments) (clockID, bool) {
	if args[1]&futexRealtime != 0 {
		return unix.CLOCK_REALTIME, true
	}
	return unix.CLOCK_MONOTONIC, true
}

func bySleepFlag(args arguments) (clockID, bool) {
	return clockID(args[0]), args[1]&unix.TIMER_ABSTIME != 0
}

// waitCall is a system call that sleeps until a timeout.
type waitCall struct {
	call int
	// operation tells the uses of futex apart.
	operation uint32
	// timeout is the argument that gives it.
	timeout int
	form    form
	timing  timing
	// left, unless it is 0, is the argument that gets the time left. If it is the timeout
	// itself it always does, and otherwise only when a signal cuts a relative wait short.
	left int
}

var waitCalls = []waitCall{
	{call: unix.SYS_FUTEX, operation: futexWait, timeout: 3, form: timespec, timing: relative},
	{call: unix.SYS_FUTEX, operation: futexWaitBitset, timeout: 3, form: timespec, timing: byFutexFlag},
	{call: unix.SYS_FUTEX, operation: futexWaitRequeuePI, timeout: 3, form: timespec, timing: byFutexFlag},
	{call: unix.SYS_FUTEX, operation: futexLockPI, timeout: 3, form: timespec, timing: onWallClock},
	{call: unix.SYS_FUTEX, operation: futexLockPI2, timeout: 3, form: timespec, timing: byFutexFlag},
	{call: unix.SYS_FUTEX_WAITV, timeout: 3, form: timespec, timing: onClockIn(4)},
	{call: unix.SYS_FUTEX_WAIT, timeout: 4, form: timespec, timing: onClockIn(5)},
	{call: unix.SYS_NANOSLEEP, timeout: 0, form: timespec, timing: relative, left: 1},
	{call: unix.SYS_CLOCK_NANOSLEEP, timeout: 2, form: timespec, timing: bySleepFlag, left: 3},
	{call: unix.SYS_EPOLL_WAIT, timeout: 3, form: milliseconds, timing: relative},
	{call: unix.SYS_EPOLL_PWAIT, timeout: 3, form: milliseconds, timing: relative},
	{call: unix.SYS_EPOLL_PWAIT2, timeout: 3, form: timespec, timing: relative},
	{call: unix.SYS_POLL, timeout: 2, form: milliseconds, timing: relative},
	{call: unix.SYS_PPOLL, timeout: 2, form: timespec, timing: relative, left: 2},
	{call: unix.SYS_SELECT, timeout: 4, form: timeval, timing: relative, left: 4},
	{call: unix.SYS_PSELECT6, timeout: 4, form: timespec, timing: relative, left: 4},
	{call: unix.SYS_RT_SIGTIMEDWAIT, timeout: 2, form: timespec, timing: relative},
	{call: unix.SYS_SEMTIMEDOP, timeout: 3, form: timespec, timing: relative},
	{call: unix.SYS_IO_GETEVENTS, timeout: 4, form: timespec, timing: relative},
	{call: unix.SYS_IO_PGETEVENTS, timeout: 4, form: timespec, timing: relative},
	{call: unix.SYS_MQ_TIMEDSEND, timeout: 4, form: timespec, timing: onWallClock},
	{call: unix.SYS_MQ_TIMEDRECEIVE, timeout: 4, form: timespec, timing: onWallClock},
}

// wait is one use of a waitCall, as the program made it.
type wait struct {
	*waitCall
	args     arguments
	absolute bool
	// deadline is on the node's clock, which for a relative wait is the monotonic one.
	clock    clockID
	deadline time.Duration
}

func (c *Clock) waitTraps() []tracer.Trap {
	traps := []tracer.Trap{{Call: unix.SYS_RESTART_SYSCALL, Enter: c.following(c.resumeWait)}}
	for _, call := range waitCalls {
		trap := tracer.Trap{Call: call.call, Unless: call.form.noTimeout(call.timeout), Enter: c.following(func(th *thread) { c.beginWait(th, &call) })}
		if call.call == unix.SYS_FUTEX {
			trap.Arg, trap.Mask, trap.Value = 1, futexOperation, call.operation
		}
		traps = append(traps, trap)
	}
	return traps
}

func (c *Clock) beginWait(th *thread, call *waitCall) {
	th.interrupted = nil
	w := &wait{waitCall: call, args: th.arguments()}
	w.clock, w.absolute = call.timing(w.args)
	var ok bool
	if w.deadline, ok = call.form.read(th, w.args[call.timeout]); !ok || w.deadline == 0 || !w.clock.followed() {
		return
	}
	// Go's runtime makes hundreds of such waits a second. On a clock that is not slow, one that is left alone ends less late than the timer slack allows.
	if !w.absolute && w.deadline <= briefWait && c.page.setting.rate.toHost(w.deadline) <= w.deadline {
		c.briefUntil = wire.Now() + briefWait
		return
	}
	if !w.absolute {
		w.clock, w.deadline = unix.CLOCK_MONOTONIC, add(c.page.now(unix.CLOCK_MONOTONIC), w.deadline)
	}
	c.sleep(th, w)
}

// resumeWait turns restart_syscall back into the wait that was interrupted, with the deadline that it had.
func (c *Clock) resumeWait(th *thread) {
	// With other arguments, a handler ended that wait, and this is the kernel's own restart of a call that was not trapped.
	if w := th.interrupted; w != nil && w.args == th.arguments() {
		th.SetCall(w.call)
		c.sleep(th, w)
	}
	th.interrupted = nil
}

// sleep lets a thread into its wait, with a timeout on the host's clock. The program's own copy of it is not changed.
func (c *Clock) sleep(th *thread, w *wait) {
	timeout := c.page.hostDeadline(w.clock, w.deadline)
	if !w.absolute {
		timeout -= wire.Now()
	}
	th.SetArg(w.timeout, c.argument(th, w.form, timeout))
	th.asleep = w
	th.OnExit(func(*tracer.Thread) { c.wake(th, w) })
}

func (c *Clock) wake(th *thread, w *wait) {
	th.asleep = nil
	th.SetArg(w.timeout, w.args[w.timeout])
	result := th.Result()
	cutShort := result == -int64(unix.EINTR) || result == restartUnlessHandled || result == restartByBlock
	if w.left != 0 && w.args[w.left] != 0 && !w.absolute && (cutShort || w.left == w.timeout) {
		w.form.write(th, w.args[w.left], w.deadline-c.page.now(w.clock))
	}
	if cutShort {
		// A wait that goes on must be told from a new one with the same arguments, which a program makes after EINTR.
		th.interrupted = w
		th.SetResult(restartByBlock)
		// The kernel looks at that result only if it has a signal or a stop to attend to, and another thread may have taken the signal.
		th.Interrupt(nil)
	}
}
