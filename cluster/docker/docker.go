// Package docker runs each node as a container on an internal network. It owns
// the images, the containers and networks, and the sweep of what dead runs left.
//
// Importing it silences testcontainers' process-wide logger, which would write
// to the terminal. Call that package's log.SetDefault to have it back.
package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	tclog "github.com/testcontainers/testcontainers-go/log"

	"github.com/nemesis/nemesis/internal/control"
)

const (
	// answerTimeout is how long an engine may take to answer at all.
	answerTimeout = 10 * time.Second
	// removeTimeout bounds a clean-up, so that a hung engine cannot hang a run.
	removeTimeout = 45 * time.Second
)

// ErrNoEngine is wrapped by the error of New when no engine answers.
var ErrNoEngine = errors.New("no Docker engine answers")

func init() { tclog.SetDefault(tclog.NewNoopLogger()) }

// DisableReaper turns off testcontainers' reaper, whose image must be pulled
// from Docker Hub. Nemesis cleans up without it. The switch is process-wide and
// read once, so call this first, in main or TestMain. It does the same as
// TESTCONTAINERS_RYUK_DISABLED=true.
func DisableReaper() { _ = os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true") }

// New connects to the engine that DOCKER_HOST or the current Docker context names,
// or else to the one that testcontainers finds.
func New(ctx context.Context) (control.Runtime, error) {
	engine, err := Connect(ctx)
	if err != nil {
		return nil, err
	}
	return engine, nil
}

// Engine is a Docker engine, as a control.Runtime.
type Engine struct {
	// Host is its address, Version its release, API the version that we speak
	// with it, and Arch its architecture as GOARCH names it.
	Host, Version, API, Arch string

	provider *testcontainers.DockerProvider
	client   client.APIClient
	// scope starts every label and image name. A test has its own, so that it
	// neither sees nor removes what real runs use.
	scope string
	// attachedOnly has a test go without the shortcut to the agents, as most users other than root do.
	attachedOnly bool
}

// Connect is New, for a caller who wants to describe or clean the engine.
func Connect(ctx context.Context) (*Engine, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("no reply in %v", answerTimeout))
	defer cancel()
	provider, err := findProvider(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoEngine, err)
	}
	api := provider.Client()
	provider.SetClient(alwaysBridged{api})
	server, err := api.ServerVersion(ctx, client.ServerVersionOptions{})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoEngine, err)
	}
	if server.Os != "linux" {
		return nil, fmt.Errorf("the Docker engine at %s runs %s containers: switch it to Linux containers", api.DaemonHost(), server.Os)
	}
	return &Engine{
		Host: api.DaemonHost(), Version: server.Version, API: api.ClientVersion(), Arch: server.Arch,
		provider: provider, client: api, scope: "nemesis",
	}, nil
}

// Name is "docker".
func (e *Engine) Name() string { return "docker" }
