//go:build linux

package nodebin

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/nemesis/nemesis/internal/version"
)

// standIn is a module with our path, whose node prints a word from one of its packages.
func standIn(word string) map[string]string {
	return map[string]string{
		"go.mod":                   "module " + version.ModulePath + "\ngo 1.21\n",
		"cmd/nemesis-node/main.go": "package main\nimport \"" + version.ModulePath + "/word\"\nfunc main() { print(word.Word) }\n",
		"word/word.go":             "package word\nvar Word = \"" + word + "\"\n",
	}
}

func write(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// isolate gives a test its own caches, but for Go's build cache, and no network.
func isolate(t *testing.T) {
	builds, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOCACHE", strings.TrimSpace(string(builds)))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("GOMODCACHE", t.TempDir())
	t.Setenv("GOFLAGS", "-modcacherw")
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOSUMDB", "off")
}

func wantWord(t *testing.T, s source, want string) {
	t.Helper()
	path, err := s.compile(t.Context(), runtime.GOARCH)
	if err != nil {
		t.Error(err)
		return
	}
	if got, err := exec.Command(path).CombinedOutput(); string(got) != want {
		t.Errorf("the node printed %q with error %v, want %q", got, err, want)
	}
}

func TestReplacedModuleIsBuiltAgainWhenItChanges(t *testing.T) {
	isolate(t)
	checkout := write(t, filepath.Join(t.TempDir(), "a folder"), standIn("one"))
	users := write(t, t.TempDir(), map[string]string{
		"go.mod": "module store\ngo 1.21\nrequire " + version.ModulePath + " v0.0.0\nreplace " + version.ModulePath + " => \"" + checkout + "\"\n",
	})
	var builders sync.WaitGroup
	for range 3 {
		builders.Go(func() { wantWord(t, source{startDir: users}, "one") })
	}
	builders.Wait()
	write(t, checkout, standIn("two"))
	wantWord(t, source{startDir: users}, "two")

	// A binary that knows its checkout goes by that, and not by where it is run.
	wantWord(t, source{startDir: write(t, t.TempDir(), standIn("other")), checkout: checkout}, "two")

	if _, err := (source{startDir: t.TempDir()}).compile(t.Context(), runtime.GOARCH); err == nil || !strings.Contains(err.Error(), "release archive") {
		t.Errorf("with no source the error is %v", err)
	}
}

func TestInstalledVersionIsBuiltFromThatVersion(t *testing.T) {
	isolate(t)
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for name, content := range standIn("published") {
		entry, _ := archive.Create(version.ModulePath + "@v1.2.3/" + name)
		_, _ = entry.Write([]byte(content))
	}
	_ = archive.Close()
	at := version.ModulePath + "/@v/v1.2.3"
	t.Setenv("GOPROXY", "file://"+write(t, t.TempDir(), map[string]string{
		at + ".info": `{"Version":"v1.2.3"}`, at + ".mod": standIn("")["go.mod"], at + ".zip": zipped.String(),
	}))
	module := debug.Module{Path: version.ModulePath, Version: "v1.2.3", Sum: "h1:recorded"}
	wantWord(t, source{module: module, startDir: write(t, t.TempDir(), standIn("other"))}, "published")
}

func TestRunningBinaryServesOnlyItsOwnArchitecture(t *testing.T) {
	OfferSelf()
	version.Release = "v1.2.3"
	defer func() { version.Release = "" }()
	running, _ := os.Executable()
	if path, err := Path(t.Context(), runtime.GOARCH); path != running {
		t.Errorf("got %q with error %v, want %q", path, err, running)
	}
	if _, err := Path(t.Context(), "mips"); err == nil || !strings.Contains(err.Error(), "nemesis-node_v1.2.3_linux_mips") {
		t.Errorf("for another architecture the error is %v", err)
	}
}
