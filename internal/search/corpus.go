package search

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nemesis/nemesis/internal/event"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/nemesis"
)

// corpus is a file of knowledge, by the names of the entries.
type corpus struct {
	Format  int                   `json:"format"`
	Entries map[string]*knowledge `json:"entries"`
}

func (c *corpus) of(entry string) *knowledge {
	if c.Entries == nil {
		c.Entries = map[string]*knowledge{}
	}
	if c.Entries[entry] == nil {
		c.Entries[entry] = &knowledge{}
	}
	return c.Entries[entry]
}

// corpusName is the file that a shard writes in a shared folder. No two shards write the same one.
func (c Campaign) corpusName() string {
	if c.Shards < 2 {
		return store.CorpusFile
	}
	return fmt.Sprintf("corpus-%d.json", c.Shard)
}

// readCorpus joins the corpus files of some folders, which need not exist yet.
func readCorpus(dirs ...string) (*corpus, error) {
	all := &corpus{Format: store.Format}
	for _, dir := range dirs {
		files, err := os.ReadDir(dir)
		if err != nil && dir != "" && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot read the corpus: %w", err)
		}
		for _, file := range files {
			if name := strings.ToLower(file.Name()); !strings.HasPrefix(name, "corpus") || filepath.Ext(name) != ".json" {
				continue
			}
			part, err := store.LoadJSON[corpus](dir, file.Name())
			if err != nil {
				return nil, err
			}
			for entry, known := range part.Entries {
				if !known.sound() {
					return nil, fmt.Errorf("%s is damaged: what it says of %q cannot be so. Delete it to start afresh", filepath.Join(dir, file.Name()), entry)
				}
				all.of(entry).join(known)
			}
		}
	}
	return all, nil
}

// sound reports whether the counts add up, and the classes and times are possible.
func (k *knowledge) sound() bool {
	if k == nil {
		return false
	}
	known := func(class event.Class) bool {
		source, _ := class.Split()
		return slices.Contains(event.Sources, source)
	}
	for class, count := range k.Events {
		if count == nil || !known(class) {
			return false
		}
		spontaneous := count.Seen
		for _, n := range count.During {
			if spontaneous -= n; n < 0 {
				return false
			}
		}
		if min(spontaneous, count.Runs, count.Awaited) < 0 {
			return false
		}
	}
	for class, line := range k.Elections.Lines {
		if line == nil || !known(class) {
			return false
		}
	}
	return !slices.ContainsFunc(k.Kept, func(kept keptRun) bool {
		return kept.Turns > mostKept || slices.ContainsFunc(kept.Faults, func(f nemesis.Fault) bool {
			times := []nemesis.Duration{f.Start, f.Duration, f.Delay, f.At.Within, f.At.After}
			return slices.Min(times) < 0 || time.Duration(slices.Max(times)) > 24*time.Hour
		})
	})
}

// join adds what another shard knows. Both may have started from one corpus, so of two counts the greater stands.
func (k *knowledge) join(other *knowledge) {
	k.Runs = max(k.Runs, other.Runs)
	if k.Events == nil {
		k.Events, k.Reached, k.Under = store.Events{}, map[string]bool{}, map[event.Class][]string{}
	}
	for class, count := range other.Events {
		if own := k.Events[class]; own == nil || own.Seen < count.Seen {
			k.Events[class], k.Under[class] = count, other.Under[class]
		}
	}
	maps.Copy(k.Reached, other.Reached)
	for _, kept := range other.Kept {
		if !slices.ContainsFunc(k.Kept, func(own keptRun) bool { return own.Seed == kept.Seed }) {
			// A new night may have a new build, on which an old schedule deserves another try.
			kept.Turns = max(kept.Turns, 1)
			k.Kept = append(k.Kept, kept)
		}
	}
	k.Kept = k.Kept[max(0, len(k.Kept)-mostKept):]
	if len(other.Failovers) > len(k.Failovers) {
		k.Failovers = other.Failovers
	}
	if len(other.Restarts) > len(k.Restarts) {
		k.Restarts = other.Restarts
	}
	if other.Elections.Count > k.Elections.Count {
		k.Elections = other.Elections
	}
}

// saveCorpus writes what has been learned to the campaign's folder, and to the folder that carries it on.
func (k *campaigner) saveCorpus() error {
	err := store.SaveJSON(k.record.Dir, store.CorpusFile, k.corpus)
	if k.Corpus == "" || err != nil {
		return err
	}
	if err := os.MkdirAll(k.Corpus, 0o777); err != nil {
		return fmt.Errorf("cannot keep the corpus: %w", err)
	}
	return store.SaveJSON(k.Corpus, k.corpusName(), k.corpus)
}
