package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/raft"
)

const enqueueTimeout = time.Second

type api struct {
	raft        *raft.Raft
	state       *registers
	leaderCheck bool
}

func (a api) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /kv/{key}", a.read)
	mux.HandleFunc("PUT /kv/{key}", func(w http.ResponseWriter, r *http.Request) {
		var c command
		a.apply(w, r, &c, json.NewDecoder(r.Body).Decode(&c.To))
	})
	mux.HandleFunc("POST /kv/{key}/cas", func(w http.ResponseWriter, r *http.Request) {
		var c command
		a.apply(w, r, &c, json.NewDecoder(r.Body).Decode(&c))
	})
	mux.HandleFunc("GET /status", a.status)
	mux.HandleFunc("POST /transfer", func(w http.ResponseWriter, _ *http.Request) {
		if err := a.raft.LeadershipTransfer().Error(); err != nil {
			fail(w, err)
		}
	})
	return mux
}

func (a api) read(w http.ResponseWriter, r *http.Request) {
	// A barrier goes through the log. So it proves that this node still leads,
	// and that it has applied every write that was acknowledged before the read.
	if a.leaderCheck {
		if err := a.raft.Barrier(enqueueTimeout).Error(); err != nil {
			fail(w, err)
			return
		}
	}
	if value, found := a.state.get(r.PathValue("key")); found {
		fmt.Fprint(w, value)
	} else {
		http.NotFound(w, r)
	}
}

func (a api) apply(w http.ResponseWriter, r *http.Request, c *command, err error) {
	c.Key = r.PathValue("key")
	entry, encodeErr := json.Marshal(c)
	if err = errors.Join(err, encodeErr); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	future := a.raft.Apply(entry, enqueueTimeout)
	if err := future.Error(); err != nil {
		fail(w, err)
		return
	}
	switch o := future.Response().(outcome); {
	case o.wrote:
	case o.found:
		http.Error(w, fmt.Sprint(o.value), http.StatusConflict)
	default:
		http.NotFound(w, r)
	}
}

// fail answers 503 only if the entry never reached the log. After
// raft.ErrLeadershipLost, the next leader may still commit it.
func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrEnqueueTimeout) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		status = http.StatusServiceUnavailable
	}
	http.Error(w, err.Error(), status)
}

type status struct {
	// Leader is the leader's address, as far as this node knows.
	Leader string `json:"leader"`
	// Leading says that this node won Term.
	Leading bool   `json:"leading"`
	Term    uint64 `json:"term"`
}

func (a api) status(w http.ResponseWriter, _ *http.Request) {
	address, _ := a.raft.LeaderWithID()
	s := status{Leader: string(address), Term: a.raft.CurrentTerm()}
	// Raft has no call that reads both at once, so the term is read on either side.
	s.Leading = a.raft.State() == raft.Leader && a.raft.CurrentTerm() == s.Term
	_ = json.NewEncoder(w).Encode(s) // the caller has gone
}

// requestTransfer asks this machine's node who leads, and asks that one to hand over.
func requestTransfer() error {
	client := http.Client{Timeout: time.Second}
	response, err := client.Get("http://127.0.0.1:" + httpPort + "/status")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var s status
	if err := json.NewDecoder(response.Body).Decode(&s); err != nil {
		return err
	}
	host, _, err := net.SplitHostPort(s.Leader)
	if err != nil {
		return errors.New("no leader is known")
	}
	if response, err = client.Post("http://"+net.JoinHostPort(host, httpPort)+"/transfer", "", nil); err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
