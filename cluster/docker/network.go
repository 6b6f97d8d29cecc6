package docker

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"

	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
)

// createNetwork makes a cluster's network. It is internal, so that nodes reach
// nothing beyond this machine, and has no IPv6, which partitions would not cut.
func (e *Engine) createNetwork(ctx context.Context, name string) error {
	create := func(ipam *network.IPAM) error {
		//nolint:staticcheck // Its successor, network.New, takes neither a name nor a provider.
		_, err := e.provider.CreateNetwork(ctx, testcontainers.NetworkRequest{
			Name: name, Driver: "bridge", Internal: true, EnableIPv6: new(false), Labels: e.ownerLabels(name), IPAM: ipam,
		})
		return err
	}
	err := create(nil)
	// An engine's default pools hold about 30 networks. Every version says
	// "address pool" when they run out, and "overlaps" when a subnet is taken.
	for try := 0; try < 8 && (says(err, "address pool") || says(err, "overlap")); try++ {
		err = create(&network.IPAM{Driver: "default", Config: []network.IPAMConfig{{Subnet: spareSubnet()}}})
	}
	switch {
	case says(err, "reaper"):
		return fmt.Errorf("create a network: %w (nemesis does not need testcontainers' reaper: call docker.DisableReaper in TestMain, or set TESTCONTAINERS_RYUK_DISABLED=true)", err)
	case err != nil:
		return fmt.Errorf("create a network: %w", err)
	}
	return nil
}

// spareSubnet picks from 198.18.0.0/16, which RFC 2544 sets aside for test networks.
func spareSubnet() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18, byte(1 + rand.N(255)), 0}), 24)
}

func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }
