package harness

import (
	"fmt"
	"path/filepath"

	"github.com/nemesis/nemesis/internal/strictyaml"
)

// ReadCampaign reads a campaign file. Its paths count from its own folder.
func ReadCampaign(path string) (Campaign, error) {
	content, err := strictyaml.ReadFile(path)
	if err != nil {
		return Campaign{}, err
	}
	var file struct {
		Format  int     `json:"format,omitempty"`
		Runs    int     `json:"runs,omitempty"`
		Budget  Seconds `json:"budget,omitempty"`
		Targets []Spec  `json:"targets"`
	}
	doc, err := strictyaml.Decode(path, content, &file)
	if file.Format > 1 {
		return Campaign{}, fmt.Errorf("%s has format %d, and this nemesis reads format 1: upgrade nemesis", path, file.Format)
	} else if err != nil {
		return Campaign{}, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Campaign{}, err
	}
	if doc.Has(&file.Runs) && file.Runs < 1 {
		doc.Refuse(&file.Runs, `"runs" must be 1 or more`)
	}
	if len(file.Targets) == 0 {
		doc.Refuse(&file.Targets, "a campaign needs at least one target")
	}
	for i := range file.Targets {
		spec := &file.Targets[i]
		*spec = spec.from(dir)
		if _, err := spec.entry(); err != nil {
			doc.Refuse(spec, "%v", err)
		}
	}
	return Campaign{Entries: file.Targets, Runs: file.Runs, Budget: file.Budget}, doc.Err()
}
