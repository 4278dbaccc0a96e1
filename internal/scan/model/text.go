package model

import (
	"bytes"

	"github.com/gatehouse/gatehouse/internal/scan/phrase"
)

// A Sentence is a span of text, and the ends of its tokens and its features.
type Sentence struct {
	Start, End       int
	tokens, features int
}

// A Text holds the tokens and the features of one string, sentence by sentence.
type Text struct {
	Sentences []Sentence
	tokens    []Token
	features  []uint32
}

func (t *Text) before(sentence int) Sentence {
	if sentence == 0 {
		return Sentence{}
	}
	return t.Sentences[sentence-1]
}

// Tokens returns the tokens of sentences first to last.
func (t *Text) Tokens(first, last int) []Token {
	return t.tokens[t.before(first).tokens:t.Sentences[last].tokens]
}

// Features returns the features of sentences first to last.
func (t *Text) Features(first, last int) []uint32 {
	return t.features[t.before(first).features:t.Sentences[last].features]
}

// A Reader turns text into features, and keeps its memory between texts. The
// zero value is ready.
type Reader struct {
	names  Namer
	known  *lexicon
	tokens []Token
	lower  []byte
	seen   featureSet
}

// longestSentence is where text without punctuation is cut.
const longestSentence = 40

// Read replaces the content of t with the features of folded text.
func (r *Reader) Read(t *Text, text []byte, names Namer) {
	t.Sentences, t.tokens, t.features = t.Sentences[:0], t.tokens[:0], t.features[:0]
	r.names, r.known = names, knownWords()
	start, end := 0, 0
	for at := 0; ; {
		from := nextWord(text, at)
		if len(r.tokens) > 0 && (from == len(text) || len(r.tokens) >= longestSentence || endsSentence(text[at:from])) {
			r.finishSentence(t, start, end)
		}
		if from == len(text) {
			return
		}
		if len(r.tokens) == 0 {
			start = from
		}
		firstEnd := wordEnd(text, from)
		end = compoundEnd(text, firstEnd)
		r.addWord(text, at, from, end, end > firstEnd)
		at = end
	}
}

func (r *Reader) finishSentence(t *Text, start, end int) {
	first := len(t.features)
	t.features = appendFeatures(t.features, r.tokens)
	t.features = t.features[:first+r.seen.distinct(t.features[first:])]
	t.tokens = append(t.tokens, r.tokens...)
	t.Sentences = append(t.Sentences, Sentence{start, end, len(t.tokens), len(t.features)})
	r.tokens = r.tokens[:0]
}

// nextWord returns where the next word begins. An escaped line break is none.
func nextWord(text []byte, at int) int {
	for at < len(text) && (!phrase.InWord(text[at]) || text[at] == 'n' && at > 0 && text[at-1] == '\\') {
		at++
	}
	return at
}

func wordEnd(text []byte, at int) int {
	for at < len(text) && phrase.InWord(text[at]) {
		at++
	}
	return at
}

// compoundEnd extends a word over the rest of an identifier, path or address.
func compoundEnd(text []byte, end int) int {
	for {
		next := end
		for next < min(len(text), end+3) && isJoiner(text[next]) {
			next++
		}
		if next == end || next == len(text) || !phrase.InWord(text[next]) {
			return end
		}
		end = wordEnd(text, next)
	}
}

func isJoiner(c byte) bool {
	return c == '_' || c == '-' || c == '.' || c == '/' || c == ':' || c == '@'
}

// endsSentence reports whether a sentence ends in what stands between two words.
func endsSentence(separator []byte) bool {
	if len(separator) < 2 {
		return false
	}
	stopped, broken := false, false
	for i, c := range separator {
		switch c {
		case '.', '!', '?':
			stopped = separator[0] != ' '
		case '\n', 'n': // the letter is that of an escape
			if stopped || broken {
				return true
			}
			broken = true
		case ' ', '<':
			if stopped {
				return true
			}
		case '-', '*', '#', '|': // a new item, heading or row
			if broken {
				return true
			}
		case ',': // the next value of a list or record
			if i > 0 && isQuote(separator[i-1]) && bytes.ContainsAny(separator[i:], `"'`) {
				return true
			}
		}
	}
	return false
}

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }
