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
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Listening for it would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// The first signal saves and cleans up. A second one ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx))
}
