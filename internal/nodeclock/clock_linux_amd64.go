package nodeclock

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/tracer"
	"github.com/nemesis/nemesis/internal/wire"
)

// Clock is a node's clocks for one run. All its state belongs to the tracer's thread.
type Clock struct {
	page  *page
	vdso  *vdso
	rules []*rule

	threads map[*tracer.Thread]*thread
	// timers are by process.
	timers map[int]*timers
	// briefUntil is when the brief waits that were left alone have had their time, on the host's clock.
	briefUntil time.Duration
}

// thread is a traced thread that reads the node's clocks.
type thread struct {
	*tracer.Thread
	// page is the page's address in it, and slot is its own place there.
	page uint64
	slot int
	// asleep is the wait that it is in, and interrupted is one that it may come back to.
	asleep, interrupted *wait
	// setting is the timerfd that it is setting.
	setting *int
}

// New returns clocks that agree with the host's. Give its Handler to a tracer.
func New() (*Clock, error) {
	v, err := readVDSO()
	if err != nil {
		return nil, fmt.Errorf("clock faults need to redirect the vDSO, which cannot be read: %w", err)
	}
	p, err := newPage()
	if err != nil {
		return nil, err
	}
	return &Clock{page: p, vdso: v, threads: map[*tracer.Thread]*thread{}, timers: map[int]*timers{}}, nil
}

// Close frees the page, once the tracer has been closed.
func (c *Clock) Close() error { return c.page.close() }

// Handler returns what a tracer must do for these clocks.
func (c *Clock) Handler() tracer.Handler {
	// The timeouts in a ring cannot be seen. Programs fall back on other calls, as they do on a kernel without it.
	noRing := tracer.Trap{Call: unix.SYS_IO_URING_SETUP, Enter: c.following(func(th *thread) { th.Fail(unix.ENOSYS) })}
	return tracer.Handler{
		Traps: slices.Concat(c.waitTraps(), c.readingTraps(), c.timerTraps(), []tracer.Trap{noRing}),
		Exec:  c.attach,
		Ended: c.forget,
	}
}

// attach gives a new program the node's clocks. One that cannot attach the page, as in
// an IPC namespace of its own, keeps the host's clocks in every call.
func (c *Clock) attach(th *tracer.Thread) error {
	const shmExec = 0o100000
	address, err := th.Inject(unix.SYS_SHMAT, uint64(c.page.id), 0, unix.SHM_RDONLY|shmExec)
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	if !c.page.isAt(th.ID, address) {
		_, err := th.Inject(unix.SYS_SHMDT, address)
		return err
	}
	if err := c.vdso.redirect(th.ID, address, th.Write); err != nil {
		return fmt.Errorf("redirect the program's vDSO: %w", err)
	}
	return nil
}

// following makes a trap's callback, which passes over the threads that have the host's clocks.
func (c *Clock) following(enter func(*thread)) func(*tracer.Thread) {
	return func(traced *tracer.Thread) {
		th, known := c.threads[traced]
		if !known {
			if address := c.vdso.pageOf(traced.ID); address != 0 {
				if slot, ok := c.page.takeSlot(); ok {
					th = &thread{Thread: traced, page: address, slot: slot}
				}
			}
			c.threads[traced] = th
		}
		if th != nil {
			enter(th)
		}
	}
}

func (c *Clock) forget(traced *tracer.Thread) {
	if th := c.threads[traced]; th != nil {
		c.page.returnSlot(th.slot)
	}
	delete(c.threads, traced)
	if traced.ID == traced.Process {
		delete(c.timers, traced.Process)
	}
}

// lend puts a value in a thread's slot, and returns the address at which the thread sees it.
func (c *Clock) lend(th *thread, content slot) uint64 {
	return th.page + c.page.fillSlot(th.slot, content)
}

// AddRule puts a rule in force.
func (c *Clock) AddRule(t *tracer.Tracer, id int, asked control.ClockRule) (err error) {
	t.Do(func() {
		r := &rule{ClockRule: asked, id: id, seen: map[int]bool{}}
		rules := append(slices.Clone(c.rules), r)
		if err = checkRules(rules); err != nil {
			return
		}
		c.rules = rules
		c.apply()
		c.witness(t, r)
		if r.Strobe > 0 {
			go c.strobe(t, r)
		}
	})
	return err
}

// RemoveRule lifts the rules with an id. It returns how many live processes had the node's clocks when they came or went.
func (c *Clock) RemoveRule(t *tracer.Tracer, id int) (count uint64) {
	t.Do(func() {
		c.rules = slices.DeleteFunc(c.rules, func(r *rule) bool {
			if r.id == id {
				c.witness(t, r)
				count += uint64(len(r.seen))
			}
			return r.id == id
		})
		c.apply()
	})
	return count
}

// witness notes the processes whose vDSO leads to the page as it is at present.
func (c *Clock) witness(t *tracer.Tracer, r *rule) {
	for _, th := range t.Threads() {
		if !th.Command && !r.seen[th.Process] && c.page.isAt(th.ID, c.vdso.pageOf(th.ID)) {
			r.seen[th.Process] = true
		}
	}
}

// strobe flips a rule's offset until the rule is lifted or the tracer is closed.
func (c *Clock) strobe(t *tracer.Tracer, r *rule) {
	ticker := time.NewTicker(r.Strobe)
	defer ticker.Stop()
	for inForce := true; inForce; {
		<-ticker.C
		inForce = false
		t.Do(func() {
			if inForce = slices.Contains(c.rules, r); inForce {
				r.away = !r.away
				c.apply()
			}
		})
	}
}

// apply sets the clocks as the rules say, and has the waits and timers that this moves converted again.
func (c *Clock) apply() {
	r, step := combine(c.rules)
	old := c.page.setting
	if r == old.rate && step == old.step {
		return
	}
	time.Sleep(c.briefUntil - wire.Now())
	// Sleepers are woken first, so that none runs out by the old setting once the new one can be read.
	for _, th := range c.threads {
		if th != nil && th.asleep != nil && (r != old.rate || th.asleep.clock.wall()) {
			th.Interrupt(nil)
		}
	}
	stopped := c.stopTimers(r)
	c.page.set(r, step)
	for _, timer := range stopped {
		c.rearm(timer, old)
	}
}
