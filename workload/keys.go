package workload

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/nemesis/nemesis/history"
)

// keys hands out the integer keys of a store. A few are hot at a time. Each is
// retired after some calls and never written again, which keeps every key's
// history short, and leaves its last value to be missed if it is lost.
type keys struct {
	callsPerKey int

	mu        sync.Mutex
	active    []hotKey
	next      int64
	probed    history.Value
	unwritten []history.Value
	// outages is the count at the latest turn, and turned are the last few keys that turns retired.
	outages int
	turned  []history.Value
}

type hotKey struct {
	// last is the last value that any client saw there.
	key, last history.Value
	calls     int
	// recoveries is how many faults had ended before its latest read began.
	recoveries int
}

func newKeys(hot, callsPerKey int) *keys {
	k := &keys{callsPerKey: callsPerKey}
	for range hot {
		k.active = append(k.active, hotKey{key: k.take(), last: history.Null})
	}
	return k
}

func (k *keys) take() history.Value {
	k.next++
	return history.Int(k.next - 1)
}

// hot returns a key in use.
func (k *keys) hot(rng *rand.Rand) hotKey {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.active[rng.IntN(len(k.active))]
}

// read notes a read of a key that began after so many recoveries.
func (k *keys) read(key history.Value, recoveries int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, h := range k.active {
		if h.key == key {
			k.active[i].recoveries = max(h.recoveries, recoveries)
		}
	}
}

// turn retires about half of the hot keys at each new outage, so that no later write hides what that has lost.
// Any client may be the first to see the outage, so the seed decides which keys, and not that client's own stream.
func (k *keys) turn(outages int, seed uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if outages <= k.outages {
		return
	}
	k.outages = outages
	rng := rand.New(rand.NewPCG(seed, uint64(outages)))
	for i := range k.active {
		if rng.IntN(2) == 0 && k.active[i].last != history.Null {
			k.turned = append(k.turned[max(0, len(k.turned)-3):], k.active[i].key)
			k.active[i] = hotKey{key: k.take(), last: history.Null}
		}
	}
}

// fresh returns a canary: a key for a single write.
func (k *keys) fresh() history.Value {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.take()
}

// recent returns one of the latest keys, hot or not.
func (k *keys) recent(rng *rand.Rand) history.Value {
	k.mu.Lock()
	defer k.mu.Unlock()
	return history.Int(k.next - 1 - rng.Int64N(min(k.next, 16)))
}

// spare returns a key that holds nothing, for a spare client's write. Only a later
// write could hide that the nodes disagree on whether that one happened.
func (k *keys) spare() history.Value {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.unwritten) == 0 {
		return k.take()
	}
	key := k.unwritten[0]
	k.unwritten = k.unwritten[1:]
	return key
}

// giveBack takes a spare key whose write was refused. A long outage would otherwise leave thousands to read at the end.
func (k *keys) giveBack(key history.Value) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unwritten = append(k.unwritten, key)
}

// probe returns the key of the calm phase's writes.
func (k *keys) probe() history.Value {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.probed == "" {
		k.probed = k.take()
	}
	return k.probed
}

// used counts a call on a key, after which it held value, if that is known.
func (k *keys) used(key, value history.Value) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for i := range k.active {
		h := &k.active[i]
		if h.key != key {
			continue
		}
		// A read from before the first write may be noted after it.
		if value != "" && value != history.Null {
			h.last = value
		}
		if h.calls++; h.calls >= k.callsPerKey {
			*h = hotKey{key: k.take(), last: history.Null}
		}
	}
}

// latest returns the keys that outages have just retired, those in use, and the newest of the others.
func (k *keys) latest() (keys []history.Value) {
	const others = 3
	k.mu.Lock()
	defer k.mu.Unlock()
	keys = slices.Clone(k.turned)
	slices.Reverse(keys)
	for _, h := range k.active {
		keys = append(keys, h.key)
	}
	for n, most := k.next-1, len(keys)+others; n >= 0 && len(keys) < most; n-- {
		if !slices.Contains(keys, history.Int(n)) {
			keys = append(keys, history.Int(n))
		}
	}
	return keys
}

// all returns every key so far.
func (k *keys) all() []history.Value {
	k.mu.Lock()
	defer k.mu.Unlock()
	keys := make([]history.Value, k.next)
	for n := range k.next {
		keys[n] = history.Int(n)
	}
	return keys
}
