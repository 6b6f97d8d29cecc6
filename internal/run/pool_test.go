package run

import (
	"testing"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/cluster/local"
	"github.com/nemesis/nemesis/internal/control"
	"github.com/nemesis/nemesis/internal/testenv"
)

// exitSink tells of the end of a node's program.
type exitSink chan cluster.Exit

func (s exitSink) Exit(_ string, exit cluster.Exit)    { s <- exit }
func (exitSink) Message(string, []byte)                {}
func (exitSink) Log(string, string, time.Time, string) {}
func (exitSink) Fired(string, int, time.Time)          {}
func (exitSink) Stall(string, time.Time, time.Time)    {}
func (exitSink) Lost(string, error)                    {}

func localPool(t *testing.T) *Pool {
	if err := local.Probe(t.Context()); err != nil {
		testenv.Missing(t, err.Error())
	}
	p := &Pool{Site: Site{Runtime: "local"}}
	t.Cleanup(p.Release)
	return p
}

func TestNoNodeFindsWhatAnotherRunOrNodeLeft(t *testing.T) {
	p := localPool(t)
	// It fails if it finds one of its own traces, or cannot leave one.
	script := []string{"sh", "-ec", `
		for folder in /var/tmp /dev/shm "$TMPDIR" .; do mkdir "$folder/left-by-a-nemesis-test"; done
		test "$(cat /proc/sys/net/ipv4/ip_default_ttl)" != 99
		echo 99 >/proc/sys/net/ipv4/ip_default_ttl`}
	for run, asProgram := range []bool{true, false, true} {
		r := &Resolved{}
		r.Nodes = nodeNames(2)
		lease, err := p.Lease(t.Context(), r)
		if err != nil {
			t.Fatal(err)
		}
		for _, node := range lease.nodes() {
			var config cluster.Config
			if asProgram {
				config.Programs = []cluster.Program{{Args: script}}
			}
			exits := make(exitSink, 1)
			if err := node.Reset(t.Context(), config, exits); err != nil {
				t.Fatal(err)
			}
			if !asProgram {
				if result, err := node.Exec(t.Context(), script); err != nil || result.Code != 0 {
					t.Fatalf("run %d: got %v and %s", run, err, result.Errors)
				}
			} else if _, err := node.Start(t.Context()); err != nil {
				t.Fatal(err)
			} else if exit := <-exits; exit.Code != 0 {
				t.Fatalf("run %d: got %+v", run, exit)
			}
		}
		lease.Return()
	}
}

func TestAReferenceAlgorithmKeepsItsCluster(t *testing.T) {
	p := localPool(t)
	o, err := Words{"target": {"paxos"}}.Options()
	if err != nil {
		t.Fatal(err)
	}
	r, err := Resolve(o)
	if err != nil {
		t.Fatal(err)
	}
	var clusters [2]control.Cluster
	for run := range clusters {
		lease, err := p.Lease(t.Context(), r)
		if err != nil {
			t.Fatal(err)
		}
		nodes := lease.nodes()
		config, err := r.Plan.Node(nodes[0].Member(), nil)
		if err == nil {
			err = nodes[0].Reset(t.Context(), config, make(exitSink, 1))
		}
		if clusters[run] = lease.Cluster; err != nil {
			t.Fatal(err)
		}
		lease.Return()
	}
	if clusters[0] != clusters[1] {
		t.Error("the second run got a new cluster")
	}
}

func TestALargerRunWaitsForALargerClusterInUse(t *testing.T) {
	p := localPool(t)
	lease := func(nodes int) *Lease {
		r := &Resolved{}
		r.Nodes = nodeNames(nodes)
		l, err := p.Lease(t.Context(), r)
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	small, large := lease(1), lease(2)
	small.Return()
	time.AfterFunc(100*time.Millisecond, large.Return)
	next, beside := lease(2), lease(1)
	defer next.Return()
	defer beside.Return()
	if next.launched != large.launched || beside.launched != small.launched {
		t.Error("a third cluster was launched")
	}
}
