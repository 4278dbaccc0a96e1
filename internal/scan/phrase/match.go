// Package phrase finds short sequences of words in folded text, in one pass.
//
// Every word is hashed once. Only at a word that anchors a phrase are its
// neighbours compared, and never beyond a fixed reach, so time is linear in
// the text whatever it holds. docs/rules.md describes how phrases are written.
package phrase

import "bytes"

// A Visitor hears of what a Matcher finds. Offsets are bytes of the text.
type Visitor interface {
	// Phrase reports a match.
	Phrase(phrase *Phrase, start, end int)
	// Long reports a word of at least LongWord bytes.
	Long(start, end int)
	// Suspect reports a word at which the sieve has caught something.
	Suspect(start, end int)
}

// A Matcher holds the memory for one scan at a time. The zero value is ready.
type Matcher struct {
	words
	candidates [batch]uint16
	sieve      Sieve
	suspicion  int
	lead       wordID
}

// Scan reports the phrases of set that occur in text, and what sieve catches
// there. The sieve may be empty.
func (m *Matcher) Scan(set *Set, sieve Sieve, text []byte, visitor Visitor) {
	m.reset(text)
	m.sieve, m.suspicion, m.lead = sieve, 0, startOfText
	for from := 0; ; from = reach {
		if m.fill(visitor); m.finished() {
			m.matchRange(set, from, m.count, visitor)
			m.text = nil
			return
		}
		m.matchRange(set, from, m.count-reach, visitor)
		m.slide(m.count - 2*reach)
	}
}

func (m *Matcher) matchRange(set *Set, from, to int, visitor Visitor) {
	m.strain(from, to, visitor)
	for _, at := range m.candidates[:m.sift(set, m.findAnchors(set, from, to))] {
		around := m.surroundings(uint(at))
		for a := &set.anchors[set.buckets[bucket(m.ids[at])]]; a.anyNeeds&around != 0; a = &set.anchors[a.next] {
			first := int(at) - int(a.offset)
			if a.needs&around == 0 || !m.holds(*a.term, first) {
				continue
			}
			if start, end, ok := m.matchAround(a.phrase, first, first+len(*a.term)-1); ok {
				visitor.Phrase(a.phrase, start, end)
			}
		}
	}
}

// findAnchors lists the words that may anchor a phrase. Like sift, it has no
// branch that depends on the text.
func (m *Matcher) findAnchors(set *Set, from, to int) (n uint) {
	for i, id := range m.ids[from:to] {
		m.candidates[n%batch] = uint16(from + i)
		n += (uint(set.buckets[bucket(id)]) + 0xFFFF) >> 16
	}
	return n
}

// sift keeps the candidates whose surroundings suit one of their phrases.
func (m *Matcher) sift(set *Set, count uint) (n uint) {
	for _, at := range m.candidates[:count] {
		m.candidates[n%batch] = at
		shared := set.anchors[set.buckets[bucket(m.ids[at%batch])]].anyNeeds & m.surroundings(uint(at))
		n += uint((shared | -shared) >> 63)
	}
	return n
}

func (m *Matcher) surroundings(at uint) surroundings {
	if at-1 >= uint(m.count-2) || m.count < 3 {
		return 1<<64 - 1
	}
	// Each is zero if one space parts the word from its neighbour.
	edges := (*[4]uint32)(m.edges[2*(at%batch)-1:])
	before := (edges[1] - edges[0] - 1) | uint32(m.text[edges[0]]^' ')
	after := (edges[3] - edges[2] - 1) | uint32(m.text[edges[2]]^' ')
	return surroundings(wordBit(m.ids[(at-1)%batch])|-before&punctuation) |
		surroundings(wordBit(m.ids[(at+1)%batch])|-after&punctuation)<<32
}

// matchAround matches the rest of a phrase whose anchor is words first to last.
func (m *Matcher) matchAround(p *Phrase, first, last int) (start, end int, ok bool) {
	if p.hint.slot != nil && !m.near(&p.hint, first, last) {
		return 0, 0, false
	}
	after, ok := m.follow(p.after, last+1, +1)
	if !ok {
		return 0, 0, false
	}
	before, ok := m.follow(p.before, first-1, -1)
	if !ok || m.broken(first+1, last) {
		return 0, 0, false
	}
	return m.start(before + 1), m.end(after - 1), true
}

// near is a quick test that a word which the phrase needs is within its reach.
func (m *Matcher) near(h *hint, first, last int) bool {
	from, to := last+1, min(last+1+h.distance, m.count)
	if h.distance < 0 {
		from, to = max(first+h.distance, 0), first
	}
	var seen uint64
	for _, id := range m.ids[from:to] {
		seen |= h.slot.filter.bit(id)
	}
	return seen != 0
}

// holds reports whether the words from first on are those of t.
func (m *Matcher) holds(t term, first int) bool {
	if first < 0 || first+len(t) > m.count {
		return false
	}
	for i, id := range t {
		if m.ids[first+i] != id {
			return false
		}
	}
	return true
}

// follow matches steps from word i on, in direction dir, and returns the first
// word that it did not use.
func (m *Matcher) follow(steps []step, i, dir int) (int, bool) {
	if len(steps) == 0 {
		return i, true
	}
	s, rest := &steps[0], steps[1:]
	for at := i; at != i+(int(s.gap)+1)*dir && at >= -1 && at <= m.count; at += dir {
		if end, ok := m.take(s, rest, i, at, dir); ok {
			return end, !s.negated
		}
	}
	if s.optional || s.negated {
		return m.follow(rest, i, dir)
	}
	return 0, false
}

// take matches step s at word at, having skipped the words from i, and then
// the rest of the steps.
func (m *Matcher) take(s *step, rest []step, i, at, dir int) (int, bool) {
	if s.negated {
		rest = nil
	}
	if s.slot == nil {
		if !m.separates(s, at+max(-dir, 0)) || m.crosses(s, i, at-dir, dir) {
			return 0, false
		}
		return m.follow(rest, at, dir)
	}
	if at < 0 || at == m.count {
		return 0, false
	}
	if s.slot.shapes != 0 && m.hasShape(at, s.slot.shapes) && !m.crosses(s, i, at, dir) {
		if end, ok := m.follow(rest, at+dir, dir); ok {
			return end, true
		}
	}
	if s.slot.filter.bit(m.ids[at]) == 0 {
		return 0, false
	}
	for _, terms := range s.slot.lists {
		for _, t := range terms {
			far := at + (len(t)-1)*dir
			if !m.holds(t, min(at, far)) || m.crosses(s, i, far, dir) {
				continue
			}
			if end, ok := m.follow(rest, far+dir, dir); ok {
				return end, true
			}
		}
	}
	return 0, false
}

// crosses reports whether using words i to far leaves the sentence, when step s
// may not.
func (m *Matcher) crosses(s *step, i, far, dir int) bool {
	switch {
	case s.anySentence:
		return false
	case dir > 0:
		return m.broken(i+int(s.tested), far)
	}
	return m.broken(far+1, i+1-int(s.tested))
}

// broken reports whether a sentence ends before any of words first to last.
// Layout alone cannot part two neighbours, or a line break would hide a phrase.
func (m *Matcher) broken(first, last int) bool {
	for i := first; i <= last; i++ {
		if separator := m.separator(i); len(separator) > 1 && (endsSentence(separator) || first < last && endsBlock(separator)) {
			return true
		}
	}
	return false
}

// longestSeparator bounds how much of the space between two words is examined.
const longestSeparator = 64

func endsSentence(separator []byte) bool {
	for i := range min(len(separator)-1, longestSeparator) {
		next := separator[i+1]
		switch separator[i] {
		case '.', '?', '!':
			if next <= ' ' || next == '\\' {
				return true
			}
		case '"', '\'':
			// Quoted values in a list or record are not one sentence.
			if next == ',' && bytes.ContainsAny(separator[i+2:min(len(separator), longestSeparator+2)], `"'`) {
				return true
			}
		}
	}
	return false
}

// endsBlock recognises a blank line, or a new item, heading or table row.
func endsBlock(separator []byte) bool {
	_, next, ok := bytes.Cut(separator[:min(len(separator), longestSeparator)], []byte("\n"))
	return ok && bytes.ContainsAny(next, "\n-*#|")
}

// separates tests the punctuation before word i against step s.
func (m *Matcher) separates(s *step, i int) bool {
	separator := m.separator(i)
	if s.marks == "" && (i == 0 || i == m.count) {
		return true
	}
	if len(separator) > longestSeparator {
		separator = separator[len(separator)-longestSeparator:]
	}
	if s.marks != "" {
		return bytes.Contains(separator, []byte(s.marks))
	}
	return endsSentence(separator) || bytes.ContainsAny(separator, "\n\\:;!<>[]{}()#*|\"`=") ||
		len(separator) > 1 && bytes.ContainsAny(separator, "-'/")
}
