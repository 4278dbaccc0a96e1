package model

import (
	"slices"
	"unicode/utf8"

	"github.com/gatehouse/gatehouse/internal/scan/phrase"
)

// A Token is a word as the models see it.
type Token struct {
	// Stem is a hash of its first letters.
	Stem    uint32
	classes [2]class
	ending  ending
	// mark is the last punctuation before the word, or zero.
	mark byte
}

// sense is the token's first class, or its stem if it has none.
func (t *Token) sense() uint32 {
	if t.classes[0] != 0 {
		return uint32(t.classes[0])
	}
	return t.Stem
}

// form sums up how the word is inflected and set off.
func (t *Token) form() uint32 { return uint32(t.ending)<<8 | uint32(t.mark) }

const (
	// longestWord bounds the work on one compound.
	longestWord = 128
	stemLength  = 7
	// opening is the mark of a sentence's first word, unless that is a tag.
	opening = '^'
)

// addWord adds the tokens of text[from:end], which punctuation precedes from at.
func (r *Reader) addWord(text []byte, at, from, end int, isCompound bool) {
	var mark byte
	for _, c := range text[at:from] {
		if c != ' ' {
			mark = c
		}
	}
	if len(r.tokens) == 0 && mark != '<' && mark != '[' {
		mark = opening
	}
	if s, isPlain := spell(text[from:], end-from); isPlain && !isCompound && text[from] > '9' && (from == at || text[from-1] == ' ') {
		r.addToken(s, mark)
		return
	}
	if slices.Max(text[from:end]) >= utf8.RuneSelf {
		r.addShape(otherScript, mark)
		return
	}
	w := word{text: text[from:min(end, from+longestWord)], before: text[at:from], after: text[end:]}
	r.lower = append(r.lower[:0], w.text...)
	phrase.Lower(r.lower)
	if shape := w.shape(r.lower, r.names); shape != 0 {
		r.addShape(shape, mark)
		return
	}
	for part, rest := phrase.FirstWord(r.lower); len(part) > 0; part, rest = phrase.FirstWord(rest) {
		s, _ := spell(part, len(part))
		r.addToken(s, mark)
		mark = 0
	}
}

// addShape adds a shape. A stretch of another script is one token.
func (r *Reader) addShape(shape class, mark byte) {
	if n := len(r.tokens); shape != otherScript || n == 0 || r.tokens[n-1].classes[0] != otherScript {
		r.tokens = append(r.tokens, Token{Stem: uint32(shape), classes: [2]class{shape}, mark: mark})
	}
}

func (r *Reader) addToken(word spelling, mark byte) {
	classes, ending := r.known.lookUp(word)
	r.tokens = append(r.tokens, Token{word.cut(stemLength).hash(), classes, ending, mark})
}
