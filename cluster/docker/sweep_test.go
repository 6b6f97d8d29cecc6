//go:build linux

package docker

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/nemesis/nemesis/cluster"
)

func deadOwner(t *testing.T) string {
	child := exec.Command("true")
	must(t, child.Run())
	return ownerOf(child.Process.Pid)
}

func TestOnlyAbandonedClustersAreSwept(t *testing.T) {
	zombie := exec.Command("true")
	must(t, zombie.Start())
	defer func() { _ = zombie.Wait() }()
	eventually(t, "a zombie counts as alive", func() bool { return knownDead(ownerOf(zombie.Process.Pid)) })

	running := []container.Summary{{State: container.StateRunning}}
	created := []container.Summary{{State: container.StateCreated}}
	now, old := time.Now(), time.Now().Add(-2*abandonedAfter)
	for name, c := range map[string]struct {
		holdings
		want bool
	}{
		"alive":                  {holdings{owner: ownerOf(os.Getpid()), created: now, containers: created}, false},
		"alive for days":         {holdings{owner: ownerOf(os.Getpid()), created: old, containers: running}, false},
		"dead":                   {holdings{owner: deadOwner(t), created: now, containers: running}, true},
		"elsewhere, launching":   {holdings{owner: "elsewhere/4194304", created: now}, false},
		"elsewhere, running":     {holdings{owner: "elsewhere/4194304", created: old, containers: running}, false},
		"elsewhere, idle a day":  {holdings{owner: "elsewhere/4194304", created: old, containers: created}, true},
		"label of another shape": {holdings{owner: place() + "/-1", created: now}, false},
	} {
		if got := c.abandoned(); got != c.want {
			t.Errorf("%s: abandoned is %v", name, got)
		}
	}
}

func TestCleanRemovesOnlyWhatIsOursAndUnused(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	engine := *testEngine(t)
	engine.scope = newScope()
	t.Cleanup(func() {
		clusters, _ := engine.survey(context.Background(), engine.labelled(ownerLabel))
		for _, found := range clusters {
			_ = engine.remove(context.Background(), found)
		}
		_, _ = engine.Clean(context.Background(), false)
	})
	image := func(name string) string {
		writeFiles(t, dir, map[string]string{name + "/Dockerfile": "FROM scratch\nENV NAME=" + engine.scope + name + "\n"})
		ref, err := engine.buildDockerfile(ctx, filepath.Join(dir, name, "Dockerfile"), filepath.Join(dir, name))
		must(t, err)
		return ref
	}
	// leave makes a network and a container that was never started.
	leave := func(suffix, owner, image string) string {
		name := engine.scope + suffix
		labels := map[string]string{engine.label(ownerLabel): owner, engine.label(clusterLabel): name}
		_, err := engine.client.NetworkCreate(ctx, name, client.NetworkCreateOptions{Internal: true, Labels: labels})
		must(t, err)
		_, err = engine.client.ContainerCreate(ctx, client.ContainerCreateOptions{
			Name: name + "-n1", Config: &container.Config{Image: image, Cmd: []string{cluster.Self}, Labels: labels},
		})
		must(t, err)
		return name
	}
	used, unused := image("used"), image("unused")
	dead, live, foreign := leave("-dead", deadOwner(t), unused), leave("-live", ownerOf(os.Getpid()), used), leave("-foreign", "elsewhere/4194304", used)
	usersTag := engine.scope + "-users:latest"
	_, err := engine.client.ImageTag(ctx, client.ImageTagOptions{Source: unused, Target: usersTag})
	must(t, err)

	want := Cleaned{Containers: []string{dead + "-n1"}, Networks: []string{dead}, Images: []string{unused}, KeptClusters: []string{foreign, live}, KeptImages: []string{used}}
	for _, dryRun := range []bool{true, false} {
		got, err := engine.Clean(ctx, dryRun)
		must(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("with dryRun %v\ngot  %+v\nwant %+v", dryRun, got, want)
		}
	}
	if left := held(t, &engine, engine.labelled(ownerLabel)); len(left) != 2 || left[dead] != nil {
		t.Errorf("left: %v", left)
	}
	kept, err := engine.client.ImageInspect(ctx, usersTag)
	if err != nil || !slices.Equal(kept.RepoTags, []string{usersTag}) {
		t.Errorf("the user's image has tags %v and error %v", kept.RepoTags, err)
	}
	_, err = engine.client.ImageRemove(ctx, usersTag, client.ImageRemoveOptions{PruneChildren: true})
	must(t, err)
}
