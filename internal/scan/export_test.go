package scan

// CompileEverything compiles what is otherwise compiled at first need. It
// panics at a fault in a phrase or a pattern, and returns the rules they raise.
func CompileEverything() (raised []string) {
	for at := range placeCount {
		phrases().set(at, false)
		phrases().set(at, true)
	}
	for _, n := range needlesOf(^role(0)) {
		n.pattern.match.regexp()
		n.pattern.with.regexp()
		n.pattern.unless.regexp()
		raised = append(raised, n.pattern.rule)
	}
	return raised
}
