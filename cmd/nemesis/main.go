// Command nemesis injects faults into distributed systems, and checks what their clients saw.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/nemesis/nemesis/cluster/docker"
	"github.com/nemesis/nemesis/internal/inside"
)

func main() {
	inside.Dispatch()
	docker.DisableReaper()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// The first signal saves and cleans up. A second one ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx))
}
