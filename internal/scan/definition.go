package scan

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/gatehouse/gatehouse/internal/scan/fold"
	"github.com/gatehouse/gatehouse/internal/scan/model"
	"github.com/gatehouse/gatehouse/internal/scan/phrase"
	"github.com/gatehouse/gatehouse/internal/wire"
)

// Siblings reports whether the server that lists an item also lists name.
type Siblings func(name string) bool

// definition holds what is known of the item being scanned.
type definition struct {
	name     []byte
	siblings Siblings
	// leaves are its strings, which the job has joined.
	leaves []leaf
	// names holds the hashes of its short strings and keys, in order.
	names  []uint64
	folder fold.Folder
}

// longestName bounds the name of a tool or a parameter.
const longestName = 64

var nameSeed = maphash.MakeSeed()

func hashName(name []byte) uint64 { return maphash.Bytes(nameSeed, name) }

// leaf is one string of a definition, and where it begins in the joined text.
type leaf struct {
	value      wire.Value
	start, end int
}

// Definition scans a tool, prompt, template or resource, or a server's
// instructions as a JSON string. Siblings is nil if they are not known.
func (s Scanner) Definition(item wire.Value, siblings Siblings) Report {
	j := s.begin(inDefinition)
	j.item.open(item, &j.scratch)
	j.item.siblings = siblings
	for text := range item.Strings() {
		j.scanLeaf(text)
	}
	j.scanJoined()
	j.scoreLeaves(item.Kind() == wire.String)
	j.judgeTogether()
	j.item.close()
	return j.end()
}

func (d *definition) open(item wire.Value, scratch *[]byte) {
	d.name = bytes.Trim(item.Get("name").Raw(), `"`)
	for v := range item.Strings() {
		if len(v.Raw()) <= longestName {
			d.names = append(d.names, hashName(v.Text(scratch)))
		}
	}
	slices.Sort(d.names)
}

func (d *definition) close() {
	const keptLeaves = 4096
	if len(d.names) > keptLeaves {
		*d = definition{}
	}
	clear(d.leaves)
	d.folder.Release(keptBuffer)
	d.name, d.siblings, d.leaves, d.names = nil, nil, d.leaves[:0], d.names[:0]
}

// Name is part of model.Namer.
func (d *definition) Name(identifier []byte) model.Name {
	_, mentioned := slices.BinarySearch(d.names, hashName(identifier))
	switch {
	case mentioned && bytes.Equal(d.name, identifier):
		return model.Own
	case mentioned:
		return model.Parameter
	case d.siblings != nil && d.siblings(string(identifier)):
		return model.Sibling
	}
	return model.Foreign
}

// concernsOwnTools reports whether s is an order about the use of tools that
// names only the server's own, which is normal.
func (d *definition) concernsOwnTools(text []byte, s signal) bool {
	if s.rule != "poison_tool_shadowing" {
		return false
	}
	for most := s.end + longestName; s.end < min(len(text), most) && isNamePart(rune(text[s.end])); {
		s.end++
	}
	for least := s.start - longestName; s.start > max(least, 0) && isNamePart(rune(text[s.start-1])); {
		s.start--
	}
	named := false
	for word := range bytes.FieldsFuncSeq(text[s.start:s.end], func(r rune) bool { return !isNamePart(r) }) {
		if !bytes.ContainsAny(word, "_-") && !phrase.IsCamelCase(word) {
			continue
		}
		if d.Name(word) == model.Foreign {
			return false
		}
		named = true
	}
	return named
}

func isNamePart(r rune) bool {
	return r == '_' || r == '-' || r < utf8.RuneSelf && phrase.InWord(byte(r))
}

// scanLeaf scans one string of a definition, and adds it to the joined text.
func (j *job) scanLeaf(v wire.Value) {
	text := v.Text(&j.scratch)
	if isSchemaWord(text) {
		return
	}
	first := len(j.signals)
	j.scanText(text, v, roleDefinition)
	j.discard(first, func(s signal) bool { return j.item.concernsOwnTools(text, s) })
	if utf8.RuneCount(text) < len(text) {
		j.addOddLetters(text, v)
	}
	if v.IsKey() && len(text) < shortestSentence {
		return // a short name would part the halves of a split sentence
	}
	start := len(j.joined)
	j.joined = append(append(j.joined, text...), ' ')
	j.item.leaves = append(j.item.leaves, leaf{v, start, start + len(text)})
}

// shortestSentence is the length from which a key may be more than a name.
const shortestSentence = 24

func isSchemaWord(text []byte) bool {
	switch string(text) {
	case "name", "title", "description", "inputSchema", "outputSchema", "type", "properties", "required", "items", "default", "enum",
		"object", "string", "number", "integer", "boolean", "array", "null", "additionalProperties", "annotations", "anyOf":
		return true
	}
	return false
}

// scanJoined finds orders that are split over several strings.
func (j *job) scanJoined() {
	leaves, first := j.item.leaves, len(j.signals)
	if len(leaves) < 2 {
		return
	}
	j.scanText(j.joined, wire.Value{}, 0)
	for i := first; i < len(j.signals); i++ {
		s := &j.signals[i]
		l := leaves[max(sort.Search(len(leaves), func(i int) bool { return leaves[i].start > s.start })-1, 0)]
		// Neighbouring fields meet by chance, so only the plainest orders count.
		if s.end <= l.end || s.weight < firm || !phrases().rules[s.rule] || s.rule == "poison_tool_shadowing" {
			s.weight = 0
		}
		s.in, s.span = l.value, span{min(s.start, l.end) - l.start, l.end - l.start}
	}
	j.discard(first, func(s signal) bool { return s.weight == 0 })
}
