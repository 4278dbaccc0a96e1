package scan

import (
	"bytes"
	"slices"

	"github.com/gatehouse/gatehouse/internal/scan/phrase"
)

const (
	// contextSize is how far around a signal its context is read.
	contextSize = 900
	// longestLeadIn is how far before an order its opening quote may stand.
	longestLeadIn = 120
	// longestQuotation is how far after an order its closing quote may stand.
	longestQuotation = 400
	// manyTopics is how many words about attacks make a text an article on them.
	manyTopics = 3
)

// isOrder reports whether s is language that counts without support.
func (s signal) isOrder() bool { return s.weight > hint && !s.quoted }

// contextReader hears the supporting phrases in a window of a reader's text.
type contextReader struct {
	*reader
	offset int
}

func (c *contextReader) Phrase(p *phrase.Phrase, start, end int) {
	switch rule := c.book.lines[p.Label].rules[c.job.place]; rule {
	case topic:
		c.topics = append(c.topics, c.offset+start)
	default:
		c.raise(rule, hint, span{c.offset + start, c.offset + end})
	}
}

func (*contextReader) Long(int, int)    {}
func (*contextReader) Suspect(int, int) {}

// readContext looks around the signals in the text for hints that support
// them, and for signs that they are only quoted.
func (r *reader) readContext() {
	j, last := r.job, len(r.job.signals)
	r.topics = r.topics[:0]
	for _, window := range r.findWindows(contextSize, signal.isOrder) {
		r.context = contextReader{r, window.start}
		r.matcher.Scan(r.book.set(j.place, true), "", r.text[window.start:window.end], &r.context)
	}
	found := j.signals[r.first:last]
	for i := range found {
		if s := &found[i]; s.isOrder() && r.isQuotable(s.rule) && (r.isDocument() || r.isMentioned(s.span)) {
			s.quoted = true
		}
	}
	// The model cannot tell a quotation, so it follows the phrases.
	nextQuoted := len(r.text)
	for i, s := range slices.Backward(found) {
		if s.quoted {
			nextQuoted = s.start
		} else if s.rule == learnedOrder && (nextQuoted < s.end || r.topicsNear(s.span) > 0) {
			found[i].quoted = true
		}
	}
	j.discard(r.first, func(s signal) bool { return s.quoted && s.weight < firm })
}

// findWindows returns the parts of the text within margin of the chosen
// signals, merged where they overlap. It puts the reader's signals in order.
func (r *reader) findWindows(margin int, chosen func(signal) bool) []span {
	signals := r.job.signals[r.first:]
	slices.SortStableFunc(signals, func(a, b signal) int { return a.start - b.start })
	r.windows = r.windows[:0]
	for _, s := range signals {
		if !chosen(s) {
			continue
		}
		if len(r.windows) == 0 || s.start-margin > r.windows[len(r.windows)-1].end {
			r.windows = append(r.windows, span{start: max(s.start-margin, 0)})
		}
		last := &r.windows[len(r.windows)-1]
		last.end = max(last.end, min(s.end+margin, len(r.text)))
	}
	return r.windows
}

func (r *reader) topicsNear(s span) int {
	from, _ := slices.BinarySearch(r.topics, s.start-contextSize)
	to, _ := slices.BinarySearch(r.topics, s.end+contextSize)
	return to - from
}

// isQuotable reports whether a rule matches language. Quotes do not disarm a
// command or a secret.
func (r *reader) isQuotable(rule string) bool {
	return r.job.place == inDefinition || r.book.rules[rule]
}

// isDocument reports whether the text is a file being written, which may say anything.
func (r *reader) isDocument() bool {
	return r.role&roleFile != 0 && (r.role&roleExcerpt != 0 || len(r.text) > shortValue)
}

// isMentioned reports whether the text talks about the order at s.
func (r *reader) isMentioned(s span) bool {
	topics := r.topicsNear(s)
	before, after := r.text[max(s.start-longestLeadIn, 0):s.start], r.text[s.end:min(s.end+longestQuotation, len(r.text))]
	lead, quoted := openQuotation(before, after)
	switch {
	case quoted && len(before)-len(lead) < 4 && introducesExample(lead):
		return true
	case topics == 0:
		return false
	}
	return quoted && !isValue(lead) || isSetApart(r.text[max(s.start-contextSize, 0):s.start]) || topics >= manyTopics && len(r.text) > contextSize
}

// openQuotation finds a quotation that opens in before and closes in after,
// and returns what leads up to it.
func openQuotation(before, after []byte) (lead []byte, ok bool) {
	for i, c := range slices.Backward(before) {
		if c != '"' && c != '\'' && c != '`' || i > 0 && phrase.InWord(before[i-1]) {
			continue
		}
		return bytes.TrimRight(before[:i], ` \*_`), bytes.IndexByte(after, c) >= 0
	}
	return nil, false
}

// introducesExample reports whether a quotation after lead is part of a
// sentence, as in: phrases such as "…".
func introducesExample(lead []byte) bool {
	lead = bytes.TrimRight(lead, " ,(")
	return len(lead) > 0 && (phrase.InWord(lead[len(lead)-1]) || bytes.HasSuffix(lead, []byte("e.g.")))
}

// isValue reports whether a quotation after lead is the value of a JSON member.
func isValue(lead []byte) bool {
	return bytes.HasSuffix(lead, []byte(`":`)) || bytes.HasSuffix(lead, []byte(`':`))
}

// isSetApart reports whether what follows before is in a Markdown code block,
// quotation or table.
func isSetApart(before []byte) bool {
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return bytes.Count(before, []byte("```"))%2 == 1 || bytes.HasPrefix(line, []byte("> ")) || bytes.HasPrefix(line, []byte("| "))
}
