package history

import "fmt"

// splitKeys moves keys out of the values of a history in which Jepsen wrote
// them as [key value]. On an error it returns the line at fault.
func splitKeys(ops []Op) (int, error) {
	if !keyed(ops) {
		return 0, nil
	}
	for i := range ops {
		op := &ops[i]
		key, input, ok := op.Input.Pair()
		if !ok && op.F != Read {
			return op.Line, fmt.Errorf("the values of this history are [key value], but this %s has %.40s", op.F, op.Input)
		}
		op.Key, op.Input = key, input
		if op.F != Read {
			continue
		}
		op.Input = ""
		if op.Outcome != OK {
			continue
		}
		key, output, ok := op.Output.Pair()
		if !ok || op.Key != "" && key != op.Key {
			return op.Line, fmt.Errorf("the values of this history are [key value], but this read of key %.40s returns %.40s", op.Key, op.Output)
		}
		op.Key, op.Output = key, output
	}
	return 0, nil
}

// keyed decides for the whole file, since one value cannot tell: [1 2] is a
// write of 2 to key 1, a compare-and-set without a key, or a pair in a register.
func keyed(ops []Op) bool {
	allPairs, hasKey, blindReads := true, false, false
	for i := range ops {
		op := &ops[i]
		if op.Key != "" {
			return false
		}
		first, second, isPair := op.Input.Pair()
		switch op.F {
		case Read:
			if isPair && second == Null {
				return true
			}
			blindReads = blindReads || !isPair
			if _, _, ok := op.Output.Pair(); op.Outcome == OK && !ok {
				allPairs = false
			}
		case CAS:
			_, _, nested := second.Pair()
			allPairs = allPairs && nested
			hasKey = hasKey || nested && first != Null && first[0] != '['
		case Write, Append, Add, "acquire", "release":
			allPairs = allPairs && isPair
		default:
			return false
		}
	}
	return allPairs && (hasKey || !blindReads)
}
