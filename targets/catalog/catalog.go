// Package catalog owns the list of built-in targets.
package catalog

import (
	"fmt"

	"github.com/nemesis/nemesis/internal/suggest"
	"github.com/nemesis/nemesis/targets"
)

// All returns the reference algorithms, and then the outside systems.
func All() []targets.Target {
	return nil
}

// Find returns the built-in target of that name.
func Find(name string) (targets.Target, error) {
	var names []string
	for _, t := range All() {
		if t.Info().Name == name {
			return t, nil
		}
		names = append(names, t.Info().Name)
	}
	return nil, fmt.Errorf("unknown target %q: %s", name, suggest.Choice(name, names))
}
