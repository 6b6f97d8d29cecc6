//go:build unix

package hostprogram

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestProgramsThatCannotRun(t *testing.T) {
	for _, c := range []struct {
		name, content string
		mode          os.FileMode
		want          string
	}{
		{"./other", "", 0o755, "does not exist"},
		{"some-node", "#!/bin/sh\n", 0o755, "write ./some-node"},
		{"./", "", 0o755, "it is a folder"},
		{"./some-node", "#!/bin/sh\n", 0o644, "chmod +x"},
		{"./some-node", "#!/bin/sh\r\nexit\r\n", 0o755, "LF line endings"},
		{"./some-node", "\ufeff#!/bin/sh\n", 0o755, "byte order mark"},
		{"./some-node", "#!/usr/bin/env no-such-language\n", 0o755, "needs no-such-language, which is not installed"},
		{"./some-node", "print('hello')\n", 0o755, "neither a Linux binary nor a script"},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "some-node"), []byte(c.content), c.mode); err != nil {
			t.Fatal(err)
		}
		if _, err := ForNode(c.name, dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %q: got %v, want %s", c.name, c.content, err, c.want)
		}
	}
}

func TestALinkKeepsItsName(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "real"), []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("real", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	if p, err := ForNode("./link", dir); err != nil || p.Path != filepath.Join(dir, "link") || !p.Script {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestEnvironmentLeavesSecretsOut(t *testing.T) {
	t.Setenv("PYTHONPATH", "lib")
	t.Setenv("API_TOKEN", "secret")
	if env := Environment(); !slices.Contains(env, "PYTHONPATH=lib") || slices.Contains(env, "API_TOKEN=secret") {
		t.Errorf("got %q", env)
	}
}
