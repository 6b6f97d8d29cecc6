package file

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nemesis/nemesis/history"
)

// pointer is a JSON Pointer, as RFC 6901 defines it.
type pointer struct {
	source string
	steps  []string
}

func (p *pointer) UnmarshalText(source []byte) error {
	rest, ok := strings.CutPrefix(string(source), "/")
	if !ok {
		return errors.New("a JSON Pointer has a / before each step, as in /items/0/value")
	}
	p.source = string(source)
	for step := range strings.SplitSeq(rest, "/") {
		p.steps = append(p.steps, strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
	}
	return nil
}

// follow returns what the pointer leads to: a string without its quotes, anything else in JSON.
func (p pointer) follow(document string) (string, error) {
	if p.steps == nil {
		return document, nil
	}
	value := history.Value(document)
	for _, step := range p.steps {
		next := history.Value("")
		if object, err := history.Decode[map[string]history.Value](value); err == nil {
			next = object[step]
		} else if list, err := history.Decode[[]history.Value](value); err == nil {
			if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
				next = list[i]
			}
		}
		if value = next; value == "" {
			return "", fmt.Errorf("there is no %s in %s", p.source, excerpt(document))
		}
	}
	if value[0] == '"' {
		return history.Decode[string](value)
	}
	return string(value), nil
}

func (e *extract) from(answer string) (string, error) {
	answer, err := e.JSON.follow(answer)
	if err != nil {
		return "", err
	}
	if e.Regex != nil {
		groups := e.Regex.FindStringSubmatch(answer)
		if groups == nil {
			return "", fmt.Errorf("%s does not match %s", excerpt(answer), e.Regex)
		}
		answer = groups[min(1, len(groups)-1)]
	}
	if e.Base64 {
		decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(answer))
		if err != nil {
			return "", fmt.Errorf("%s is not base64", excerpt(answer))
		}
		answer = string(decoded)
	}
	return strings.TrimSpace(answer), nil
}

// holds returns the extracted text, or why the condition does not hold.
func (c *condition) holds(r *renderer, answer string) (string, error) {
	got, err := c.from(answer)
	if want := r.text(&c.Equals); err == nil && r.target.doc.Has(&c.Equals) && got != want {
		err = fmt.Errorf("got %s, not %q", excerpt(got), want)
	}
	return got, err
}

// excerpt quotes the start of a node's answer for a message.
func excerpt(answer string) string {
	const most = 160
	if answer = strings.TrimSpace(answer); len(answer) > most {
		return strconv.Quote(answer[:most]) + "..."
	}
	return strconv.Quote(answer)
}
