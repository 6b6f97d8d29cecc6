package channel

import (
	"context"
	"crypto/rand"
	"net"

	"github.com/nemesis/nemesis/internal/wire"
)

// Shortcut moves the node's calls to a socket in its own file system, which this machine sees at root, and reports
// whether it could. The first stream stays open, and its end still ends the node. Call it before any other method.
func (n *Node) Shortcut(ctx context.Context, root string) bool {
	// The name is random, so a root that is not the node's has no such file.
	path := "/dev/nemesis-" + rand.Text()
	listening, _, err := n.open(ctx, "open a socket", wire.Request{Op: wire.Shortcut, Socket: path})
	if err != nil {
		return false
	}
	defer listening.Close()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", root+path)
	if err != nil {
		return false
	}
	// The agent says when it has taken the connection, and the file is gone.
	defer context.AfterFunc(ctx, func() { listening.Close() })()
	if _, err := wire.Receive[wire.Response](listening); err != nil {
		conn.Close()
		return false
	}
	direct, err := wire.Client(conn)
	if err != nil {
		conn.Close()
		return false
	}
	go func() {
		<-n.lifeline.CloseChan()
		direct.Close()
	}()
	n.session = direct
	return true
}
