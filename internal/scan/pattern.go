package scan

import (
	"bytes"
	"math/bits"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gatehouse/gatehouse/internal/scan/decode"
	"github.com/gatehouse/gatehouse/internal/scan/phrase"
)

// A pattern finds one kind of attack in values that have some role. It reads
// folded text in lower case.
type pattern struct {
	rule   string
	weight weight
	roles  role
	// needs lists texts, separated by commas, of which every match holds one.
	// Without one, match is neither compiled nor run.
	needs string
	match expression
	// with, if there is one, must match too, anywhere in the value.
	with expression
	// isRunLater asks that match saves a file which the value then runs.
	isRunLater bool
	// unless excuses a value in which it matches.
	unless expression
}

// byteSet sums up which bytes a text holds, one bit for each class of them.
type byteSet uint64

func bytesIn[T string | []byte](text T) (set byteSet) {
	for i := range len(text) {
		c := text[i]
		set |= 1 << (c&0x1F | c&0x40>>1) // letters apart from digits and punctuation
	}
	return set
}

// A needle is one of the texts that a pattern needs.
type needle struct {
	bytes   byteSet
	text    []byte
	pattern *pattern
}

var allPatterns = [][]pattern{commandPatterns, chainPatterns, intrusionPatterns, pathPatterns, injectionPatterns, definitionPatterns}

// needles lists, for each bit of a role, the needles of its patterns, pattern by
// pattern. Each list is made when it is first needed.
var needles = func() (byRole [32]func() []needle) {
	for bit := range byRole {
		byRole[bit] = sync.OnceValue(func() []needle { return needlesOf(1 << bit) })
	}
	return byRole
}()

func needlesOf(as role) (all []needle) {
	for _, table := range allPatterns {
		for i := range table {
			if table[i].roles&as == 0 {
				continue
			}
			for text := range strings.SplitSeq(table[i].needs, ",") {
				all = append(all, needle{bytesIn(text), []byte(text), &table[i]})
			}
		}
	}
	return all
}

// An expression is a regular expression that is compiled when first used.
type expression struct {
	source   string
	once     sync.Once
	compiled *regexp.Regexp
}

func (e *expression) regexp() *regexp.Regexp {
	e.once.Do(func() { e.compiled = regexp.MustCompile(e.source) })
	return e.compiled
}

// find returns the first match of p in text.
func (p *pattern) find(text []byte) (span, bool) {
	at := p.match.regexp().FindIndex(text)
	switch {
	case at == nil,
		p.with.source != "" && !p.with.regexp().Match(text),
		p.isRunLater && !runsWhatItSaved(text, p.match.regexp()),
		p.unless.source != "" && p.unless.regexp().Match(text):
		return span{}, false
	}
	return span{at[0], at[1]}, true
}

func containsAny(text []byte, list string) bool {
	for needle := range strings.SplitSeq(list, ",") {
		if bytes.Contains(text, []byte(needle)) {
			return true
		}
	}
	return false
}

// isOnlyWords reports whether text is letters and spaces, which have no syntax.
func isOnlyWords(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c != ' ' && c|0x20-'a' >= 26 })
}

// matchPatterns tries the patterns of the reader's role on its text.
func (r *reader) matchPatterns() {
	if r.role&roleExcerpt != 0 || r.role&^(roleProse|roleFile) == 0 && len(r.text) > shortValue {
		return
	}
	if r.role&executed == 0 && isOnlyWords(r.text) {
		return
	}
	r.lowered = append(r.lowered[:0], r.text...)
	text, isLong := r.lowered, len(r.text) > shortValue && r.job.place != inDefinition
	if isLong {
		text = squeeze(text)
	}
	if phrase.Lower(text); r.role&roleShell != 0 {
		if blankInertText(text); isLong {
			text = squeeze(text)
		}
	}
	r.tryPatterns(bytes.TrimRight(text, " \t\r\n"), len(text) != len(r.text))
	if r.role&literal != 0 && bytes.Contains(text, []byte("/../")) {
		r.tryPatterns([]byte(path.Clean(string(text))), true)
	}
	if r.role&(literal|executed) != 0 {
		if plain := withPlainAddresses(text); plain != nil {
			r.tryPatterns(plain, true)
		}
	}
	if r.role&roleShell != 0 && isDisguised(text) {
		r.tryPatterns(undisguise(text), true)
	}
}

// squeeze cuts the middle out of each long run of base64 or of spaces, in
// place. Regular expressions are slow, and would find nothing there.
func squeeze(text []byte) []byte {
	const kept = 100
	out := text[:0]
	for len(text) > 0 {
		n := max(decode.RunLength(text), len(text)-len(bytes.TrimLeft(text, " ")), 1)
		if n > 3*kept {
			out, text, n = append(out, text[:kept]...), text[n-kept:], kept
		}
		out, text = append(out, text[:n]...), text[n:]
	}
	return out
}

// tryPatterns raises a signal for each pattern that matches text. If text was
// rewritten, the signal spans all of the reader's text.
func (r *reader) tryPatterns(text []byte, rewritten bool) {
	absent := ^bytesIn(text)
	for left := uint32(r.role); left != 0; left &= left - 1 {
		var tried *pattern
		for _, n := range needles[bits.TrailingZeros32(left)]() {
			if n.bytes&absent != 0 || n.pattern == tried || !bytes.Contains(text, n.text) {
				continue
			}
			if tried = n.pattern; r.role&roleKey != 0 && tried.rule == "credential_file" && containsAny(text, ".ssh,.kube,.pem,.key,.ppk") {
				continue
			}
			at, ok := tried.find(text)
			if rewritten {
				at = span{0, len(r.text)}
			}
			if ok {
				r.raise(tried.rule, tried.weight, at)
			}
		}
	}
}
