//go:build linux

package docker

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nemesis/nemesis/cluster"
)

func TestCallsGoAroundTheEngineWhereTheyCan(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root may look into a container")
	}
	for _, attachedOnly := range []bool{false, true} {
		var passed atomic.Bool
		engine, _ := throughProxy(t, func(sent string) { passed.CompareAndSwap(false, strings.Contains(sent, "a-call-to-look-for")) })
		engine.attachedOnly = attachedOnly
		nodes, err := engine.Launch(t.Context(), cluster.Image{}, []string{"n1"})
		must(t, err)
		_, _ = nodes.Nodes()[0].Exec(t.Context(), []string{"a-call-to-look-for"}) // there is no such program
		if must(t, nodes.Close()); passed.Load() != attachedOnly {
			t.Errorf("with the shortcut off: %t, the engine saw the call: %t", attachedOnly, passed.Load())
		}
	}
}
