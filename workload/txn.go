package workload

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/isolation"
	"github.com/nemesis/nemesis/verdict"
)

// TxnListAppend runs transactions that append unique elements to lists and read them.
var TxnListAppend = Workload{
	Name:       "txn-list-append",
	Summary:    "transactions that append to lists and read them, which shows the anomalies of each isolation level",
	Calls:      txnCalls,
	Models:     isolationModels,
	Recognizes: isolation.IsListAppend,
	Start:      func(env *Env) Driver { return newTxns(env, MicroAppend) },
	Check:      checkTxns,
}

// TxnRWRegister runs transactions that write unique values to registers and read them.
// A write hides the one before it, so this finds less than TxnListAppend does.
var TxnRWRegister = Workload{
	Name:       "txn-rw-register",
	Summary:    "transactions that write and read registers, for systems that have no lists",
	Calls:      txnCalls,
	Models:     isolationModels,
	Recognizes: isolation.IsRegister,
	Start:      func(env *Env) Driver { return newTxns(env, MicroWrite) },
	Check:      checkTxns,
}

var (
	txnCalls        = []Call{{F: history.Txn, Fields: []string{"txn"}, Result: "txn"}}
	isolationModels = Models{Names: isolation.Models(), Implies: isolation.Implies}
)

// By default a few keys make transactions meet, and short lists keep the history small.
const (
	usualKeyCount     = 5
	usualTxnLength    = 4
	usualWritesPerKey = 32
)

// txns drives transactions whose mutation is an append or a write.
type txns struct {
	transactor
	mutation string
	longest  int

	// drawing makes the choice of a key and the count of its writes one step, so that none gets too many.
	drawing sync.Mutex
	keys    *keys

	noting sync.Mutex
	// acknowledged has each key's writes, and replaced the values that a transaction saw in a register and then overwrote.
	acknowledged map[history.Value][]history.Value
	replaced     map[history.Value]bool
	// caughtUp says, for each copy that the final reads have reached, whether one found it up to date. It is nil until they begin.
	caughtUp map[keyCopy]bool
}

// keyCopy is a key as one node shows it.
type keyCopy struct {
	node string
	key  history.Value
}

func newTxns(env *Env, mutation string) *txns {
	t := &txns{
		mutation: mutation, longest: cmp.Or(env.MaxTxnLength, usualTxnLength),
		acknowledged: map[history.Value][]history.Value{}, replaced: map[history.Value]bool{},
		keys: newKeys(cmp.Or(env.KeyCount, usualKeyCount), cmp.Or(env.MaxWritesPerKey, usualWritesPerKey)),
	}
	t.transactor = newTransactor(env, t, history.Txn)
	return t
}

func (t *txns) next(rng *rand.Rand, reads, writes bool) Request {
	const (
		canaries = 0.02 // the share of writes that go to a key of their own, where nothing hides their loss
		lookBack = 0.08 // the share of reads that go to any of the latest keys
	)
	t.drawing.Lock()
	defer t.drawing.Unlock()
	var steps []MicroOp
	for length := 1 + rng.IntN(t.longest); len(steps) < length; {
		key := t.keys.hot(rng).key
		if reads && (!writes || rng.IntN(2) == 0) {
			if rng.Float64() < lookBack {
				key = t.keys.recent(rng)
			}
			steps = append(steps, MicroOp{MicroRead, key, history.Null})
			continue
		}
		if rng.Float64() < canaries {
			key = t.keys.fresh()
		} else if reads && t.mutation == MicroWrite && len(steps)+1 < t.longest && rng.IntN(2) == 0 {
			// Only a read just before it tells which write of a register this one follows.
			steps = append(steps, MicroOp{MicroRead, key, history.Null})
		}
		t.keys.used(key, "")
		steps = append(steps, t.write(key))
	}
	return txnRequest(steps)
}

func (t *txns) write(key history.Value) MicroOp {
	return MicroOp{t.mutation, key, history.Int(t.env.Unique())}
}

// readsOf returns transactions that read the keys.
func (t *txns) readsOf(keys []history.Value) (reads []history.Value) {
	for chunk := range slices.Chunk(keys, t.longest) {
		var steps []MicroOp
		for _, key := range chunk {
			steps = append(steps, MicroOp{MicroRead, key, history.Null})
		}
		reads = append(reads, history.ValueOf(steps))
	}
	return reads
}

func (t *txns) latest() []history.Value { return t.readsOf(t.keys.latest()) }

func (t *txns) result(r Request, answer history.Value) (history.Value, error) {
	return completedTxn(r.Txn(), answer, t.mutation == MicroAppend)
}

func (t *txns) note(op history.Op) {
	if op.Outcome != history.OK {
		return
	}
	steps := Request{Value: op.Output}.Txn()
	t.noting.Lock()
	defer t.noting.Unlock()
	for i, step := range steps {
		if step.F != MicroRead {
			t.acknowledged[step.Key] = append(t.acknowledged[step.Key], step.Value)
			for _, earlier := range steps[:i] {
				if step.F == MicroWrite && earlier.Key == step.Key {
					t.replaced[earlier.Value] = true
				}
			}
		} else if at := (keyCopy{op.Node, step.Key}); t.caughtUp != nil && !t.caughtUp[at] {
			t.caughtUp[at] = t.upToDate(step)
		}
	}
}

// upToDate reports whether a read may have every acknowledged write. It must
// be false of any read that the check would doubt, or a node that only lags would not pass.
func (t *txns) upToDate(read MicroOp) bool {
	if t.mutation == MicroWrite && read.Value != history.Null {
		return !t.replaced[read.Value]
	}
	list := slices.Sorted(read.Value.Elements())
	return !slices.ContainsFunc(t.acknowledged[read.Key], func(v history.Value) bool {
		_, shown := slices.BinarySearch(list, v)
		return !shown
	})
}

// Probe writes to a key of its own, so that it hides nothing from the final reads.
func (t *txns) Probe(ctx context.Context, s *Session) history.Op {
	return t.probe(ctx, s, txnRequest([]MicroOp{t.write(t.keys.fresh())}))
}

func (t *txns) Final(ctx context.Context) bool {
	t.noting.Lock()
	t.caughtUp = map[keyCopy]bool{}
	t.noting.Unlock()
	return t.readUntilShown(ctx, t.readsOf(t.keys.all()), t.behind)
}

// behind returns the reads that may yet show a write at some node. If the model allows no stale read, the first has settled that.
func (t *txns) behind() []history.Value {
	if isolationModels.Meets(t.env.Consistency, isolationModels.Names[0]) {
		return nil
	}
	t.noting.Lock()
	defer t.noting.Unlock()
	lags := map[history.Value]bool{}
	for at, caughtUp := range t.caughtUp {
		lags[at.key] = lags[at.key] || !caughtUp
	}
	return t.readsOf(slices.DeleteFunc(t.keys.all(), func(key history.Value) bool { return !lags[key] }))
}

func checkTxns(ctx context.Context, h *history.History, p Params) []verdict.Check {
	checks := isolation.Check(ctx, h, isolation.Options{Models: p.Consistency})
	checks[0] = demandWrites(checks[0], h)
	return checks
}
