package nodebin

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/nemesis/nemesis/internal/version"
)

const mainPackage = version.ModulePath + "/cmd/nemesis-node"

// startDir is read before any test can change it. Under "go run" and "go test"
// it lies in the module that the running binary was built from.
var startDir, _ = os.Getwd()

// source is what a binary knows about where its nemesis came from.
type source struct {
	module   debug.Module
	startDir string
	checkout string // the folder that it was compiled in, or "" after -trimpath
}

func ownSource() source {
	s := source{module: version.Module(), startDir: startDir}
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		s.checkout = filepath.Join(file, "..", "..", "..")
	}
	return s
}

// compile builds cmd/nemesis-node from the source.
func (s source) compile(ctx context.Context, arch string) (string, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return "", errors.New("go is not on the PATH: install Go, or use a release archive of nemesis")
	}
	for _, dir := range []string{s.startDir, s.checkout} {
		if tool := (toolchain{dir: dir, arch: arch}); dir != "" && tool.sees(ctx, s) {
			return tool.build(ctx)
		}
	}
	if s.module.Sum == "" {
		return "", errors.New("the source of this binary is not here: run it from the module that it was built in, or use a release archive of nemesis")
	}

	dir, err := os.MkdirTemp("", "nemesis-module-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	// The replacement also covers a fork, which has another path.
	text := fmt.Sprintf("module node\nrequire %s v0.0.0\nreplace %[1]s => %s %s\n", version.ModulePath, s.module.Path, s.module.Version)
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte(text), 0o600); err != nil {
		return "", err
	}
	return toolchain{dir: dir, arch: arch, scratch: true}.build(ctx)
}

// toolchain runs the go command in one module, for one architecture.
type toolchain struct {
	dir, arch string
	// scratch says that the module is ours, and has no go.sum yet.
	scratch bool
}

func (t toolchain) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = t.dir
	cmd.Env = append(cmd.Environ(), "GOOS=linux", "GOARCH="+t.arch, "CGO_ENABLED=0")
	if t.scratch {
		cmd.Args = slices.Insert(cmd.Args, 2, "-mod=mod")
		cmd.Env = append(cmd.Env, "GOWORK=off")
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w: %s", args[0], errors.Join(ctx.Err(), err), bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}

// sees reports whether the toolchain's module resolves nemesis to the source.
func (t toolchain) sees(ctx context.Context, s source) bool {
	const format = "{{with .Module}}{{with or .Replace .}}{{.Version}}{{end}}{{end}}|{{.Dir}}"
	out, err := t.run(ctx, "list", "-find", "-f", format, mainPackage)
	if err != nil {
		return false
	}
	found, dir, _ := strings.Cut(out, "|")
	if s.checkout != "" {
		want, _ := os.Stat(filepath.Join(s.checkout, "cmd", "nemesis-node"))
		if got, _ := os.Stat(dir); !os.SameFile(want, got) {
			return false
		}
	}
	// A folder has no version, and a test binary may not have recorded one.
	return found == s.module.Version || s.module.Sum == "" && (found == "" || s.module.Version == "")
}

// build returns the cached binary, and links it first if there is none. Its
// name is a hash of the build ids of every package in it, so it is never stale.
func (t toolchain) build(ctx context.Context) (string, error) {
	flags := []string{"-trimpath", "-buildvcs=false", "-race=false"}
	ids, err := t.run(ctx, append(append([]string{"list"}, flags...), "-deps", "-export", "-f", "{{.BuildID}}", mainPackage)...)
	if err != nil {
		return "", err
	}
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(ids))
	path := filepath.Join(cache, fmt.Sprintf("%s-%x", t.arch, sum[:12]))
	if now := time.Now(); os.Chtimes(path, now, now) == nil {
		return path, nil
	}

	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	evict(cache)
	// Each builder links in a folder of its own, so nobody sees half a file.
	work, err := os.MkdirTemp(cache, "build-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	out := filepath.Join(work, "nemesis-node")
	if _, err := t.run(ctx, append(append([]string{"build"}, flags...), "-ldflags=-s -w", "-o", out, mainPackage)...); err != nil {
		return "", err
	}
	// On Windows the rename fails if another builder won and has the file open.
	if err := os.Rename(out, path); err != nil && !exists(path) {
		return "", err
	}
	return path, nil
}

// cacheDir returns the folder of the compiled binaries. It is safe to remove.
func cacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "nemesis", "nodes"), nil
}

// evict removes the binaries that nobody has asked for in a week.
func evict(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 7*24*time.Hour {
			_ = os.RemoveAll(filepath.Join(cache, entry.Name()))
		}
	}
}
