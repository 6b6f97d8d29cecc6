package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// tailLines is how much of a log an error message shows.
const tailLines = 12

// logs writes each node's output to a file, and remembers its last lines. The agents cap it.
type logs struct {
	mu    sync.Mutex
	files map[string]*os.File
	tails map[string][]string
	err   error
}

func openLogs(dir string, nodes []string) (*logs, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	l := &logs{files: map[string]*os.File{}, tails: map[string][]string{}}
	for _, node := range nodes {
		file, err := os.Create(filepath.Join(dir, node+".log"))
		if err != nil {
			return nil, errors.Join(err, l.close())
		}
		l.files[node] = file
	}
	return l, nil
}

func (l *logs) write(node string, at time.Duration, program, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if file := l.files[node]; file != nil && l.err == nil {
		_, l.err = fmt.Fprintf(file, "%.6f %s %s\n", at.Seconds(), strings.ReplaceAll(program, " ", "_"), text)
	}
	tail := l.tails[node]
	l.tails[node] = append(tail[max(0, len(tail)+1-tailLines):], text)
}

func (l *logs) tail(node string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.tails[node])
}

// close returns the first failure to write.
func (l *logs) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, file := range l.files {
		l.err = cmp.Or(l.err, file.Close())
	}
	l.files = nil
	return l.err
}

// quoteLog returns the end of a log, to follow an error's first line.
func quoteLog(lines []string) string {
	if len(lines) == 0 {
		return "\nIt logged nothing."
	}
	text := "\nIts last log lines:"
	for _, line := range lines[max(0, len(lines)-tailLines):] {
		text += fmt.Sprintf("\n  %.300s", line)
	}
	return text
}
