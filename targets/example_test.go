package targets_test

import (
	"fmt"
	"log"

	"github.com/nemesis/nemesis/targets/catalog"
)

func Example() {
	target, err := catalog.Find("bully")
	if err != nil {
		log.Fatal(err)
	}
	info := target.Info()
	fmt.Println(info.Nodes, "nodes that survive", info.Model.Faults)
	// Output: 5 nodes that survive [kill message-kill]
}
