// Package tail owns the keeping of a program's last output, for an error's message.
package tail

import (
	"strings"
	"sync"
)

// Writer keeps the last Keep bytes that are written to it. It is safe for concurrent use.
type Writer struct {
	Keep int

	mu   sync.Mutex
	text []byte
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p[max(0, len(p)-w.Keep):]...)
	w.text = w.text[max(0, len(w.text)-w.Keep):]
	return len(p), nil
}

// String returns what is kept, without the space around it.
func (w *Writer) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.TrimSpace(string(w.text))
}
