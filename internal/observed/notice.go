package observed

import "time"

// LongestNotice is how long before a read-only fault the clients may stop writing, for a target's time scale.
func LongestNotice(scale time.Duration) time.Duration { return scale / 4 }
