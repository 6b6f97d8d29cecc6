package harness_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/nemesis/nemesis/harness"
)

func ExampleRun() {
	options := harness.Options{Bug: "stale-read", TimeLimit: 5 * time.Second, Site: harness.Site{Runtime: "local"}}
	if err := options.Open("paxos"); err != nil {
		log.Fatal(err)
	}
	result, err := harness.Run(context.Background(), options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict, result.Report)
}
