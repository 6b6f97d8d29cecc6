// Package verdict owns the four answers that nemesis gives, and the result of
// one check with its evidence.
package verdict

import (
	"fmt"
	"slices"
)

// Verdict is the answer of a check, a run or a campaign. The zero value is
// Inconclusive: a result that nobody filled in must not pass.
type Verdict uint8

// The verdicts.
const (
	// Inconclusive: a checker ran out of budget, or the run did too little.
	Inconclusive Verdict = iota
	// Valid: every check held, and the run did enough for that to mean something.
	Valid
	// Violation: a check failed, with evidence.
	Violation
	// Error: bad usage, bad input, or the harness could not do its job.
	Error
)

var names = []string{Inconclusive: "inconclusive", Valid: "valid", Violation: "violation", Error: "error"}

func (v Verdict) String() string { return names[v] }

// MarshalText writes the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict's name.
func (v *Verdict) UnmarshalText(text []byte) error {
	i := slices.Index(names, string(text))
	if i < 0 {
		return fmt.Errorf("unknown verdict %q: use valid, violation, error or inconclusive", text)
	}
	*v = Verdict(i)
	return nil
}

// ExitCode is the process's exit status for the verdict.
func (v Verdict) ExitCode() int {
	return [...]int{Valid: 0, Violation: 1, Error: 2, Inconclusive: 3}[v]
}

// Combine returns the verdict that outranks the others, in the order
// violation, error, inconclusive, valid. No verdicts at all is Inconclusive.
func Combine(verdicts ...Verdict) Verdict {
	for _, v := range []Verdict{Violation, Error, Inconclusive, Valid} {
		if slices.Contains(verdicts, v) {
			return v
		}
	}
	return Inconclusive
}

// Of combines the verdicts of checks.
func Of(checks []Check) Verdict {
	verdicts := make([]Verdict, len(checks))
	for i, c := range checks {
		verdicts[i] = c.Verdict
	}
	return Combine(verdicts...)
}
