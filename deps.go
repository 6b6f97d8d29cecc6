//go:build deps

// Holds the module's requirements in place until the packages that use them exist.
package deps

import (
	_ "github.com/anishathalye/porcupine"
	_ "github.com/chromedp/chromedp"
	_ "github.com/florianl/go-nfqueue/v2"
	_ "github.com/goccy/go-yaml"
	_ "github.com/google/nftables"
	_ "github.com/hashicorp/yamux"
	_ "github.com/moby/moby/client"
	_ "github.com/redis/go-redis/v9"
	_ "github.com/rogpeppe/go-internal/testscript"
	_ "github.com/spf13/cobra"
	_ "github.com/testcontainers/testcontainers-go"
	_ "github.com/vishvananda/netlink"
	_ "golang.org/x/sync/errgroup"
	_ "golang.org/x/sys/unix"
	_ "golang.org/x/term"
	_ "golang.org/x/text/encoding/unicode"
	_ "pgregory.net/rapid"
)
