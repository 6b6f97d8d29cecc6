package file

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nemesis/nemesis/targets"
)

// TestMain lets the test binary be a client program, which writes what the node answers to each request.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "client" {
		os.Exit(m.Run())
	}
	for input := json.NewDecoder(os.Stdin); ; {
		var request programInit
		if input.Decode(&request) != nil {
			return
		}
		response, err := http.Get("http://" + os.Args[2] + "/" + request.Type)
		if err != nil || response.StatusCode != http.StatusOK {
			fmt.Fprintln(os.Stderr, "giving up")
			os.Exit(3)
		}
		_, _ = io.Copy(os.Stdout, response.Body)
		response.Body.Close()
	}
}

func programTarget(t *testing.T, handler http.HandlerFunc) (*target, *targets.Live) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	target := parsed(t, head+fmt.Sprintf(`client: {program: {port: 1, command: [%q, client, "{{.Loopback}}"]}}`, self))
	return target, serve(t, target, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/init" {
			fmt.Fprintln(w, `{"type": "init_ok"}`)
		} else {
			handler(w, r)
		}
	})
}

func TestProgramAnswers(t *testing.T) {
	lines := make(chan string, 1)
	target, live := programTarget(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, <-lines, "\r\n") })
	client := open(t, target, live)
	for _, c := range [][2]string{
		{`{"type": "read_ok", "in_reply_to": 2, "value": 5}`, "ok:5"},
		{"\n" + `{"type": "read_ok", "value": "5"}`, "ok:5"},
		{`{"type": "error", "code": 20}`, "ok:null"},
		{`{"type": "error", "code": 11}`, "fail"},
		{`{"type": "error", "code": 13}`, "unknown"},
		{`{"type": "read_ok", "in_reply_to": 2, "value": 5}`, "unreadable"},
		{`{"type": "write_ok"}`, "unreadable"},
		{`connected!`, "unreadable"},
	} {
		lines <- c[0]
		if got := outcome(client.Invoke(t.Context(), read)); got != c[1] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}

func TestAProgramThatHangsIsKilled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	target, live := programTarget(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
		close(hungUp)
	})
	if got := outcome(open(t, target, live).Invoke(ctx, write)); got != "unknown" {
		t.Errorf("got %s", got)
	}
	select {
	case <-hungUp:
	case <-time.After(time.Minute):
		t.Error("its connection is still open")
	}
}

func TestAProgramThatExitsIsQuoted(t *testing.T) {
	target, live := programTarget(t, http.NotFound)
	err := target.Ready(t.Context(), live, live.Cluster[0])
	if err == nil || !strings.Contains(err.Error(), `the client program ended with exit status 3: "giving up"`) {
		t.Errorf("got %v", err)
	}
}
