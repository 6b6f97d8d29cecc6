package run

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/cluster/docker"
	"github.com/nemesis/nemesis/cluster/local"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/suggest"
)

// launchLimit leaves time to pull or build an image.
const launchLimit = 15 * time.Minute

// Pool gives each run nodes that hold nothing of an earlier one. It keeps clusters
// between runs of the reference algorithms, which are known to write only to the
// data folder. A run that needs fewer nodes takes the first ones. It is safe for concurrent use.
//
// Any other program may have left a file, a shared memory segment, a socket or a
// route where no reset would find it, so the run after it gets a new cluster.
type Pool struct {
	Site Site
	// Spare is the least number of nodes to launch once a cluster has been too small, for runs that vary in size.
	Spare int

	// choosing is held while a runtime is chosen for an image.
	choosing sync.Mutex
	runtimes []chosenRuntime

	mu           sync.Mutex
	idle, leased []*launched
	// awaited is a leased cluster that goes to heir when it comes back.
	awaited  *launched
	heir     chan *launched
	draining bool
	closing  sync.WaitGroup
}

type chosenRuntime struct {
	image cluster.Image
	control.Runtime
}

// launched is a cluster of a pool.
type launched struct {
	control.Cluster
	image   cluster.Image
	runtime string
	// spent says that it has run something other than a reference algorithm.
	spent atomic.Bool
}

// Lease is a cluster that is set aside for one run.
type Lease struct {
	*launched
	pool *Pool
	run  *Resolved
	took time.Duration
}

// Reuses reports whether the run needs no program but those of nemesis itself, so that its cluster may serve again.
func (r *Resolved) Reuses() bool {
	image := r.Plan.Image
	image.Traced = false
	return reflect.DeepEqual(image, cluster.Image{})
}

// Lease finds or launches a cluster for a run. The caller must Run it, or Return it.
func (p *Pool) Lease(ctx context.Context, r *Resolved) (*Lease, error) {
	began, n := time.Now(), len(r.Nodes)
	c := p.take(r.Plan.Image, n)
	if c == nil && r.Reuses() {
		if c = p.await(ctx, r.Plan.Image, n); c == nil {
			c = p.take(r.Plan.Image, n)
		}
	}
	if c == nil {
		if p.outgrow(r.Plan.Image) && r.Reuses() {
			n = max(n, p.Spare)
		}
		var err error
		if c, err = p.launch(ctx, r.Plan.Image, n); err != nil {
			return nil, r.secrets.Error(err)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leased = append(p.leased, c)
	return &Lease{launched: c, pool: p, run: r, took: time.Since(began)}, nil
}

// fitting returns a test for the clusters of an image that have at least n nodes.
func fitting(image cluster.Image, n int) func(*launched) bool {
	return func(c *launched) bool { return reflect.DeepEqual(c.image, image) && len(c.Nodes()) >= n }
}

// take returns the smallest idle cluster that will do, or nil.
func (p *Pool) take(image cluster.Image, n int) *launched {
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortStableFunc(p.idle, func(a, b *launched) int { return len(a.Nodes()) - len(b.Nodes()) })
	i := slices.IndexFunc(p.idle, fitting(image, n))
	if i < 0 {
		return nil
	}
	c := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return c
}

// longestAwait is longer than most runs of a campaign.
const longestAwait = 6 * time.Second

// await is for a run that finds the idle clusters too small. One such run at a time waits for a larger
// cluster that is in use, since a launch would slow all the other runs down. It returns nil if it gets none.
func (p *Pool) await(ctx context.Context, image cluster.Image, n int) *launched {
	p.mu.Lock()
	i := slices.IndexFunc(p.leased, fitting(image, n))
	if i < 0 || p.heir != nil || !slices.ContainsFunc(p.idle, fitting(image, 0)) {
		p.mu.Unlock()
		return nil
	}
	heir := make(chan *launched, 1)
	p.awaited, p.heir = p.leased[i], heir
	p.mu.Unlock()
	select {
	case c := <-heir:
		return c
	case <-time.After(longestAwait):
	case <-ctx.Done():
	}
	p.mu.Lock()
	if p.heir == heir {
		p.bequeath(nil)
	}
	p.mu.Unlock()
	return <-heir
}

// bequeath ends the wait for a cluster. The caller holds the lock.
func (p *Pool) bequeath(c *launched) {
	p.heir <- c
	p.awaited, p.heir = nil, nil
}

// outgrow removes an idle cluster of an image, and reports whether there was one.
func (p *Pool) outgrow(image cluster.Image) bool {
	c := p.take(image, 0)
	if c != nil {
		p.remove(c)
	}
	return c != nil
}

func (p *Pool) launch(ctx context.Context, image cluster.Image, n int) (*launched, error) {
	ctx, cancel := context.WithTimeout(ctx, launchLimit)
	defer cancel()
	runtime, err := p.runtimeFor(ctx, image, n)
	if err != nil {
		return nil, err
	}
	c, err := runtime.Launch(ctx, image, nodeNames(n))
	if err != nil {
		return nil, err
	}
	return &launched{Cluster: c, image: image, runtime: runtime.Name()}, nil
}

func (p *Pool) runtimeFor(ctx context.Context, image cluster.Image, n int) (control.Runtime, error) {
	p.choosing.Lock()
	defer p.choosing.Unlock()
	image.Traced = false
	if i := slices.IndexFunc(p.runtimes, func(c chosenRuntime) bool { return reflect.DeepEqual(c.image, image) }); i >= 0 {
		return p.runtimes[i].Runtime, nil
	}
	runtime, why, err := pickRuntime(ctx, p.Site.Runtime, image)
	if err == nil {
		p.Site.Tell("starting %d nodes on the %s runtime%s", n, runtime.Name(), why)
		p.runtimes = append(p.runtimes, chosenRuntime{image, runtime})
	}
	return runtime, err
}

func (l *Lease) nodes() (nodes []control.Node) {
	for _, node := range l.Nodes()[:len(l.run.Nodes)] {
		nodes = append(nodes, pooledNode{node, &l.spent})
	}
	return nodes
}

// Return gives the cluster back to its pool.
func (l *Lease) Return() {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leased = slices.DeleteFunc(p.leased, func(c *launched) bool { return c == l.launched })
	switch awaited := p.awaited == l.launched; {
	case l.spent.Load() || p.draining || !l.run.Reuses():
		if p.remove(l.launched); awaited {
			p.bequeath(nil)
		}
	case awaited:
		p.bequeath(l.launched)
	default:
		p.idle = append(p.idle, l.launched)
	}
}

// remove closes a cluster in the background. Its verdicts are in by now, so a failure is only told.
func (p *Pool) remove(c *launched) {
	p.closing.Go(func() {
		if err := c.Close(); err != nil {
			p.Site.Tell("could not remove the nodes (\"nemesis clean\" will): %v", err)
		}
	})
}

// Drain begins to remove the idle clusters, and each of the others as it comes back.
func (p *Pool) Drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		p.remove(c)
	}
	p.idle, p.draining = nil, true
}

// Release returns when all clusters are gone. Every lease must have been returned.
func (p *Pool) Release() {
	p.Drain()
	p.closing.Wait()
}

// pooledNode marks its cluster as spent when it is given anything but a reference algorithm to run.
type pooledNode struct {
	control.Node
	spent *atomic.Bool
}

func (n pooledNode) Reset(ctx context.Context, config cluster.Config, sink control.Sink) error {
	foreign := func(p cluster.Program) bool {
		return len(p.Args) < 2 || p.Args[0] != cluster.Self || p.Args[1] != "node" || len(p.FirstArgs) > 0 || p.Entrypoint
	}
	if len(config.Files) > 0 || len(config.Setup) > 0 || slices.ContainsFunc(config.Programs, foreign) {
		n.spent.Store(true)
	}
	return n.Node.Reset(ctx, config, sink)
}

func (n pooledNode) Exec(ctx context.Context, args []string) (cluster.ExecResult, error) {
	n.spent.Store(true)
	return n.Node.Exec(ctx, args)
}

func (s Site) checkRuntime() error {
	switch s.Runtime {
	case "", "auto", "docker", "local":
		return nil
	}
	return fmt.Errorf("unknown runtime %q: %s", s.Runtime, suggest.Choice(s.Runtime, []string{"auto", "docker", "local"}))
}

func pickRuntime(ctx context.Context, name string, image cluster.Image) (runtime control.Runtime, why string, err error) {
	switch {
	case name == "local":
		return local.New(), "", nil
	case name != "docker" && image.Host:
		return local.New(), ", since the target needs this machine's files", nil
	}
	runtime, err = docker.New(ctx)
	if err == nil || name == "docker" || image.Ref != "" || image.Dockerfile != "" {
		return runtime, "", err
	}
	if localErr := local.Probe(ctx); localErr != nil {
		return nil, "", errors.Join(errors.New("neither runtime works here (see \"nemesis doctor\")"), err, localErr)
	}
	return local.New(), ", since no Docker engine answers", nil
}
