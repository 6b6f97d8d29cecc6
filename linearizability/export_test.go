package linearizability

import "flag"

var histories = flag.Int("histories", 6000, "how many random histories to compare with porcupine")

// Histories is the size of the random tests.
func Histories() int { return *histories }
