package raft

import (
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"slices"
	"time"
)

const ms = time.Millisecond

// simCluster runs replicas in virtual time, a millisecond at each step. The same seed gives the same run.
type simCluster struct {
	settings
	observer
	plant   func(*replica)
	rand    *rand.Rand
	now     time.Duration
	names   []string
	servers map[string]*simServer

	inFlight []packet
	delays   func(message) []time.Duration // one for each copy that arrives
	drops    func(message) bool
	holds    func(message) bool
	isolated []string // these reach only each other
	favorite string   // if set, only this server's requests for votes arrive
	eachStep func()
}

type simServer struct {
	*replica   // nil while it is down
	disk       *memFolder
	joins      bool
	paused     bool
	woken      bool // it has had an input since its last flush
	clock      time.Duration
	rate       float64
	wallOffset time.Duration
}

type packet struct {
	message
	due time.Duration
}

func newSimCluster(seed uint64, size int, s settings, plant func(*replica)) *simCluster {
	c := &simCluster{settings: s, plant: plant, rand: rand.New(rand.NewPCG(seed, 0)), servers: map[string]*simServer{}}
	c.leaders, c.committed = map[uint64]identity{}, map[uint64]commitment{}
	c.names = []string{"a", "b", "c", "d", "e"}[:size]
	c.heal()
	for _, name := range c.names {
		c.servers[name] = &simServer{disk: newMemFolder(), rate: 1}
		c.start(name)
	}
	return c
}

// heal ends all faults of the network.
func (c *simCluster) heal() {
	none := func(message) bool { return false }
	c.delays = func(message) []time.Duration { return []time.Duration{ms} }
	c.drops, c.holds, c.isolated, c.favorite = none, none, nil, ""
}

func (c *simCluster) isolate(names ...string) { c.isolated = names }

func (c *simCluster) kill(name string) { c.servers[name].replica, c.servers[name].paused = nil, false }

func (c *simCluster) losePower(name string, keep float64) {
	c.kill(name)
	c.servers[name].disk.losePower(c.rand, keep)
}

// start does nothing to a server that is running.
func (c *simCluster) start(name string) {
	s := c.servers[name]
	if s.replica != nil {
		return
	}
	began := s.clock
	s.replica = newReplica(c.settings, surroundings{
		folder: s.disk,
		send: func(m message) {
			for _, delay := range c.delays(m) {
				c.inFlight = append(c.inFlight, packet{m, c.now + delay})
			}
		},
		monotonic: func() time.Duration { return s.clock - began },
		wall:      func() time.Time { return time.Unix(1e9, 0).Add(s.clock + s.wallOffset) },
		rand:      c.rand,
		logger:    log.New(io.Discard, "", 0),
	})
	c.plant(s.replica)
	c.exitOn(name, s.start(name, c.names, s.joins))
}

func (c *simCluster) exitOn(name string, err error) {
	if err != nil {
		c.kill(name)
		if excused := errors.Is(err, errInjected) || errors.Is(err, errDamaged) && c.servers[name].disk.damaged; !excused {
			c.saw("%s exited: %v", name, err)
		}
	}
}

func (c *simCluster) step() {
	c.now += ms
	for _, s := range c.servers {
		s.clock += time.Duration(s.rate * float64(ms))
	}
	if c.eachStep != nil {
		c.eachStep()
	}
	c.inFlight = slices.DeleteFunc(c.inFlight, func(p packet) bool {
		s := c.servers[p.To]
		if p.due > c.now || s.paused || c.holds(p.message) {
			return false
		}
		if s.replica != nil && !c.lost(p.message) {
			s.receive(p.message)
			s.woken = true
		}
		return true
	})
	for _, name := range c.names {
		if s := c.servers[name]; s.replica != nil && !s.paused && (s.woken || s.monotonic() >= s.wakeAt()) {
			s.woken = false
			if c.exitOn(name, s.flush()); s.replica != nil {
				c.checkInvariants(s.node)
			}
		}
	}
}

func (c *simCluster) lost(m message) bool {
	return c.drops(m) || slices.Contains(c.isolated, m.To) != slices.Contains(c.isolated, m.From.Name) ||
		(m.Kind == preVote || m.Kind == requestVote) && c.favorite != "" && m.From.Name != c.favorite
}

func (c *simCluster) runUntil(limit time.Duration, done func() bool) bool {
	for end := c.now + limit; c.now < end && !done(); {
		c.step()
	}
	return done()
}

func (c *simCluster) run(d time.Duration) { c.runUntil(d, func() bool { return false }) }

// elect returns at the moment that the server wins a new term.
func (c *simCluster) elect(name string) {
	c.favorite = name
	n := c.servers[name].node
	term := n.CurrentTerm
	if !c.runUntil(5*time.Second, func() bool { return n.role == leader && n.CurrentTerm > term }) {
		c.broke("%s was not elected", name)
	}
}

// call is a client's request, which goes on in the background.
type call struct {
	c        *simCluster
	done, ok bool
}

func (k *call) wait() bool {
	k.c.runUntil(2*requestTimeout, func() bool { return k.done })
	return k.ok
}

func (c *simCluster) call(name string, m message, then func(*replica, error)) *call {
	s, k := c.servers[name], &call{c: c}
	if k.done = s.replica == nil || s.paused; !k.done {
		s.woken = true
		s.submit(m, func(_ previous, err error) {
			k.done, k.ok = true, err == nil
			then(s.replica, err)
		})
	}
	return k
}

// write appends a new value to the one list that all clients share.
func (c *simCluster) write(name string) *call {
	c.lastValue++
	value := c.lastValue
	return c.call(name, message{Kind: propose, Command: &command{Op: opAppend, Value: value}}, func(_ *replica, err error) { c.wrote(value, err) })
}

func (c *simCluster) read(name string) *call {
	check := c.beginRead(name)
	return c.call(name, message{Kind: readIndex}, func(r *replica, err error) {
		if err == nil {
			check(r.store.Lists[""])
		}
	})
}

func (c *simCluster) transfer(name string) *call {
	return c.call(name, message{Kind: transferLeadership}, func(*replica, error) {})
}

func (c *simCluster) anyone() string { return c.names[c.rand.IntN(len(c.names))] }

// change adds or removes a member, and repeats that until it shows.
func (c *simCluster) change(name string, add bool) {
	for end := c.now + time.Minute; c.now < end; c.run(10 * ms) {
		var members configuration
		via := c.anyone()
		if !c.call(via, message{Kind: readIndex}, func(r *replica, _ error) { members = r.members }).wait() {
			continue
		}
		if slices.Contains(members.names(), name) == add {
			return
		}
		c.call(via, message{Kind: propose, Change: &change{Name: name, Add: add, Version: members.Index}}, func(*replica, error) {})
	}
	c.saw("the membership of %s could not be changed", name)
}

// readmit removes a server, wipes it and adds it again, but leaves it down.
func (c *simCluster) readmit(name string) {
	c.change(name, false)
	c.run(100 * ms)
	c.kill(name)
	s := c.servers[name]
	s.disk, s.joins = newMemFolder(), true
	c.change(name, true)
}

// replace readmits a server, and waits until it is ready.
func (c *simCluster) replace(name string) {
	c.readmit(name)
	c.start(name)
	s := c.servers[name]
	if !c.runUntil(20*time.Second, func() bool { return s.replica != nil && s.status().Ready }) {
		c.saw("%s never became ready", name)
	}
}

// finish repairs everything. Then each server must serve a write and a read, and all must agree.
func (c *simCluster) finish() {
	c.heal()
	c.eachStep = nil
	for _, name := range c.names {
		c.servers[name].paused, c.servers[name].disk.failsAt = false, nil
		c.start(name)
	}
	c.run(3 * time.Second)
	for _, name := range c.names {
		if !c.write(name).wait() || !c.read(name).wait() {
			c.saw("%s does not serve", name)
		}
	}
	c.run(100 * ms)
	digests := map[digest]bool{}
	for _, s := range c.servers {
		if s.replica != nil {
			digests[s.digest()] = true
		}
	}
	if len(digests) > 1 {
		c.saw("replicas diverged: %s", fmt.Sprint(digests))
	}
}
