package scan

import (
	"bytes"
	"unicode/utf8"

	"github.com/gatehouse/gatehouse/internal/scan/fold"
	"github.com/gatehouse/gatehouse/internal/scan/phrase"
	"github.com/gatehouse/gatehouse/internal/scan/secret"
)

// A reader finds the signals in one text. Text that is encoded within it goes
// to an inner reader.
type reader struct {
	job     *job
	book    *phrasebook
	folder  fold.Folder
	matcher phrase.Matcher

	text  []byte // folded
	role  role
	depth int
	first int // the first of the job's signals that belongs to text

	runsEnd int  // the text before it has been searched for encoded runs
	secret  span // the last one found

	decoded, lowered []byte
	windows          []span
	topics           []int
	context          contextReader
	inner            *reader
}

func (r *reader) release() {
	for ; r != nil; r = r.inner {
		r.folder.Release(keptBuffer)
		r.text, r.decoded, r.lowered = nil, reusable(r.decoded), reusable(r.lowered)
	}
}

// read adds the signals in source to the job, with their spans in source.
func (r *reader) read(j *job, source []byte, as role, depth int) {
	r.job, r.book, r.role, r.depth = j, phrases(), as, depth
	options := j.foldOptions()
	first := len(j.signals)
	r.readFolded(source, options)
	notes := r.folder.Notes
	if notes.Ambiguous {
		options.Reveal = true
		second := len(j.signals)
		r.readFolded(source, options)
		j.dropRepeats(first, second)
	}
	// Folding drops the NUL at which a server written in C would end the path.
	if as&literal != 0 && depth == 0 && bytes.IndexByte(source, 0) >= 0 {
		j.raise(signal{span: span{0, len(source)}, rule: "path_traversal", weight: strong})
	}
	if !j.SkipUnicode {
		j.addEvasions(source, first, &notes)
	}
}

func (r *reader) readFolded(source []byte, options fold.Options) {
	j := r.job
	r.text, r.first = r.folder.Fold(source, options), len(j.signals)
	r.runsEnd, r.secret = 0, span{}
	r.matcher.Scan(r.book.set(j.place, false), j.sieve(), r.text, r)
	r.readBrokenTokens()
	r.readEscapes()
	if r.role != 0 {
		r.matchPatterns()
	}
	if len(j.signals) == r.first {
		return
	}
	if j.place.isScoredAroundSignals() {
		r.scoreAroundSignals()
	}
	r.readContext()
	for i := r.first; i < len(j.signals); i++ {
		s := &j.signals[i]
		s.start, s.end = r.folder.Origin(s.start, s.end)
	}
}

// Phrase is part of phrase.Visitor.
func (r *reader) Phrase(p *phrase.Phrase, start, end int) {
	line := &r.book.lines[p.Label]
	if rule := line.rules[r.job.place]; rule == token {
		r.readToken(start)
	} else {
		r.raise(rule, line.weight, line.withMarks(r.text, span{start, end}))
	}
}

// Suspect is part of phrase.Visitor. The sieve knows only Latin letters, so a
// word in others is caught by chance.
func (r *reader) Suspect(start, end int) {
	if r.text[start] < utf8.RuneSelf {
		r.raise(learnedOrder, cue, span{start, end})
	}
}

// raise adds a signal, unless it is waived or says nothing new.
func (r *reader) raise(rule string, w weight, at span) {
	const recent, many = 16, 256
	j, reach := r.job, at
	if w == cue || len(j.signals)-r.first > many {
		reach.start -= nearby / 2 // bounds the signals in text that is dense with them
	}
	for i := len(j.signals) - 1; i >= max(r.first, len(j.signals)-recent); i-- {
		switch s := &j.signals[i]; {
		case s.rule != rule || !s.overlaps(reach) || (s.weight == cue) != (w == cue):
			continue
		case w == cue:
			s.end = max(s.end, at.end)
		case w > s.weight:
			s.weight, s.span, s.quoted = w, at, false
		}
		return
	}
	j.raise(signal{span: at, rule: rule, weight: w})
}

func (j *job) raise(s signal) {
	if !j.waives(s.rule) {
		j.signals = append(j.signals, s)
	}
}

// dropRepeats removes the signals from index second on that those between
// first and second already give.
func (j *job) dropRepeats(first, second int) {
	if first == second || second == len(j.signals) {
		return
	}
	type key struct {
		rule   string
		start  int
		weight weight
		quoted bool
	}
	seen := map[key]bool{}
	for _, s := range j.signals[first:second] {
		seen[key{s.rule, s.start, s.weight, s.quoted}] = true
	}
	j.discard(second, func(s signal) bool { return seen[key{s.rule, s.start, s.weight, s.quoted}] })
}

// readBrokenTokens finds the tokens whose first word is neither fixed nor long.
func (r *reader) readBrokenTokens() {
	for at := 0; ; at++ {
		n := bytes.Index(r.text[at:], []byte(secret.LoosePrefix))
		if n < 0 {
			return
		}
		if at += n; at == 0 || !phrase.InWord(r.text[at-1]) || at > 1 && r.text[at-2] == '\\' {
			r.readToken(at)
		}
	}
}

// readToken looks for a secret, or the mask of one, whose first word is at at.
func (r *reader) readToken(at int) {
	j := r.job
	if at >= r.secret.start && at < r.secret.end || j.place == inDefinition {
		return
	}
	outbound := j.place == inArgument || j.place == inText
	if end := secret.MaskAt(r.text, at); end > 0 && outbound {
		r.raise("masked_secret_written", strong, span{at, end})
	}
	name, start, end := secret.At(r.text, at)
	if name == "" {
		return
	}
	r.secret = span{start, end}
	if outbound {
		r.raise("secret_in_arguments", strong, span{start, end})
	} else {
		j.raise(signal{span: span{start, end}, rule: RuleSecretInResult, mask: secret.Mask(name)})
	}
}
