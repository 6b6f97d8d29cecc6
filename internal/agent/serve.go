//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nemesis/nemesis/internal/namespaces"
	"github.com/nemesis/nemesis/internal/wire"
)

// agent is what outlasts a run.
type agent struct {
	launcher   *launcher
	neighbours *neighbours
	firewall   firewall
	shaper     shaper
	trace      trace

	mu  sync.Mutex
	run *run
}

func serve(args []string) error {
	if len(args) == 1 && args[0] == wire.KeeperCommand {
		keep()
	}
	if os.Getpid() != 1 {
		return errors.New("refusing to run: the agent must be the first process of a node, which `nemesis test` starts")
	}
	if len(args) == 0 || args[0] == namespaces.NodeCommand {
		slacken()
	}
	// The agent only moves bytes, and with one thread a hand-off between goroutines wakes no other.
	runtime.GOMAXPROCS(1)

	switch {
	case len(args) == 0:
	case args[0] == namespaces.HubCommand:
		return namespaces.RunHub(args[1:])
	case args[0] == namespaces.NodeCommand:
		if err := namespaces.Furnish(args[1:]); err != nil {
			return err
		}
	default:
		return fmt.Errorf("unknown argument %q", args[0])
	}

	stream, err := stdio()
	if err != nil {
		return err
	}
	session, err := wire.Server(stream)
	if err != nil {
		return err
	}
	first, err := session.Accept()
	if err != nil {
		return nil //nolint:nilerr // the end of input is the normal end
	}
	a, err := greet(first)
	if err != nil {
		// The harness closes the channel once it has read the reason.
		<-session.CloseChan()
		return err
	}
	go a.watchForStalls()
	a.answerAll(session)
	return nil // the kernel then kills the node's other processes
}

type standardStreams struct {
	io.Reader
	io.Writer
	io.Closer
}

// stdio returns standard input and output in a form that ties up no thread.
func stdio() (io.ReadWriteCloser, error) {
	var files [2]*os.File
	for fd := range files {
		// A copy, because Go can poll a descriptor only once, and may already do so for os.Stdin.
		copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			err = unix.SetNonblock(copied, true)
		}
		if err != nil {
			return nil, fmt.Errorf("set up standard input and output: %w", err)
		}
		files[fd] = os.NewFile(uintptr(copied), "channel")
	}
	return standardStreams{newRawIO(files[0]), newRawIO(files[1]), files[0]}, nil
}

// greet answers the first call. Nothing is changed before it has passed the guard.
func greet(call net.Conn) (*agent, error) {
	defer call.Close()
	hello, err := wire.Receive[wire.Request](call)
	if err != nil {
		return nil, fmt.Errorf("read the harness's greeting: %w", err)
	}
	a, err := newAgent(hello)
	if err != nil {
		respond(call, wire.Response{}, err)
		return nil, err
	}
	respond(call, wire.Response{Hardware: a.neighbours.hardware}, nil)
	return a, nil
}

func newAgent(hello wire.Request) (*agent, error) {
	namespace, err := wire.NetNamespace()
	if err != nil {
		return nil, fmt.Errorf("identify the node's network namespace: %w", err)
	}
	if hello.Op != wire.Hello || hello.HarnessNet == "" || hello.HarnessNet == namespace {
		return nil, errors.New("refusing to run: the agent must have a network namespace other than the harness's")
	}
	a := &agent{}
	if a.launcher, err = newLauncher(hello.Seat); err != nil {
		return nil, err
	}
	if a.neighbours, err = findNeighbours(hello.Seat.Member); err != nil {
		return nil, err
	}
	if err := a.launcher.prepareFiles(nil); err != nil {
		return nil, err
	}
	// Until the first Reset there is a run with no programs and no listener for its events.
	a.run = newRun(a, wire.Request{})
	a.run.events.box.Close()
	return a, a.listenForPeers()
}

func (a *agent) current() *run {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.run
}

func (a *agent) answer(call net.Conn) {
	defer call.Close()
	request, err := wire.Receive[wire.Request](call)
	if err != nil {
		return
	}
	switch request.Op {
	case wire.Ping:
		respond(call, wire.Response{Now: now()}, nil)
	case wire.Shortcut:
		a.shortcut(call, request.Socket)
	case wire.Dial:
		tunnel(call, a.launcher.seat.Member.Addr, request.Port)
	case wire.Reset:
		r, err := a.reset(request)
		respond(call, wire.Response{}, err)
		if err == nil {
			r.carry(call)
		}
	default:
		response, err := a.perform(call, request)
		respond(call, response, err)
	}
}

func respond(call net.Conn, response wire.Response, err error) {
	if err != nil {
		response.Error = err.Error()
	}
	_ = wire.Send(call, response) // it fails only if the harness is gone
}

var errStale = errors.New("the call was for another run, or the last reset failed")

// perform makes a call on the current run. A reset cancels it, and waits for it.
func (a *agent) perform(call net.Conn, request wire.Request) (wire.Response, error) {
	a.mu.Lock()
	r := a.run
	if r.id != request.Run || r.ctx.Err() != nil {
		a.mu.Unlock()
		return wire.Response{}, errStale
	}
	r.calls.Add(1)
	defer r.calls.Done()
	a.mu.Unlock()

	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	go func() {
		_, _ = call.Read(make([]byte, 1)) // nothing comes but the end of the stream
		cancel()
	}()
	return r.perform(ctx, request)
}

func (a *agent) reset(request wire.Request) (*run, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if request.Run <= a.run.id {
		return nil, errStale
	}
	if err := a.run.end(); err != nil {
		return nil, err
	}
	config := request.Config
	if err := errors.Join(checkPrograms(config.Programs), a.launcher.prepareFiles(config.Files), a.neighbours.pin(config.Members, request.Hardware)); err != nil {
		return nil, err
	}
	a.trace.clear()
	a.run = newRun(a, request)
	return a.run, nil
}
