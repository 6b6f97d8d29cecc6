// Command store is a small key-value store on hashicorp/raft, with an HTTP API.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

const (
	httpPort = "8080"
	raftPort = "7000"
)

func main() {
	name := flag.String("name", "", "this node's name")
	nodes := flag.String("nodes", "", "every node, as NAME=HOST with commas between them")
	dir := flag.String("data", "data", "the data folder")
	leaderCheck := flag.Bool("leader-check", true, "prove leadership before each read; without it reads go stale")
	transfer := flag.Bool("transfer", false, "only ask the running cluster to change its leader")
	flag.Parse()
	if *transfer {
		if err := requestTransfer(); err != nil {
			log.Fatal(err)
		}
		return
	}

	state := &registers{values: map[string]int64{}}
	node, err := openRaft(*name, *nodes, *dir, state)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(":"+httpPort, api{node, state, *leaderCheck}.handler()))
}

func openRaft(name, nodes, dir string, state raft.FSM) (*raft.Raft, error) {
	var members raft.Configuration
	var self string
	for node := range strings.SplitSeq(nodes, ",") {
		id, host, _ := strings.Cut(node, "=")
		address := net.JoinHostPort(host, raftPort)
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(address)})
		if id == name {
			self = address
		}
	}
	if self == "" {
		return nil, fmt.Errorf("--nodes does not have this node, %q", name)
	}

	config := raft.DefaultConfig()
	config.LocalID, config.LogLevel = raft.ServerID(name), "INFO"
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 200*time.Millisecond, 200*time.Millisecond, 200*time.Millisecond
	// Small enough for a short test to take snapshots and install them.
	config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = 2*time.Second, 256, 128

	entries, err := raftboltdb.NewBoltStore(filepath.Join(dir, "raft.db"))
	if err != nil {
		return nil, err
	}
	snapshots, err := raft.NewFileSnapshotStore(dir, 2, os.Stderr)
	if err != nil {
		return nil, err
	}
	transport, err := raft.NewTCPTransport(self, nil, 3, time.Second, os.Stderr)
	if err != nil {
		return nil, err
	}
	// Every node may bootstrap, since all give the same members.
	if err := raft.BootstrapCluster(config, entries, entries, snapshots, transport, members); err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
		return nil, err
	}
	return raft.NewRaft(config, state, entries, entries, snapshots, transport)
}
