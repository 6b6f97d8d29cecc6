package file

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/internal/nodehttp"
)

// maxAnswer bounds what a client reads of one answer.
const maxAnswer = 16 << 20

// httpConn reads whole responses from one node. It follows no redirect.
type httpConn struct{ transport nodehttp.Transport }

func newHTTPConn(node cluster.Node, p port) httpConn { return httpConn{nodehttp.New(node, int(p))} }

func (c httpConn) Close() error {
	c.transport.CloseIdleConnections()
	return nil
}

type response struct {
	status int
	body   string
}

func (r response) succeeded() bool { return r.status/100 == 2 }

func (r response) err() error { return fmt.Errorf("status %d: %s", r.status, excerpt(r.body)) }

func (c httpConn) do(ctx context.Context, request *http.Request) (response, error) {
	answer, err := c.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxAnswer+1))
	if len(body) > maxAnswer {
		err = fmt.Errorf("the answer is longer than %d MiB", maxAnswer>>20)
	}
	return response{answer.StatusCode, string(body)}, err
}
