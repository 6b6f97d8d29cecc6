// Command benchmark measures nemesis on real nodes, through its command line,
// and prints the tables of docs/performance.md. Run it from the module's root.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/targets/reference"
)

var (
	only    = flag.String("only", "run,bugs,raft,ablation,alone,baseline,correct,shrink", "the parts to run")
	match   = flag.String("match", "", "take only the bugs whose TARGET/BUG has this text")
	runtime = flag.String("runtime", "docker", "where nodes run")
	jobs    = flag.Int("jobs", 1, "how many commands to run at once, in every part but run; the baseline, which mostly waits, runs twice as many")
	budget  = flag.Duration("budget", time.Minute, "the budget of each campaign for a bug; a miss counts as taking that long")
	without = flag.String("without", "", "scenarios to leave out of those campaigns, with ; between them")
	hard    = flag.String("hard", "", "the bugs of raft that the part alone plants, with commas between them; by default, those that the part raft misses")
	alone   = flag.String("alone", "", "in that part, take only the scenarios whose name has this text")
	seeds   = flag.Int("seeds", 3, "campaigns for each bug")
	base    = flag.Int("seed", 1000, "the first campaign's seed; the others' are multiples of it")
	out     = flag.String("out", filepath.Join("nemesis-runs", "benchmark"), "the folder for the binary and the runs")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	build := exec.Command("go", "build", "-o", binary(), "./cmd/nemesis")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		log.Fatal(err)
	}
	// The image is cached before any clock starts.
	nemesis[store.Result]("test", "--target", "paxos", "--faults", "none", "--time-limit", "0.5")
	parts := map[string]func(){
		"run": measureRuns, "baseline": measureBaseline, "correct": measureCorrect, "shrink": measureShrinking, "ablation": measureAblation, "alone": measureAlone,
		"bugs": func() { measureBugs(plantedBugs(reference.All()...)) }, "raft": func() { measureBugs(plantedBugs(raft())) },
	}
	for name := range strings.SplitSeq(*only, ",") {
		if parts[name] == nil {
			log.Fatalf("there is no part %q", name)
		}
		parts[name]()
	}
}

func binary() string { return filepath.Join(*out, "nemesis") }

// nemesis runs a command, and returns its JSON and how long the whole process took.
func nemesis[T any](args ...string) (result T, took time.Duration) {
	cmd := exec.Command(binary(), append(args, "--json", "--runtime", *runtime, "--out", *out)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	start := time.Now()
	stdout, err := cmd.Output()
	took = time.Since(start)
	if bad := json.Unmarshal(stdout, &result); bad != nil {
		log.Fatalf("nemesis %s: %v\n%s", strings.Join(args, " "), cmp.Or(err, bad), &stderr)
	}
	log.Printf("%5.1fs  exit %d  nemesis %s", took.Seconds(), cmd.ProcessState.ExitCode(), strings.Join(args, " "))
	return result, took
}

// each returns do's result for every item, with a few under way at once.
func each[T, R any](jobs int, items []T, do func(T) R) []R {
	results := make([]R, len(items))
	turns := make(chan struct{}, jobs)
	var wg sync.WaitGroup
	for i, item := range items {
		turns <- struct{}{}
		wg.Go(func() {
			results[i] = do(item)
			<-turns
		})
	}
	wg.Wait()
	return results
}

func median[T ~int | ~int64 | ~float64](values []T) T {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func table(title string, columns ...string) {
	fmt.Printf("\n## %s\n\n| %s |\n%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
}

func secs(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
