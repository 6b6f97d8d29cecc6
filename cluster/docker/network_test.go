//go:build linux

package docker

import (
	"context"
	"net/netip"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/nemesis/nemesis/cluster"
)

// exhausted is an engine that has no addresses of its own to give.
type exhausted struct {
	client.APIClient
	refusal string
}

func (e exhausted) NetworkCreate(ctx context.Context, name string, options client.NetworkCreateOptions) (client.NetworkCreateResult, error) {
	if options.IPAM == nil {
		return client.NetworkCreateResult{}, errdefs.ErrInvalidArgument.WithMessage(e.refusal)
	}
	return e.APIClient.NetworkCreate(ctx, name, options)
}

func TestLaunchOutlastsTheEnginesAddressPools(t *testing.T) {
	t.Parallel()
	for _, refusal := range []string{
		"could not find an available, non-overlapping IPv4 address pool among the defaults to assign to the network",
		"all predefined address pools have been fully subnetted",
	} {
		engine := *testEngine(t)
		provider, err := testcontainers.NewDockerProvider()
		must(t, err)
		provider.SetClient(exhausted{engine.client, refusal})
		engine.provider = provider
		c, _ := launch(t, &engine, cluster.Image{}, []string{"n1"})
		if addr := c.nodes[0].Member().Addr; !netip.MustParsePrefix("198.18.0.0/16").Contains(addr) {
			t.Errorf("the node is at %v", addr)
		}
	}
}
