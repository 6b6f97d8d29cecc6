package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
)

// abandonedAfter is the age at which a cluster with no running container is
// swept whoever owns it. Only a launch is in that state, and none takes so long.
const abandonedAfter = 24 * time.Hour

// Cleaned is what Clean did.
type Cleaned struct {
	// Containers, Networks and Images are the names of what it removed.
	Containers []string `json:"containers"`
	Networks   []string `json:"networks"`
	Images     []string `json:"images"`
	// KeptClusters have an owner that is alive, or is not known to be dead.
	KeptClusters []string `json:"kept_clusters"`
	// KeptImages are in use, or may be about to be.
	KeptImages []string `json:"kept_images"`
}

// Clean removes the containers and networks of dead runs, and the images that
// nemesis built and no run uses. With dryRun it only says what it would remove.
func (e *Engine) Clean(ctx context.Context, dryRun bool) (Cleaned, error) {
	cleaned := Cleaned{[]string{}, []string{}, []string{}, []string{}, []string{}}
	// Images are listed first. A launch makes its network before it looks for
	// its image, so the survey sees every launch that has picked one of these.
	images, err := e.client.ImageList(ctx, client.ImageListOptions{Filters: e.labelled(imageLabel)})
	if err != nil {
		return cleaned, err
	}
	clusters, err := e.survey(ctx, e.labelled(ownerLabel))
	if err != nil {
		return cleaned, err
	}

	used, launching := map[string]bool{}, false
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		found := clusters[name]
		if !found.abandoned() {
			cleaned.KeptClusters = append(cleaned.KeptClusters, name)
			launching = launching || len(found.containers) == 0 && time.Since(found.created) < time.Hour
			for _, c := range found.containers {
				used[c.ImageID] = true
			}
			continue
		}
		if !dryRun {
			if err := e.remove(ctx, found); err != nil {
				errs = append(errs, err)
				continue
			}
		}
		for _, c := range found.containers {
			cleaned.Containers = append(cleaned.Containers, containerName(c))
		}
		if found.network != "" {
			cleaned.Networks = append(cleaned.Networks, name)
		}
	}

	// Children go before their parents: a node image is built on a Dockerfile's.
	slices.SortFunc(images.Items, func(a, b image.Summary) int {
		return cmp.Or(cmp.Compare(b.Labels[e.label(imageLabel)], a.Labels[e.label(imageLabel)]), cmp.Compare(b.Created, a.Created))
	})
	for _, found := range images.Items {
		for _, name := range e.ourNames(found) {
			var err error
			keep := launching || used[found.ID]
			if !keep && !dryRun {
				_, err = e.client.ImageRemove(ctx, name, client.ImageRemoveOptions{PruneChildren: true})
			}
			switch {
			case keep || errdefs.IsConflict(err):
				cleaned.KeptImages = append(cleaned.KeptImages, name)
			case err == nil || errdefs.IsNotFound(err):
				cleaned.Images = append(cleaned.Images, name)
			default:
				errs = append(errs, err)
			}
		}
	}
	return cleaned, errors.Join(errs...)
}

// ourNames returns the names by which to remove an image. A user's own tag
// stays, even on an image that has our label because it was built from ours.
func (e *Engine) ourNames(found image.Summary) []string {
	tags := slices.DeleteFunc(slices.Clone(found.RepoTags), func(tag string) bool { return tag == "<none>:<none>" })
	if len(tags) == 0 {
		return []string{found.ID}
	}
	return slices.DeleteFunc(tags, func(tag string) bool { return !strings.HasPrefix(tag, e.repository("")) })
}

// sweep removes what dead runs left. What it cannot remove is no reason to
// fail a run; Clean reports it.
func (e *Engine) sweep(ctx context.Context) {
	clusters, _ := e.survey(ctx, e.labelled(ownerLabel))
	for _, found := range clusters {
		if found.abandoned() {
			_ = e.remove(ctx, found)
		}
	}
}

// holdings is what one cluster has in the engine.
type holdings struct {
	owner      string
	created    time.Time // of its newest part
	network    string    // an id, or empty
	containers []container.Summary
}

func (h *holdings) abandoned() bool {
	idle := !slices.ContainsFunc(h.containers, func(c container.Summary) bool {
		return c.State == container.StateRunning || c.State == container.StatePaused
	})
	return knownDead(h.owner) || idle && time.Since(h.created) > abandonedAfter
}

// labelled selects by a label, given as NAME or NAME=VALUE.
func (e *Engine) labelled(label string) client.Filters {
	return make(client.Filters).Add("label", e.label(label))
}

// survey returns the matching containers, started or not, and networks, by cluster.
func (e *Engine) survey(ctx context.Context, filters client.Filters) (map[string]*holdings, error) {
	networks, err := e.client.NetworkList(ctx, client.NetworkListOptions{Filters: filters})
	if err != nil {
		return nil, err
	}
	containers, err := e.client.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: filters})
	if err != nil {
		return nil, err
	}
	clusters := map[string]*holdings{}
	note := func(labels map[string]string, created time.Time) *holdings {
		name := labels[e.label(clusterLabel)]
		if clusters[name] == nil {
			clusters[name] = &holdings{owner: labels[e.label(ownerLabel)]}
		}
		if created.After(clusters[name].created) {
			clusters[name].created = created
		}
		return clusters[name]
	}
	for _, n := range networks.Items {
		note(n.Labels, n.Created).network = n.ID
	}
	for _, c := range containers.Items {
		found := note(c.Labels, time.Unix(c.Created, 0))
		found.containers = append(found.containers, c)
	}
	return clusters, nil
}

// remove takes a cluster out of the engine. Others may be removing it too.
func (e *Engine) remove(ctx context.Context, found *holdings) error {
	errs := make([]error, len(found.containers))
	var wg sync.WaitGroup
	for i, c := range found.containers {
		wg.Go(func() {
			if err := e.removeContainer(ctx, c.ID); err != nil {
				errs[i] = fmt.Errorf("remove container %s: %w", containerName(c), err)
			}
		})
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil || found.network == "" {
		return err
	}
	if _, err := e.client.NetworkRemove(ctx, found.network, client.NetworkRemoveOptions{}); err != nil {
		// The loser of two removals gets an error that depends on the engine's version.
		if _, gone := e.client.NetworkInspect(ctx, found.network, client.NetworkInspectOptions{}); !errdefs.IsNotFound(gone) {
			return fmt.Errorf("remove network: %w", err)
		}
	}
	return nil
}

// removeContainer returns once the container is gone. A conflict means that
// the engine is already removing it, because its agent has exited.
func (e *Engine) removeContainer(ctx context.Context, id string) error {
	for {
		_, err := e.client.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		if err == nil || errdefs.IsNotFound(err) {
			return nil
		}
		if !errdefs.IsConflict(err) {
			return err
		}
		select {
		case <-time.After(25 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}

func containerName(c container.Summary) string {
	if len(c.Names) == 0 {
		return c.ID
	}
	return strings.TrimPrefix(c.Names[0], "/")
}
