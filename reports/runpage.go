package reports

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/verdict"
)

// runPage is what the template of a run's page shows.
type runPage struct {
	Result             store.Result
	Title              string
	Facts              []string
	Check              string // the one that decided the verdict
	Headline, Sentence string
	Output             string // the summary's further lines, such as a node's last words
	Notes              []string
	Commands           []command
	// Witnesses has an entry for each violation, the decisive one first.
	Witnesses []witness
	// Modelled says that the run has a fault model to be within or outside of.
	Modelled bool
	Outside  []string
	Coverage coverage
	Errors   []errorGroup
	Data     pageData
}

// pageData is what the page's scripts draw. Times are nanoseconds on the history's clock.
type pageData struct {
	Dir     string `json:"dir"`
	Untimed bool   `json:"untimed"`
	// Moment is when the decisive violation was complete, if Violated, or else the end.
	Moment     time.Duration          `json:"moment"`
	Violated   bool                   `json:"violated"`
	Witnesses  []drawing              `json:"witnesses"`
	Timeline   timeline               `json:"timeline"`
	Operations excerpt[operationLine] `json:"operations"`
	Messages   excerpt[store.Message] `json:"messages"`
	Logs       excerpt[logLine]       `json:"logs"`
}

func saveRunPage(dir string, r store.Result, h *history.History) error {
	p := runPage{
		Result: r, Title: clip(r.Title(), 200), Facts: append(facts(r), roles(h)...), Commands: commands(r, dir),
		Modelled: r.RunInfo != nil || h.Run != "", Outside: outside(r, h),
		Coverage: cover(r, h), Errors: groupErrors(h.Ops), Notes: slices.Clone(r.Notes),
		Data: pageData{Dir: dir, Untimed: h.Untimed, Moment: h.End},
	}
	p.introduce()
	if err := p.addWitnesses(dir, h); err != nil {
		return err
	}
	moments := []time.Duration{h.End}
	if len(p.Witnesses) > 0 {
		moments = momentsOf(*p.Witnesses[0].Evidence)
	}
	p.Data.Operations = around(h.Ops, func(op history.Op) time.Duration { return op.Call }, moments, operationBudget, viewOperation)
	// The verdict and its witness are worth a page even if the rest cannot be read.
	var logsErr, messagesErr error
	p.Data.Logs, logsErr = loadLogs(dir, moments)
	p.Data.Messages, messagesErr = loadMessages(dir, moments)
	for _, err := range []error{logsErr, messagesErr} {
		if err != nil {
			p.Notes = append(p.Notes, "Not shown in full: "+err.Error())
		}
	}
	p.Data.Timeline = newTimeline(h, p.Data, moments)
	p.Data.Timeline.Outage = r.Outage
	for _, notice := range h.Notices {
		if !slices.ContainsFunc(p.Notes, func(note string) bool { return strings.Contains(note, notice) }) {
			p.Notes = append(p.Notes, notice)
		}
	}
	return savePage(dir, "run.html", p)
}

// introduce words the top of the page.
func (p *runPage) introduce() {
	c, _ := p.Result.Decisive()
	p.Check = c.Name
	p.Sentence, p.Output, _ = strings.Cut(strings.TrimSpace(c.Summary), "\n")
	switch p.Result.Verdict {
	case verdict.Violation:
		p.Headline = anomaly(c)
	case verdict.Error:
		p.Headline = "Nemesis could not finish"
	case verdict.Inconclusive:
		p.Headline = "Neither a pass nor a failure"
	case verdict.Valid:
		p.Headline, p.Sentence = "Every check held", p.Coverage.sentence(p.Result)
	}
}

func anomaly(c verdict.Check) string {
	if c.Anomaly == verdict.Liveness {
		return "Liveness: no progress in time"
	}
	return prose.Capital(cmp.Or(c.Anomaly, c.Name, "violation"))
}

func (p *runPage) addWitnesses(dir string, h *history.History) error {
	budget := porcupineBudget
	for i, c := range p.Result.Checks {
		if c.Verdict != verdict.Violation || c.Evidence == nil {
			continue
		}
		w := newWitness(c, h)
		d := w.draw()
		w.Index, w.Leading = len(p.Witnesses), len(p.Witnesses) == 0 && c.Name == p.Check
		page, err := os.ReadFile(filepath.Join(dir, porcupineFile(i)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if size := jsonSize(string(page)); size > budget {
			w.PorcupineFile = porcupineFile(i)
		} else if len(page) > 0 {
			budget -= size
			w.Porcupine, d.Porcupine = true, string(page)
		}
		if w.Index == 0 {
			p.Data.Moment, p.Data.Violated = c.Evidence.At, true
		}
		p.Witnesses, p.Data.Witnesses = append(p.Witnesses, w), append(p.Data.Witnesses, d)
	}
	return nil
}

// Leading is the witness for the first screen, if the decisive check has one.
func (p runPage) Leading() *witness {
	if len(p.Witnesses) > 0 && p.Witnesses[0].Leading {
		return &p.Witnesses[0]
	}
	return nil
}

func facts(r store.Result) []string {
	if r.RunInfo == nil {
		return []string{prose.Count(r.Ops.OK+r.Ops.Fail+r.Ops.Unknown, "operation")}
	}
	all := []string{r.Workload, prose.Count(r.Nodes, "node"), fmt.Sprint("seed ", r.Seed), r.Runtime, elapsed(r.Seconds)}
	if !r.Started.IsZero() {
		all = append(all, r.Started.UTC().Format("2006-01-02 15:04 UTC"))
	}
	return slices.DeleteFunc(all, func(fact string) bool { return fact == "" })
}

// roles has a fact for each role, such as "store: n0, n1, n2".
func roles(h *history.History) (facts []string) {
	choices, _ := history.Decode[store.Choices](h.Run) // another tool's history has none
	for _, role := range choices.Roles {
		nodes := strings.Join(role.Nodes, ", ")
		if n := len(role.Nodes); n > 3 {
			nodes = role.Nodes[0] + " to " + role.Nodes[n-1]
		}
		facts = append(facts, role.Name+": "+nodes)
	}
	return facts
}

// outside never lets a page call a run within the model while its history says otherwise.
func outside(r store.Result, h *history.History) []string {
	if len(r.Outside) == 0 && slices.ContainsFunc(h.Faults, func(f history.Fault) bool { return f.Outside }) {
		return []string{"The target does not claim to survive some of these faults."}
	}
	return r.Outside
}
