//go:build linux

package docker

import (
	"testing"

	"github.com/nemesis/nemesis/cluster"
)

// BenchmarkLaunch starts and removes five nodes from a cached image.
func BenchmarkLaunch(b *testing.B) {
	engine := testEngine(b)
	if _, err := engine.prepare(b.Context(), cluster.Image{}); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		nodes, err := engine.Launch(b.Context(), cluster.Image{}, []string{"n1", "n2", "n3", "n4", "n5"})
		if err != nil {
			b.Fatal(err)
		}
		if err := nodes.Close(); err != nil {
			b.Fatal(err)
		}
	}
}
