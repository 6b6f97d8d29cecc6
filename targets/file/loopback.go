package file

import (
	"context"
	"io"
	"net"

	"github.com/nemesis/nemesis/cluster"
)

// forward opens a loopback port that leads to a port of a node, until ctx ends.
func forward(ctx context.Context, node cluster.Node, p port) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(ctx, outer, node, p)
		}
	}()
	return listener.Addr().String(), nil
}

func relay(ctx context.Context, outer net.Conn, node cluster.Node, p port) {
	defer outer.Close()
	inner, err := node.Dial(ctx, int(p))
	if err != nil {
		return
	}
	defer inner.Close()
	defer context.AfterFunc(ctx, func() { outer.Close(); inner.Close() })()
	go func() {
		_, _ = io.Copy(inner, outer) // either end's failure shows as a closed connection
		if half, ok := inner.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		} else {
			inner.Close()
		}
	}()
	_, _ = io.Copy(outer, inner)
}
