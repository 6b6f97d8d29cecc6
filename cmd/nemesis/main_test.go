package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/nemesis/nemesis/cluster/docker"
	"github.com/nemesis/nemesis/cluster/local"
	"github.com/nemesis/nemesis/internal/inside"
	"github.com/nemesis/nemesis/internal/testenv"
)

// TestMain puts "nemesis" on the PATH, as this test binary.
func TestMain(m *testing.M) {
	inside.Dispatch()
	testscript.Main(m, map[string]func(){"nemesis": main})
}

var (
	localErr  = sync.OnceValue(func() error { return local.Probe(context.Background()) })
	dockerErr = sync.OnceValue(func() error {
		_, err := docker.New(context.Background())
		return err
	})
)

// need ends a test unless a runtime works here.
func need(t *testing.T, runtime string) {
	t.Helper()
	if err := map[string]func() error{"local": localErr, "docker": dockerErr}[runtime](); err != nil {
		testenv.Missing(t, err.Error())
	}
}

// TestScripts runs the scripts that start no nodes.
func TestScripts(t *testing.T) { runScripts(t, "testdata") }

// TestScriptsWithNodes runs the scripts that start nodes, on the local runtime.
func TestScriptsWithNodes(t *testing.T) {
	need(t, "local")
	runScripts(t, "testdata/nodes")
}

func runScripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir:  dir,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("NEMESIS_CORPUS", os.Getenv("NEMESIS_CORPUS"))
			return nil
		},
	})
}

// exits is the script command "exits CODE PROGRAM ARGS...".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit status %d, want %s", code, args[0])
	}
}
