package verdict

import "time"

// Check is the result of judging one property.
type Check struct {
	// Name is the property, in lower case with hyphens: "linearizability", "agreement".
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Summary is one plain sentence. For a violation it has the nodes, values and times.
	Summary string `json:"summary"`
	// Anomaly names the kind of violation, such as "stale read". It holds no
	// values, so that campaigns can group equal failures by it.
	Anomaly  string    `json:"anomaly,omitempty"`
	Figures  []Figure  `json:"figures,omitempty"`
	Notes    []string  `json:"notes,omitempty"`
	Evidence *Evidence `json:"evidence,omitempty"`
	// Levels says which of a family of consistency models the history meets, the weakest first.
	Levels []Level `json:"levels,omitempty"`
	// Suspect marks an inconclusive result that may hide a violation, such as an
	// answer that could not be read. Other runs that pass do not make up for it.
	Suspect bool `json:"suspect,omitempty"`
}

// LostWrite is the Anomaly, in any check, of an acknowledged write that is gone.
const LostWrite = "lost write"

// Liveness is the Anomaly of a cluster that makes no progress although it should.
const Liveness = "liveness"

// Figure is something that a check measured, such as instances judged.
type Figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	// Bound is the textbook figure in words, if there is one.
	Bound string `json:"bound,omitempty"`
}

// Level is a consistency model, and whether a history meets it.
type Level struct {
	Name string `json:"name"`
	Met  bool   `json:"met"`
}

// Picture says how a report draws evidence.
type Picture string

// The pictures.
const (
	Operations Picture = "operations"  // a lane per client, a bar per operation
	Decisions  Picture = "decisions"   // a lane per node, with what it proposed and decided
	Leaders    Picture = "leaders"     // a lane per node, with whom it named over time
	Locks      Picture = "locks"       // a lane per client, a bar for each time it held the lock
	LostWrites Picture = "lost-writes" // acknowledged writes, and the read that lacks them
	Nodes      Picture = "nodes"       // a lane per node, with its exits or its silence
	// Transactions has a box for each culprit, with its Steps, and an arrow for each Edge.
	Transactions Picture = "transactions"
)

// Evidence is the small part of a history that shows a violation.
type Evidence struct {
	Picture Picture `json:"picture"`
	// Subject is what the marks are about: "key 3", "instance 12".
	Subject string `json:"subject,omitempty"`
	// At is the moment when the contradiction was complete.
	At    time.Duration `json:"at"`
	Marks []Mark        `json:"marks"`
	// Edges lead from each culprit to the next. In a cycle, the last leads back to the first.
	Edges []Edge `json:"edges,omitempty"`
	// Meaning explains the kind of anomaly to someone who has never heard of it.
	Meaning string `json:"meaning,omitempty"`
	// Porcupine is porcupine's own page for the same operations, with all text escaped.
	Porcupine string `json:"-"`
}

// Mark is one bar of a picture, or a point if it starts where it ends.
type Mark struct {
	Lane  string        `json:"lane"` // "client 4", "n2"
	Node  string        `json:"node,omitempty"`
	Label string        `json:"label"` // "write 17", "decided 3"
	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
	// Outcome is "ok", "fail" or "unknown" for an operation, else empty.
	// An unknown operation stays open after End.
	Outcome string `json:"outcome,omitempty"`
	// Culprit marks a side of the contradiction, and Note says in a few words why.
	Culprit bool   `json:"culprit,omitempty"`
	Note    string `json:"note,omitempty"`
	// Line is where the history file has it, counting from 1.
	Line int `json:"line,omitempty"`
	// Name is what the sentences call a transaction, such as "T1", and Steps are its reads and writes.
	Name  string `json:"name,omitempty"`
	Steps []Step `json:"steps,omitempty"`
}

// Step is a read or a write of a transaction.
type Step struct {
	Text string `json:"text"` // "append 5 to key 3"
	// Culprit marks one that the violation rests on, and Edges are the places in Evidence.Edges of those that it causes.
	Culprit bool  `json:"culprit,omitempty"`
	Edges   []int `json:"edges,omitempty"`
}

// Edge says that one transaction must come before another.
type Edge struct {
	// From and To are places in Evidence.Marks.
	From int `json:"from"`
	To   int `json:"to"`
	// Kind is the usual short name: "ww", "wr", "rw", "process" or "realtime".
	Kind string `json:"kind"`
	// Why is a sentence that gives the reason.
	Why string `json:"why"`
}
