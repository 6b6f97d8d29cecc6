//go:build !linux

package local

import (
	"context"
	"errors"

	"github.com/nemesis/nemesis/cluster"
)

func launch(context.Context, []string) (cluster.Cluster, error) {
	return nil, errors.New("the local runtime needs Linux: start Docker and use --runtime docker")
}
