package docker

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
)

// The labels, each after the engine's scope and a dot.
const (
	// ownerLabel, on containers and networks, is PLACE/PID of the process that made them.
	ownerLabel = "owner"
	// clusterLabel joins a network and its containers.
	clusterLabel = "cluster"
	// imageLabel marks the images that we built.
	imageLabel = "image"
)

func (e *Engine) label(name string) string { return e.scope + "." + name }

// place names the set of processes whose ids mean the same as ours do. If the
// system does not say, it is random, and so nobody takes us for dead.
var place = sync.OnceValue(func() string {
	id, err := processSpace()
	if err != nil {
		id = rand.Text()
	}
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%x", sum[:8])
})

func ownerOf(pid int) string { return fmt.Sprintf("%s/%d", place(), pid) }

func (e *Engine) ownerLabels(clusterName string) map[string]string {
	return map[string]string{e.label(ownerLabel): ownerOf(os.Getpid()), e.label(clusterLabel): clusterName}
}

// knownDead reports whether an owner has surely ended. One on another machine
// or in another PID namespace is never known dead.
func knownDead(owner string) bool {
	where, number, _ := strings.Cut(owner, "/")
	pid, err := strconv.Atoi(number)
	return err == nil && pid > 0 && where == place() && ended(pid)
}
