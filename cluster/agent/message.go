//go:build linux

package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/nemesis/nemesis/internal/protocol"
)

// initClient is the sender of init.
const initClient = "c0"

// message is a line, with the little that the agent reads of it. Its fields share the line's memory.
type message struct {
	line       []byte
	dest, kind string
	// The body is line[bodyFrom:bodyTo].
	bodyFrom, bodyTo int
}

// parseMessage accepts a JSON object with a dest and a body. What the body holds is the nodes' own affair.
func parseMessage(line []byte) (m message, ok bool) {
	if !json.Valid(line) {
		return message{}, false
	}
	text := unsafe.String(unsafe.SliceData(line), len(line))
	dest, body := gjson.Get(text, "dest"), gjson.Get(text, "body")
	if dest.Str == "" || !body.Exists() {
		return message{}, false
	}
	return message{line: line, dest: dest.Str, kind: gjson.Get(body.Raw, "type").Str, bodyFrom: body.Index, bodyTo: body.Index + len(body.Raw)}, true
}

func (m message) body() []byte { return m.line[m.bodyFrom:m.bodyTo] }

func (m message) withBody(body []byte) message {
	m.line = slices.Concat(m.line[:m.bodyFrom], body, m.line[m.bodyTo:])
	m.bodyTo = m.bodyFrom + len(body)
	return m
}

// trimLine drops what some runtimes and editors put around a line: a byte order mark, and a line that is only space.
func trimLine(line []byte) []byte {
	line = bytes.TrimPrefix(line, []byte("\xef\xbb\xbf"))
	if len(bytes.TrimSpace(line)) == 0 {
		return nil
	}
	return line
}

func initLine(self string, names []string) []byte {
	return protocol.Line(initClient, self, protocol.Body{Type: "init", MsgID: 1, NodeID: self, NodeIDs: names})
}

// refusal returns the error 11 that answers a request, or nil for a line that wants no answer.
func refusal(self string, request []byte) []byte {
	src, id := gjson.GetBytes(request, "src"), gjson.GetBytes(request, "body.msg_id")
	if src.Type != gjson.String || id.Type != gjson.Number {
		return nil
	}
	name, _ := json.Marshal(self) // a string always encodes
	return fmt.Appendf(nil, `{"src":%s,"dest":%s,"body":{"type":"error","in_reply_to":%s,"code":%d,"text":"temporarily unavailable"}}`,
		name, src.Raw, id.Raw, protocol.Unavailable)
}
