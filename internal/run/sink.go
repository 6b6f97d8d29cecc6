package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/crashlog"
	"github.com/nemesis/nemesis/internal/event"
	"github.com/nemesis/nemesis/internal/mailbox"
	"github.com/nemesis/nemesis/internal/observed"
	"github.com/nemesis/nemesis/internal/protocol"
	"github.com/nemesis/nemesis/workload"
)

// The reports of all nodes together may take this many bytes, and as many
// again for each minute of the run.
const observationLimit = 128 << 20

// sink takes the nodes' events into a run.
type sink struct{ *run }

func (s sink) Message(node string, line []byte) {
	var m protocol.Envelope
	if err := json.Unmarshal(line, &m); err != nil {
		s.note(node, "envelope", fmt.Sprintf("sent a line that is not a message: %.100q.", line))
		return
	}
	if m.Dest == protocol.Harness {
		s.observe(node, m.Body)
		return
	}
	if !isClient(m.Dest) {
		s.carry(node, line, func(line []byte) { s.serve(node, m.Dest, line) })
	} else if err := s.mailbox.Deliver(node, m.Dest, m.Body); errors.Is(err, mailbox.ErrSecondReply) {
		s.noteSecondReply.Do(func() {
			s.note(node, "second reply", fmt.Sprintf("sent %s a second reply to one request, and only the first counts.", m.Dest))
		})
	} else if err != nil {
		s.note(node, "reply", fmt.Sprintf("sent %s a reply that could not be used (%v): %.100s.", m.Dest, err, m.Body))
	}
}

func isClient(name string) bool {
	number, ok := strings.CutPrefix(name, "c")
	return ok && number != "" && strings.Trim(number, "0123456789") == ""
}

// carry takes a line between a node and a service.
func (s sink) carry(node string, line []byte, arrive func(line []byte)) {
	if line = slices.Clone(line); !s.lag.send(s.ctx, len(line), func() { arrive(line) }) {
		s.note(node, "services", "had messages to or from the services dropped by a full queue.")
	}
}

// serve answers a call to one of Maelstrom's services.
func (s sink) serve(node, service string, line []byte) {
	reply, ok := s.services.Handle(line)
	if !ok {
		s.note(node, "address", fmt.Sprintf("sent a message to %.40q, which is no node, client or service.", service))
		return
	}
	var m protocol.Envelope
	if json.Unmarshal(reply, &m) != nil {
		return
	}
	// A node may pass a request on as it is, so that the answer goes to the client.
	if to, ok := s.nodes[m.Dest]; ok {
		s.carry(node, reply, func(line []byte) { _ = to.Send(line) }) // a node that is gone is reported through Lost
	} else {
		_ = s.mailbox.Deliver(service, m.Dest, m.Body) // the services write replies that can be read
	}
}

func (s sink) observe(node string, body json.RawMessage) {
	var head struct {
		Type string `json:"type"`
	}
	reserved := []string{"", observed.Exited, observed.Messages, observed.Noted, observed.Diverged, observed.Probed, observed.Crashed, observed.Overdue, observed.Served, observed.Unsettled}
	if json.Unmarshal(body, &head) != nil || slices.Contains(reserved, head.Type) {
		s.note(node, "report", fmt.Sprintf("sent the harness a report that it cannot use: %.100q.", body))
		return
	}
	const overhead = 80 // the rest of a history line
	if limit := observationLimit * int64(1+time.Duration(s.TimeLimit)/time.Minute); s.reported.Add(int64(len(body)+overhead)) > limit {
		s.stop(fmt.Errorf("%s flooded the harness: the nodes' reports passed the limit of %d MiB", node, limit>>20))
		return
	}
	if head.Type == history.Leader {
		if view, err := history.Decode[history.Leadership](history.Value(body)); err == nil {
			s.learnLeader(node, view)
		}
	}
	s.recorder.Observe(node, head.Type, history.Value(body))
}

func (s sink) Log(node, program string, at time.Time, text string) {
	s.logs.write(node, at.Sub(s.recorder.Start()), program, text)
	if s.chosen.Log != nil {
		s.chosen.Log(node, s.secrets.Hide(text))
	}
	if *s.step.Load() == Loading && (s.InCampaign || s.Plan.OwnFiles) {
		class, since := event.OfLine(s.secrets.Hide(text)), at.Sub(s.recorder.Start())
		if s.sight(node, class, since); s.Plan.OwnFiles && s.news.take(node, class, since) {
			s.env.Alert(node)
		}
	}
}

func (s sink) Exit(node string, exit cluster.Exit) {
	if s.over.Load() {
		return
	}
	status := fmt.Sprint("exit status ", exit.Code)
	if exit.Signal != "" {
		status = "signal " + exit.Signal
	}
	record := observed.Exit{Program: exit.Program, Status: status, Expected: true, Log: exit.Log, Crash: exit.Crash}
	if s.injector.Excuse(node, func() { s.unexcused(node, record, exit) }) {
		s.recorder.Observe(node, observed.Exited, history.ValueOf(record))
	} else {
		s.unexcused(node, record, exit)
	}
}

// unexcused deals with an exit that no fault accounts for.
func (s sink) unexcused(node string, record observed.Exit, exit cluster.Exit) {
	full := slices.ContainsFunc(exit.Log, func(line string) bool {
		line = strings.ToLower(line)
		return strings.Contains(line, "no space left on device") || strings.Contains(line, "disk quota exceeded")
	})
	expected := s.Plan.Restartable != nil && s.Plan.Restartable(exit)
	switch {
	case exit.Signal == "SIGKILL":
		s.stop(fmt.Errorf("%s of %s got a SIGKILL that nemesis did not send: the machine ran out of memory, or someone killed it", exit.Program, node))
	case full:
		s.stop(fmt.Errorf("the disk of %s is full%s", node, crashlog.Quote(exit.Crash, exit.Log)))
	case *s.step.Load() == Starting && !expected:
		s.stop(fmt.Errorf("%s did not start: %s ended with %s%s%s", node, exit.Program, record.Status, crashlog.Quote(exit.Crash, exit.Log), s.startHint()))
	default:
		record.Expected = expected
		s.recorder.Observe(node, observed.Exited, history.ValueOf(record))
		if expected {
			go s.restart(node)
		} else {
			// Waiting out the recovery deadline for a node that is known to be dead shows nothing.
			s.stop(interruption(node + " exited"))
		}
	}
}

func (s sink) restart(node string) {
	// The pause keeps a program that always exits from spinning.
	if workload.Sleep(s.ctx, min(s.Scale/4, 100*time.Millisecond)) && !s.over.Load() {
		if err := s.injector.Restart(s.ctx, node); err != nil {
			s.stop(err)
		}
	}
}

func (s sink) Fired(node string, id int, _ time.Time) { s.injector.Fired(node, id) }

func (s sink) Stall(node string, from, to time.Time) {
	s.stall(history.Stall{Node: node, Start: from.Sub(s.recorder.Start()), End: to.Sub(s.recorder.Start())})
}

func (s sink) Lost(node string, err error) {
	s.stop(fmt.Errorf("%s is gone, through no fault of the schedule: %w", node, err))
}
