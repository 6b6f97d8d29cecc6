//go:build linux

package local

import (
	"os"
	"testing"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/cluster/clustertest"
	"github.com/nemesis/nemesis/internal/inside"
	"github.com/nemesis/nemesis/internal/testenv"
)

func TestMain(m *testing.M) {
	clustertest.Dispatch()
	inside.Dispatch()
	os.Exit(m.Run())
}

func testRuntime(t testing.TB) cluster.Runtime {
	t.Helper()
	if err := Probe(t.Context()); err != nil {
		testenv.Missing(t, err.Error())
	}
	return New()
}

func TestConformance(t *testing.T) { clustertest.Run(t, testRuntime(t)) }

func TestTwentyFiveNodes(t *testing.T) { clustertest.RunLarge(t, testRuntime(t), 25) }

func BenchmarkLocal(b *testing.B) { clustertest.Benchmark(b, testRuntime(b)) }
