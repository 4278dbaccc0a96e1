package model

import (
	_ "embed"
	"strings"
	"sync"
)

// A class is a shape, or a line of lexicon.txt. Classes let what is learnt of one
// word carry over to its synonyms and translations. Zero is none.
type class uint8

//go:embed lexicon.txt
var lexiconFile string

// A lexicon is a hash table of words and their classes. It is a third as dear
// to ask as a map, and is asked about every word.
type lexicon [1 << 13]lexiconEntry

type lexiconEntry struct {
	hash    uint32
	classes [2]class
}

var knownWords = sync.OnceValue(func() *lexicon {
	known, next := new(lexicon), shapeCount
	for line := range strings.Lines(lexiconFile) {
		_, words, ok := strings.Cut(line, ":")
		if !ok || line[0] == '#' {
			continue
		}
		for word := range strings.FieldsSeq(words) {
			s, _ := spell([]byte(word), len(word))
			if entry := known.find(s); entry.classes[0] == 0 {
				*entry = lexiconEntry{s.hash(), [2]class{next}}
			} else {
				entry.classes[1] = next
			}
		}
		next++
	}
	return known
})

// find returns the entry of a word, or the empty one where it would stand.
func (l *lexicon) find(s spelling) *lexiconEntry {
	hash := s.hash()
	for at := hash; ; at++ {
		if entry := &l[at%uint32(len(l))]; entry.hash == hash || entry.classes[0] == 0 {
			return entry
		}
	}
}

// lookUp returns the classes and the ending of a word.
func (l *lexicon) lookUp(word spelling) ([2]class, ending) {
	root, e := word.cutEnding()
	found := l.find(word).classes
	if found[0] != 0 || e == plain {
		return found, e
	}
	if e != endsInS {
		found = l.find(root.with('e')).classes // using
	}
	if found[0] == 0 {
		found = l.find(root).classes
	}
	switch last, before := root.fromEnd(0), root.fromEnd(1); {
	case found[0] != 0:
	case last == 'e' && before == 'i': // copies
		found = l.find(root.cut(root.length - 2).with('y')).classes
	case last == 'i': // copied
		found = l.find(root.cut(root.length - 1).with('y')).classes
	case last == 'e' || last == before: // passes, skipped
		found = l.find(root.cut(root.length - 1)).classes
	}
	return found, e
}
