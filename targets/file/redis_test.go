package file

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nemesis/nemesis/cluster"
	"github.com/nemesis/nemesis/targets"
	"github.com/nemesis/nemesis/workload"
)

// redisServer gives the answer to a SET, or to a transaction of two commands. With no answer it hangs up.
func redisServer(t *testing.T, answer string, calls *atomic.Int64) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	serve := func(conn net.Conn) {
		defer conn.Close()
		for words := bufio.NewScanner(conn); words.Scan(); {
			switch words.Text() {
			case "hello":
				fmt.Fprint(conn, "-ERR unknown command\r\n")
			case "exec":
				fmt.Fprint(conn, "+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n")
				fallthrough
			case "set":
				calls.Add(1)
				if fmt.Fprint(conn, answer); answer == "" {
					return
				}
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}

func TestRedisAnswers(t *testing.T) {
	const master, replica = "*1\r\n+master\r\n", "*1\r\n+slave\r\n"
	target := parsed(t, head+"client: {redis: {port: 1}}")
	for _, c := range []struct {
		request      workload.Request
		answer, want string
	}{
		{write, "+OK\r\n", "ok:"},
		{write, "-READONLY You can't write against a read only replica.\r\n", "fail"},
		{write, "-LOADING Redis is loading the dataset in memory\r\n", "fail"},
		{write, "-ERR something else\r\n", "unknown"},
		{write, "", "unknown"},
		{read, master + "$1\r\n5\r\n", "ok:5"},
		{read, master + "$-1\r\n", "ok:null"},
		{read, master + "$4\r\nodd!\r\n", `ok:"odd!"`},
		{read, replica + "$1\r\n5\r\n", "fail"},
		{read, master + fmt.Sprintf("$%d\r\n%s\r\n", maxAnswer, strings.Repeat("1", maxAnswer)), "unknown"},
		{cas, master + "$1\r\n1\r\n", "ok:"},
		{cas, master + "$1\r\n9\r\n", "saw:9"},
		{cas, replica + "$1\r\n9\r\n", "fail"},
		{cas, replica + "$1\r\n1\r\n", "ok:"}, // a writable replica did swap
	} {
		var calls atomic.Int64
		node := &fakeNode{member: memberAt(0), address: redisServer(t, c.answer, &calls)}
		client := open(t, target, &targets.Live{Setup: setupOf(target), Cluster: []cluster.Node{node}})
		if got := outcome(client.Invoke(t.Context(), c.request)); got != c.want || calls.Load() != 1 {
			t.Errorf("%s answered with %.40q: got %.40s after %d calls, want %s", c.request.F, c.answer, got, calls.Load(), c.want)
		}
	}
}

func TestARedisReplicaRefusesEveryWrite(t *testing.T) {
	target := parsed(t, head+"client: {redis: {port: 1}}")
	var calls atomic.Int64
	node := &fakeNode{member: memberAt(0), address: redisServer(t, "-READONLY You can't write against a read only replica.\r\n", &calls)}
	client := open(t, target, &targets.Live{Setup: setupOf(target), Cluster: []cluster.Node{node}})
	for i := range int64(3) {
		if got := outcome(client.Invoke(t.Context(), write)); got != "fail" || calls.Load() != i+1 {
			t.Fatalf("write %d: got %s after %d calls", i+1, got, calls.Load())
		}
	}
}
