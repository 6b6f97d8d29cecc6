//go:build linux

package docker

import (
	"flag"
	"testing"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/internal/clustertest"
)

var large = flag.Int("large", 0, "also test a cluster of this size")

func TestConformance(t *testing.T) {
	t.Parallel()
	engine := testEngine(t)
	engine.attachedOnly = true
	clustertest.Run(t, engine)
}

func TestLargeCluster(t *testing.T) {
	if *large == 0 {
		t.Skip("needs -large")
	}
	clustertest.RunLarge(t, testEngine(t), *large)
}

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
