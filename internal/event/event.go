// Package event owns the classes into which the doings of an unmodified node fall:
// its log lines, its file calls, its traffic and its changes of leader.
package event

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Class is a source and a text with its numbers masked, such as "rename: snap/*.db" or "log: became leader at term *".
type Class string

// Source is where events come from.
type Source string

// The sources. All but the last four are calls on files of the data folder.
const (
	Write   Source = "write"
	Sync    Source = "sync"
	Rename  Source = "rename"
	Create  Source = "create"
	Remove  Source = "remove"
	Log     Source = "log"
	Traffic Source = "traffic"
	Leader  Source = "leader"
	Fault   Source = "fault"
)

// Sources lists them all.
var Sources = []Source{Write, Sync, Rename, Create, Remove, Log, Traffic, Leader, Fault}

// The classes that every system has.
const (
	Connection Class = "traffic: connection" // a peer opens a connection to the node
	Burst      Class = "traffic: burst"      // a peer sends it 16 KiB or more at once
	Elected    Class = "leader: elected"     // it is found to be the new leader
	NewTerm    Class = "leader: new term"    // it is found to be in a new term
	FirstWrite Class = "leader: first write" // it acknowledges its first write since it was found to lead
	InForce    Class = "fault: in force"     // the fault before the one that waits has taken effect on it
)

// Gap is the time within which the events of one class in one node count as one sighting.
const Gap = 50 * time.Millisecond

// MostClasses bounds the classes of one run, for a node whose lines are all different.
const MostClasses = 1000

// Sighting is one event in one node, on the history's clock.
type Sighting struct {
	Class Class
	Node  string
	At    time.Duration
}

// Of returns the class with a text that is masked already.
func (s Source) Of(text string) Class { return Class(string(s) + ": " + text) }

// Split returns a class's source and its text.
func (c Class) Split() (Source, string) {
	source, text, _ := strings.Cut(string(c), ":")
	return Source(source), strings.TrimSpace(text)
}

// OnFile reports whether its events are file calls, which only a traced node shows.
func (c Class) OnFile() bool {
	source, _ := c.Split()
	return slices.Contains([]Source{Write, Sync, Rename, Create, Remove}, source)
}

// InNode reports whether the node's agent sees its events. The harness sees the others.
func (c Class) InNode() bool {
	source, _ := c.Split()
	return source != Leader && source != Fault
}

// Takes reports whether a trigger on this class goes off at an event of another: one from the same source, with this text in its own.
func (c Class) Takes(other Class) bool {
	source, text := c.Split()
	otherSource, otherText := other.Split()
	return source == otherSource && strings.Contains(otherText, text)
}

// Clause says what a node did: "n1 renamed snap/db".
func (c Class) Clause(node string) string {
	source, text := c.Split()
	if whole, ok := map[Class]string{
		Connection: "a peer connected to %s", Burst: "%s received a burst of traffic", Elected: "%s became the leader", NewTerm: "%s entered a new term",
		FirstWrite: "%s acknowledged its first write as the leader", InForce: "the fault before hit %s",
	}[c]; ok {
		return fmt.Sprintf(whole, node)
	} else if source == Rename && text == "" {
		return node + " renamed a file"
	} else if source == Log && text == "" {
		return node + " logged a line"
	} else if source == Log {
		return fmt.Sprintf("%s logged %q", node, text)
	}
	verb := map[Source]string{Write: "wrote to", Sync: "synced", Rename: "renamed a file to", Create: "created", Remove: "removed"}[source]
	return fmt.Sprintf("%s %s %s", node, cmp.Or(verb, "had the event "+string(source)), cmp.Or(text, "a file"))
}

var (
	logfmtMessage = regexp.MustCompile(`\b(?:msg|message)="((?:[^"\\]|\\.)*)"`)
	// What is quoted or bracketed is mostly a name, and the names of a system's objects may be random.
	quoted = regexp.MustCompile(`"[^"]*"|\B'[^']*'\B|\[[^][]*[\d\s][^][]*\]|\{[^{}]*\}`)
)

// OfLine returns the class of a line of a log, or "" if it has no word.
func OfLine(line string) Class {
	const mostBytes, mostWords = 400, 10
	var fields struct{ Msg, Message string }
	if strings.HasPrefix(line, "{") && json.Unmarshal([]byte(line), &fields) == nil && fields.Msg+fields.Message != "" {
		line = fields.Msg + fields.Message
	} else if found := logfmtMessage.FindStringSubmatch(line); found != nil {
		line = found[1]
	}
	var words []string
	for word := range strings.FieldsSeq(quoted.ReplaceAllString(line[:min(len(line), mostBytes)], "0")) {
		key, _, isPair := strings.Cut(word, "=")
		switch {
		case isPair && !varies(key):
			word = key + "=*"
		case varies(word):
			word = "*"
		}
		// Masks at the start are the time and the like.
		if word != "*" || len(words) > 0 && words[len(words)-1] != "*" {
			words = append(words, word)
		}
		if len(words) == mostWords {
			break
		}
	}
	if words == nil {
		return ""
	}
	return Log.Of(strings.ToValidUTF8(strings.Join(words, " "), "?"))
}

var (
	pathWord  = regexp.MustCompile(`[0-9A-Za-z]+`)
	mixedCase = regexp.MustCompile(`[a-z][A-Z]|[A-Z]{2}[a-z]`)
	// A name and a number, such as "log12", keep the name.
	numbered = regexp.MustCompile(`^([a-z]*[g-z][a-z]*)[0-9]+$`)
)

// OfFile returns the class of a call on a path below the data folder.
func (s Source) OfFile(path string) Class {
	return s.Of(pathWord.ReplaceAllStringFunc(cmp.Or(path, "."), func(word string) string {
		if varies(word) || mixedCase.MatchString(word) {
			name := numbered.FindStringSubmatch(word)
			if name == nil {
				return "*"
			}
			return name[1] + "*"
		}
		return word
	}))
}

// varies reports whether a word is likely to differ between two lines of one class: a number, a random name, or no word at all.
func varies(word string) bool {
	var small, capitals, capitalPairs int
	afterCapital := false
	for _, r := range word {
		switch {
		case unicode.IsDigit(r) || unicode.IsControl(r):
			return true
		case unicode.IsUpper(r) && afterCapital:
			capitalPairs++
			fallthrough
		case unicode.IsUpper(r):
			capitals++
		case unicode.IsLetter(r):
			small++
		}
		afterCapital = unicode.IsUpper(r)
	}
	return small+capitals == 0 || small > 0 && (capitalPairs > 1 || capitals > 2 && 3*capitals > small+capitals)
}
