package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nemesis/nemesis/internal/outfolder"
	"github.com/nemesis/nemesis/internal/shell"
)

// Latest is the link, in an output folder, to the newest folder in it.
const Latest = outfolder.Latest

var (
	unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_.]+`)
	folderName   = outfolder.RunName
)

// NewFolder makes a folder under out, named for the time and for name, and points
// the link Latest at it. Several processes may share out.
func NewFolder(out, name string) (dir string, err error) {
	if dir, err = MakeFolder(out, name); err == nil {
		linkLatest(dir)
	}
	return dir, err
}

// MakeFolder is NewFolder that leaves the link alone.
func MakeFolder(out, name string) (dir string, err error) {
	made, err := outfolder.Make(out)
	if made && err == nil {
		// A folder that was there before is the user's, even if it is empty, and git goes on seeing it.
		err = os.WriteFile(filepath.Join(out, ".gitignore"), []byte("*\n"), 0o666)
	}
	if err != nil {
		return "", fmt.Errorf("cannot make the output folder: %w", err)
	}
	name = unsafeInName.ReplaceAllString(name, "-")
	name = strings.Trim(name[:min(len(name), 60)], "-.")
	base := strings.TrimSuffix(time.Now().Format("20060102-150405-")+name, "-")
	for n := 1; ; n++ {
		dir = filepath.Join(out, base)
		if n > 1 {
			dir += fmt.Sprint("-", n)
		}
		switch err := outfolder.MakeRun(dir); {
		case err == nil:
			return dir, nil
		case !errors.Is(err, fs.ErrExist):
			return "", fmt.Errorf("cannot make the run's folder: %w", err)
		}
	}
}

// linkLatest replaces only a link of our own. Some file systems have no links,
// and a run is complete without one, so failures pass in silence.
func linkLatest(dir string) {
	link := filepath.Join(filepath.Dir(dir), Latest)
	old, err := os.Readlink(link)
	if !errors.Is(err, fs.ErrNotExist) && !folderName.MatchString(old) {
		return
	}
	// It is made beside the folder, since a new name in a folder that is being removed would make that fail.
	fresh := link + "-" + rand.Text()
	if os.Symlink(filepath.Base(dir), fresh) == nil && os.Rename(fresh, link) != nil {
		os.Remove(fresh)
	}
}

// removing keeps the link from going back to a folder that is on its way out.
var removing sync.Mutex

// RemoveFolder removes a folder that NewFolder made. If Latest led to it, the
// link goes back to the newest folder that is left, or goes too.
func RemoveFolder(dir string) error {
	removing.Lock()
	defer removing.Unlock()
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	out := filepath.Dir(dir)
	link := filepath.Join(out, Latest)
	if old, _ := os.Readlink(link); old != filepath.Base(dir) {
		return nil
	}
	entries, err := os.ReadDir(out)
	for _, entry := range slices.Backward(entries) {
		if entry.IsDir() && folderName.MatchString(entry.Name()) {
			linkLatest(filepath.Join(out, entry.Name()))
			return nil
		}
	}
	return errors.Join(err, os.Remove(link))
}

// LockCampaign keeps a campaign's folder to the caller, until unlock or the death
// of its process. Whoever reads the record in order to write it again locks first.
func LockCampaign(dir string) (unlock func(), err error) {
	file, err := os.OpenFile(filepath.Join(dir, outfolder.LockFile), os.O_CREATE|os.O_RDWR, 0o666)
	if err != nil {
		return nil, fmt.Errorf("cannot lock the campaign: %w", err)
	}
	if locked, err := tryLock(file); !locked {
		file.Close()
		return nil, cmp.Or(err, fmt.Errorf("the campaign in %s is in use by another nemesis: wait for that one to end, or see the runs so far with: nemesis report %s --out DIR", dir, shell.Quote(dir)))
	}
	return func() { file.Close() }, nil
}
