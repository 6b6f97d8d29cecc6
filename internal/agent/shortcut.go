//go:build linux

package agent

import (
	"io"
	"net"

	"github.com/hashicorp/yamux"

	"github.com/nemesis/nemesis/internal/wire"
)

// shortcut listens for one connection for as long as its call is open, and then answers the calls that come over that.
func (a *agent) shortcut(call net.Conn, path string) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if respond(call, wire.Response{}, err); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, call) // nothing comes but the end of the stream
		listener.Close()
	}()
	conn, err := listener.AcceptUnix()
	if listener.Close(); err != nil {
		return
	}
	raw := newRawIO(conn)
	if session, err := wire.Server(standardStreams{raw, raw, conn}); err == nil {
		respond(call, wire.Response{}, nil)
		go a.answerAll(session)
	}
}

// answerAll returns when the session ends.
func (a *agent) answerAll(session *yamux.Session) {
	for {
		call, err := session.Accept()
		if err != nil {
			return
		}
		go a.answer(call)
	}
}
