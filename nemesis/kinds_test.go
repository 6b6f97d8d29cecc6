package nemesis

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheManualListsEveryKind(t *testing.T) {
	page, err := os.ReadFile("../docs/faults.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range Kinds() {
		row := fmt.Sprintf("| `%s` | %s | %s |", d.Kind, d.Summary, map[bool]string{false: "all", true: "message nodes"}[d.Messages])
		if !strings.Contains(string(page), row) {
			t.Errorf("docs/faults.md lacks the row\n%s", row)
		}
	}
}
