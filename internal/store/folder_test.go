package store

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestRunsThatEndTogetherLeaveNoFolderAndNoLink(t *testing.T) {
	out := t.TempDir()
	for range 200 {
		var dirs []string
		for i := range 4 {
			dir, err := NewFolder(out, fmt.Sprint("run-", i))
			if dirs = append(dirs, dir); err != nil {
				t.Fatal(err)
			}
		}
		var ended sync.WaitGroup
		for _, dir := range dirs {
			ended.Go(func() {
				if err := RemoveFolder(dir); err != nil {
					t.Error(err)
				}
			})
		}
		ended.Wait()
		if left, err := os.Readlink(filepath.Join(out, Latest)); err == nil {
			t.Fatalf("the link still leads to %s", left)
		}
	}
}
