package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/nemesis/nemesis/cluster/docker"
	"github.com/nemesis/nemesis/harness/harnesstest"
)

// TestTargetFiles runs both target files, from a folder that has fresh binaries in bin.
func TestTargetFiles(t *testing.T) {
	if _, err := docker.New(t.Context()); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	dir := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"Dockerfile", "http.yaml", "program.yaml"} {
		content, err := os.ReadFile(name)
		must(err)
		must(os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	must(os.Mkdir(filepath.Join(dir, "bin"), 0o755))
	must(os.Rename(harnesstest.Build(t, "."), filepath.Join(dir, "bin", "store")))
	must(exec.Command("go", "build", "-o", filepath.Join(dir, "bin", "client"), "./client").Run())

	for _, name := range []string{"http.yaml", "program.yaml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := harnesstest.Open(t, filepath.Join(dir, name))
			o.TimeLimit = 5 * time.Second
			harnesstest.Run(t, o)
		})
	}
}
