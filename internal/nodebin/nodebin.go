// Package nodebin finds or builds the Linux binary that runs inside nodes.
package nodebin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/nemesis/nemesis/internal/version"
)

var (
	offered atomic.Bool
	// compiled maps an architecture to a path, so that a process asks the Go toolchain once.
	compiled sync.Map
)

// OfferSelf notes that the running binary answers to "agent" and "node".
func OfferSelf() { offered.Store(true) }

// Path returns a binary that answers to "agent" and "node" on Linux, for an
// architecture as GOARCH names it. That is the running binary if it can be,
// else the one from its release archive, else a build of cmd/nemesis-node.
func Path(ctx context.Context, arch string) (string, error) {
	if offered.Load() && runtime.GOOS == "linux" && runtime.GOARCH == arch {
		return self()
	}
	if version.Release != "" {
		return shipped(arch)
	}
	if path, ok := compiled.Load(arch); ok && exists(path.(string)) {
		return path.(string), nil
	}
	path, err := ownSource().compile(ctx, arch)
	if err != nil {
		return "", fmt.Errorf("build the nodes' binary for linux/%s: %w", arch, err)
	}
	compiled.Store(arch, path)
	return path, nil
}

// self returns a path to the running binary, even after an upgrade has
// replaced its file in the middle of a campaign.
func self() (string, error) {
	link := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find the running binary: %w", err)
	}
	running, err := os.Stat("/proc/self/exe")
	if err != nil {
		return "", fmt.Errorf("find the running binary: %w", err)
	}
	if onDisk, err := os.Stat(path); err == nil && os.SameFile(running, onDisk) {
		return path, nil
	}
	return link, nil
}

// ShippedName is the name of the nodes' binary in a release archive. It holds
// the version, so that a half-upgraded installation cannot mix two releases.
func ShippedName(release, arch string) string {
	return fmt.Sprintf("nemesis-node_%s_linux_%s", release, arch)
}

func shipped(arch string) (string, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("find the running binary: %w", err)
	}
	path = filepath.Join(filepath.Dir(path), ShippedName(version.Release, arch))
	if !exists(path) {
		return "", fmt.Errorf("nodes on linux/%s need %s: copy it there from a release archive", arch, path)
	}
	return path, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
