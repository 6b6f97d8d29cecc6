package harness

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/cluster/docker"
	"github.com/nemesis/nemesis/cluster/local"
	"github.com/nemesis/nemesis/internal/suggest"
)

// launchLimit leaves time to pull or build an image.
const launchLimit = 15 * time.Minute

// pool keeps a cluster between runs. A run that needs fewer nodes takes the first ones.
type pool struct {
	site Site
	// spare is the least number of nodes to launch, for runs that vary in size.
	spare int

	runtime string
	image   cluster.Image
	cluster cluster.Cluster
}

func (p *pool) nodes(ctx context.Context, image cluster.Image, n int) ([]cluster.Node, error) {
	// A user's image may keep state outside the data folder, where no reset reaches it.
	wipeable := image.Ref == "" && image.Dockerfile == ""
	if p.cluster != nil && wipeable && reflect.DeepEqual(image, p.image) && len(p.cluster.Nodes()) >= n {
		return p.cluster.Nodes()[:n], nil
	}
	if err := p.close(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, launchLimit)
	defer cancel()
	runtime, why, err := pickRuntime(ctx, p.site.Runtime, image)
	if err != nil {
		return nil, err
	}
	p.site.say("starting %d nodes on the %s runtime%s", max(n, p.spare), runtime.Name(), why)
	launched, err := runtime.Launch(ctx, image, nodeNames(max(n, p.spare)))
	if err != nil {
		return nil, err
	}
	p.runtime, p.image, p.cluster = runtime.Name(), image, launched
	return launched.Nodes()[:n], nil
}

func (p *pool) close() error {
	if p.cluster == nil {
		return nil
	}
	c := p.cluster
	p.cluster = nil
	return c.Close()
}

// release removes the cluster. The verdicts are in by now, so a failure is only told.
func (p *pool) release() {
	if err := p.close(); err != nil {
		p.site.say("could not remove the nodes (\"nemesis clean\" will): %v", err)
	}
}

func (s Site) checkRuntime() error {
	switch s.Runtime {
	case "", "auto", "docker", "local":
		return nil
	}
	return fmt.Errorf("unknown runtime %q: %s", s.Runtime, suggest.Choice(s.Runtime, []string{"auto", "docker", "local"}))
}

func pickRuntime(ctx context.Context, name string, image cluster.Image) (runtime cluster.Runtime, why string, err error) {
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
