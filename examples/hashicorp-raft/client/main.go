// Command client is the store's client program for nemesis: it reads one
// operation from each line of its input, and writes a line with the answer.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
)

type request struct {
	Type                 string
	Address              string // of init
	Key, Value, From, To int64
}

type reply struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value,omitempty"`
	Code  int             `json:"code,omitempty"`
	Text  string          `json:"text,omitempty"`
}

// Maelstrom's error codes. Only the last leaves the outcome unknown.
const (
	unavailable = 11
	keyMissing  = 20
	mismatch    = 22
	crash       = 13
)

func main() {
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var address string
	for {
		var r request
		if err := input.Decode(&r); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		answer := reply{Type: "init_ok"}
		var err error
		if r.Type == "init" {
			address = r.Address
		} else if answer, err = call(address, r); err != nil {
			answer = reply{Type: "error", Code: crash, Text: err.Error()}
		}
		if err := output.Encode(answer); err != nil {
			log.Fatal(err)
		}
	}
}

func call(address string, r request) (reply, error) {
	method, url, body := http.MethodGet, fmt.Sprintf("http://%s/kv/%d", address, r.Key), ""
	switch r.Type {
	case "write":
		method, body = http.MethodPut, fmt.Sprint(r.Value)
	case "cas":
		method, url, body = http.MethodPost, url+"/cas", fmt.Sprintf(`{"from": %d, "to": %d}`, r.From, r.To)
	}
	// net/http repeats only a GET by itself, and a repeated read does no harm.
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch response.StatusCode {
	case http.StatusOK:
		return reply{Type: r.Type + "_ok", Value: text}, err
	case http.StatusNotFound:
		return reply{Type: "error", Code: keyMissing}, nil
	case http.StatusConflict:
		return reply{Type: "error", Code: mismatch, Value: text}, err
	case http.StatusServiceUnavailable:
		return reply{Type: "error", Code: unavailable, Text: string(text)}, nil
	}
	return reply{}, fmt.Errorf("%s: %s", response.Status, text)
}
