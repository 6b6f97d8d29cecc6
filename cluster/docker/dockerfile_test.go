//go:build linux

package docker

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestContextFollowsTheIgnoreFile(t *testing.T) {
	for ignore, want := range map[string]string{
		"":                             "a a/keep.go a/secret link",
		"a/secret":                     "a a/keep.go link",
		"\ufeff/a/secret \r\n\r\n#a\r": "a a/keep.go link",
		"*\n!a/keep.go":                "a/keep.go",
		"a\n!**/*.go":                  "a/keep.go link",
		"a\x00/\x00":                   "save it as UTF-8",
		"[":                            ".dockerignore: syntax error",
	} {
		dir := t.TempDir()
		writeFiles(t, dir, map[string]string{".dockerignore": ignore, "a/keep.go": "", "a/secret": "", "a/nemesis-runs/x.go": ""})
		must(t, os.Symlink("/etc", filepath.Join(dir, "link")))
		ignored, err := ignoredFiles(filepath.Join(dir, "Dockerfile"), dir)
		if err != nil {
			wantError(t, err, want)
			continue
		}
		var archive bytes.Buffer
		must(t, writeFolder(tar.NewWriter(&archive), dir, ignored))
		var names []string
		for in := tar.NewReader(&archive); ; {
			header, err := in.Next()
			if err != nil {
				break
			}
			names = append(names, header.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("ignoring %q sends %q, want %q", ignore, got, want)
		}
	}
}
