package workload

// All returns the built-in workloads.
func All() []Workload {
	return []Workload{
		Register,
		Append,
		Set,
		Lock,
		Consensus,
		Election,
		Duel,
		ByzantineAgreement.Workload(),
		Generals.Workload(),
		TRB.Workload(),
		InteractiveConsistency.Workload(),
		WeakIC.Workload(),
	}
}

// Canonical returns the name that nemesis has for a workload, given that name or Maelstrom's.
func Canonical(name string) string {
	if name == "lin-kv" {
		return Register.Name
	}
	return name
}

// Named returns the built-in workload of that name.
func Named(name string) (Workload, bool) {
	for _, w := range All() {
		if w.Name == Canonical(name) {
			return w, true
		}
	}
	return Workload{}, false
}
