package reports

import (
	"fmt"

	"github.com/nemesis/nemesis/internal/prose"
	"github.com/nemesis/nemesis/verdict"
)

// The files of a campaign's folder, beside HTMLFile, JUnitFile and the kept runs.
const (
	CampaignFile = "campaign.json"
	SummaryFile  = "summary.md"
)

// Campaign is the record of many runs.
type Campaign struct {
	Format  int             `json:"format"`
	Verdict verdict.Verdict `json:"verdict"`
	Dir     string          `json:"dir"`
	// Seed is the base from which the runs' seeds count.
	Seed    uint64  `json:"seed"`
	Shard   string  `json:"shard,omitempty"` // "1/4"
	Seconds float64 `json:"seconds"`
	// Interrupted says that it stopped before its runs or its budget were spent.
	Interrupted bool `json:"interrupted,omitempty"`
	// Merged is how many folders Merge made it from.
	Merged int `json:"merged,omitempty"`
	// Missing are the shards that a merged campaign lacks.
	Missing []string `json:"missing,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	Entries []Entry  `json:"entries"`
}

// Entry is one target of a campaign, with its options, and its runs.
type Entry struct {
	// Name is the target with what sets it apart: "paxos --bug stale-read".
	Name string `json:"name"`
	// Expect is Valid, or Violation if some run of the entry must fail.
	Expect verdict.Verdict `json:"expect"`
	Runs   []Brief         `json:"runs"`
}

// Brief is what a campaign keeps of every run.
type Brief struct {
	// Index is the run's place in the unsharded campaign.
	Index   int             `json:"index"`
	Seed    uint64          `json:"seed"`
	Verdict verdict.Verdict `json:"verdict"`
	// Check, Anomaly and Summary are from the check that decided a verdict other than Valid.
	Check   string      `json:"check,omitempty"`
	Anomaly string      `json:"anomaly,omitempty"`
	Summary string      `json:"summary,omitempty"`
	Seconds float64     `json:"seconds"`
	Ops     OpCounts    `json:"ops"`
	Faults  FaultCounts `json:"faults"`
	// Dir is the run's folder, relative to the campaign's. It is empty if the run was pruned.
	Dir    string  `json:"dir,omitempty"`
	Shrunk *Shrunk `json:"shrunk,omitempty"`
}

// Shrunk is the smaller form of a failing run.
type Shrunk struct {
	Dir        string     `json:"dir"` // relative to the campaign's folder
	Faults     int        `json:"faults"`
	Reproduced Reproduced `json:"reproduced"`
}

func (s Shrunk) String() string {
	return fmt.Sprintf("shrunk to %s, which %s", prose.Count(s.Faults, "fault"), s.Reproduced)
}

// Brief returns what a campaign keeps of a run. The caller sets Index and Dir.
func (r Result) Brief() Brief {
	b := Brief{Verdict: r.Verdict, Ops: r.Ops}
	if r.RunInfo != nil {
		b.Seed, b.Seconds, b.Faults = r.Seed, r.Seconds, r.Faults
	}
	if c, ok := r.Decisive(); ok {
		b.Check, b.Anomaly, b.Summary = c.Name, c.Anomaly, c.Summary
	}
	return b
}

// SaveCampaignRecord writes CampaignFile alone, with the verdict that Judge gives.
func SaveCampaignRecord(dir string, c Campaign) error {
	c.Format, c.Verdict = Format, c.Judge()
	return saveJSON(dir, CampaignFile, c)
}

// SaveCampaign writes a campaign's record, and then every form of it.
func SaveCampaign(dir string, c Campaign) error {
	if err := SaveCampaignRecord(dir, c); err != nil {
		return err
	}
	if err := saveJUnit(dir, campaignSuites(c)); err != nil {
		return err
	}
	if err := writeFile(dir, SummaryFile, markdown(c)); err != nil {
		return err
	}
	return saveCampaignPage(dir, c)
}

// LoadCampaign reads a campaign's record, and sets its Dir to where it is now.
func LoadCampaign(dir string) (Campaign, error) {
	c, err := loadJSON[Campaign](dir, CampaignFile)
	c.Dir = dir
	return c, err
}
