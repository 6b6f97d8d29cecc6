package reports

import (
	"bytes"
	"html"

	"github.com/nemesis/nemesis/history"
)

func saveRunPage(dir string, r Result, _ *history.History) error {
	var text bytes.Buffer
	Summary(&text, r)
	return savePlainPage(dir, text.String())
}

func saveCampaignPage(dir string, c Campaign) error {
	var text bytes.Buffer
	CampaignSummary(&text, c)
	return savePlainPage(dir, text.String())
}

func savePlainPage(dir, text string) error {
	return writeFile(dir, HTMLFile, []byte(`<!doctype html><meta charset="utf-8"><pre>`+html.EscapeString(text)+"</pre>"))
}
