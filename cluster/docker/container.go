package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/internal/channel"
	"github.com/nemesis/nemesis/internal/tail"
)

// dataMount puts the data folder in memory. A kill does not touch the page
// cache, so a disk would test nothing more, and its stalls would look like the target's.
const dataMount = "rw,exec,mode=0755,size=4g"

// startNode creates a container and returns the handle on its agent.
func (c *containers) startNode(ctx context.Context, image nodeImage, name string) (*channel.Node, error) {
	var created testcontainers.Container
	err := finishing(ctx, func(ctx context.Context) (err error) {
		created, err = c.engine.provider.CreateContainer(ctx, c.request(image, name))
		return err
	})
	if err != nil {
		return nil, err
	}
	// Attaching comes before starting. From then on our death ends the agent's
	// input, so there is no moment at which a node could outlive us.
	stream, err := c.engine.attach(ctx, created.GetContainerID())
	if err != nil {
		return nil, err
	}
	node, err := c.greet(ctx, created, stream, image, name)
	if err != nil {
		_ = stream.Close()
		return nil, explain(err, stream.complaints)
	}
	return node, nil
}

func (c *containers) greet(ctx context.Context, created testcontainers.Container, stream *attached, image nodeImage, name string) (*channel.Node, error) {
	if err := finishing(ctx, created.Start); err != nil {
		return nil, err
	}
	state, err := created.Inspect(ctx)
	if err != nil || state.NetworkSettings == nil || state.NetworkSettings.Networks[c.name] == nil || !state.NetworkSettings.Networks[c.name].IPAddress.IsValid() {
		return nil, errors.Join(errors.New("it stopped as soon as it had started"), err)
	}
	hostname := []string{"HOSTNAME=" + state.Config.Hostname}
	seat := image.seat(append(hostname, state.Config.Env...))
	seat.Member = cluster.Member{Name: name, Addr: state.NetworkSettings.Networks[c.name].IPAddress}
	if image.upgrade != nil {
		second, err := c.startKeeper(ctx, *image.upgrade, name, created.GetContainerID())
		if err != nil {
			return nil, err
		}
		second.Env = slices.Concat(hostname, second.Env)
		seat.Upgrade = &second
	}
	node, err := c.group.Attach(ctx, stream, seat)
	// The engine copies each byte of an attached stream through two processes of its own, which takes a fifth of a campaign's processor time.
	if err == nil && !c.engine.attachedOnly && runtime.GOOS == "linux" {
		node.Shortcut(ctx, fmt.Sprintf("/proc/%d/root", state.State.Pid))
	}
	return node, err
}

func (image nodeImage) seat(env []string) channel.Seat {
	return channel.Seat{User: image.user, Entrypoint: image.entrypoint, Command: image.cmd, Env: env, Dir: image.workingDir, Launchers: image.commands}
}

func (c *containers) request(image nodeImage, name string) testcontainers.ContainerRequest {
	var host *container.HostConfig
	hostname := cmp.Or(c.names[name].Hostname, name)
	aliases := slices.Compact(slices.Sorted(slices.Values(append([]string{name, hostname}, c.names[name].Aliases...))))
	return testcontainers.ContainerRequest{
		Name:           c.name + "-" + name,
		Image:          image.ref,
		Labels:         c.engine.ownerLabels(c.name),
		Entrypoint:     append(slices.Clone(image.commands[cluster.Self]), "agent"),
		Networks:       []string{c.name},
		NetworkAliases: map[string][]string{c.name: aliases},
		ConfigModifier: func(config *container.Config) {
			config.Hostname, config.User, config.Env = hostname, "0:0", image.env
			config.OpenStdin, config.StdinOnce = true, true
			config.AttachStdin, config.AttachStdout, config.AttachStderr = true, true, true
			config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
		},
		HostConfigModifier: func(config *container.HostConfig) {
			host = config
			if image.upgrade == nil {
				config.Tmpfs = map[string]string{cluster.DataDir: dataMount}
			} else {
				config.Mounts = []mount.Mount{sharedData()}
			}
			config.NetworkMode = container.NetworkMode(c.name)
			config.CapAdd = []string{"NET_ADMIN", "NET_RAW"}
			if c.traced {
				// The agent could otherwise trace only programs that run as root.
				config.CapAdd = append(config.CapAdd, "SYS_PTRACE")
			}
			// This also removes the anonymous volumes of an image's VOLUME lines.
			config.AutoRemove = true
			// Any other driver would write the whole channel to disk.
			config.LogConfig.Type = "none"
			// The agent must be PID 1, even on an engine whose default is --init.
			config.Init = new(false)
		},
		// Testcontainers publishes the image's EXPOSE ports after the modifiers have run.
		LifecycleHooks: []testcontainers.ContainerLifecycleHooks{{
			PreCreates: []testcontainers.ContainerRequestHook{func(context.Context, testcontainers.ContainerRequest) error {
				host.PortBindings = nil
				return nil
			}},
		}},
	}
}

// attached is a container's stdin and stdout as one stream.
type attached struct {
	conn       net.Conn
	stdout     *io.PipeReader
	complaints *tail.Writer // the agent's stderr
}

func (e *Engine) attach(ctx context.Context, id string) (*attached, error) {
	reply, err := e.client.ContainerAttach(ctx, id, client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	a := &attached{conn: reply.Conn, stdout: reader, complaints: newTail()}
	go func() {
		_, err := stdcopy.StdCopy(writer, a.complaints, reply.Reader)
		if err == nil {
			err = errors.New("the container has stopped, or the Docker engine has gone")
		}
		writer.CloseWithError(explain(err, a.complaints))
	}()
	return a, nil
}

func (a *attached) Read(p []byte) (int, error)  { return a.stdout.Read(p) }
func (a *attached) Write(p []byte) (int, error) { return a.conn.Write(p) }
func (a *attached) Close() error                { return errors.Join(a.conn.Close(), a.stdout.Close()) }
