package main

import (
	"encoding/json"
	"io"
	"maps"
	"sync"

	"github.com/hashicorp/raft"
)

// command is an entry of the log: a write, or with From a compare-and-set.
type command struct {
	Key  string `json:"key"`
	From *int64 `json:"from,omitempty"`
	To   int64  `json:"to"`
}

// outcome is what a command found, and whether it wrote.
type outcome struct {
	value        int64
	found, wrote bool
}

// registers is the state machine.
type registers struct {
	mu     sync.Mutex
	values map[string]int64
}

func (r *registers) get(key string) (value int64, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, found = r.values[key]
	return value, found
}

func (r *registers) Apply(entry *raft.Log) any {
	var c command
	if err := json.Unmarshal(entry.Data, &c); err != nil {
		panic(err) // skipping an entry would let the replicas differ
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var o outcome
	o.value, o.found = r.values[c.Key]
	if o.wrote = c.From == nil || o.found && o.value == *c.From; o.wrote {
		r.values[c.Key] = c.To
	}
	return o
}

func (r *registers) Snapshot() (raft.FSMSnapshot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return snapshot(maps.Clone(r.values)), nil
}

func (r *registers) Restore(from io.ReadCloser) error {
	values := map[string]int64{}
	if err := json.NewDecoder(from).Decode(&values); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.values = values
	return nil
}

type snapshot map[string]int64

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := json.NewEncoder(sink).Encode(s); err != nil {
		return err // raft cancels the sink
	}
	return sink.Close()
}

func (snapshot) Release() {}
