//go:build linux

package agent

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"github.com/nemesis/nemesis/internal/wire"
)

// dialPatience is only reached by a paused server whose backlog is full.
const dialPatience = 30 * time.Second

// tunnel joins a call's stream to a TCP port of the node.
func tunnel(call net.Conn, own netip.Addr, port int) {
	conn, err := dialNode(own, port)
	// Sending fails only if the harness is gone.
	if err != nil {
		_ = wire.Send(call, wire.Response{Error: err.Error(), Refused: errors.Is(err, syscall.ECONNREFUSED)})
		return
	}
	_ = wire.Send(call, wire.Response{})
	// Either side's end, or failure, ends the connection.
	go func() {
		_, _ = io.Copy(conn, call)
		conn.Close()
		_, _ = io.Copy(io.Discard, call)
	}()
	_, _ = io.Copy(call, conn)
	conn.Close()
}

// dialNode tries both addresses that a server might have bound.
func dialNode(own netip.Addr, port int) (net.Conn, error) {
	if port == linkPort {
		return nil, fmt.Errorf("port %d is the agent's own", port)
	}
	dialer := net.Dialer{Timeout: dialPatience, KeepAlive: -1}
	conn, err := dialer.Dial("tcp", net.JoinHostPort(own.String(), strconv.Itoa(port)))
	if errors.Is(err, syscall.ECONNREFUSED) {
		return dialer.Dial("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	}
	return conn, err
}
