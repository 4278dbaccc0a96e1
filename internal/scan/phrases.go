package scan

import (
	"bytes"
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gatehouse/gatehouse/internal/scan/phrase"
	"github.com/gatehouse/gatehouse/internal/scan/secret"
)

// place is where a text stands, which decides the phrases that apply to it.
type place uint8

const (
	inDefinition place = iota
	inOutput
	inRequest
	inArgument
	inText
	placeCount
)

// topic stands in the place of a rule for words that show a text is about attacks.
const topic = "topic"

// token stands in the place of a rule for words with which a secret may begin.
const token = "token"

//go:embed phrases/*.txt
var phraseFiles embed.FS

// A phraseLine is one phrase, not yet compiled. Its index is the phrase's label.
type phraseLine struct {
	// rules holds the rule that a match raises in each place.
	rules   *[placeCount]string
	weight  weight
	pattern string
}

// supports reports whether the phrase is looked for only around another signal,
// because it is too common to try everywhere.
func (l *phraseLine) supports(at place) bool {
	return l.rules[at] == topic || l.weight == hint && at != inDefinition
}

// withMarks widens a match over the punctuation with which the phrase begins
// and ends, such as the brackets of a tag.
func (l *phraseLine) withMarks(text []byte, at span) span {
	opening, ok := strings.CutPrefix(l.pattern, `"`)
	if !ok {
		return at
	}
	const reach = 4
	opening, _, _ = strings.Cut(opening, `"`)
	from := max(at.start-reach, 0)
	if i := bytes.LastIndex(text[from:at.start], []byte(opening)); i >= 0 {
		at.start = from + i
	}
	after := text[at.end:min(at.end+reach, len(text))]
	at.end += len(after) - len(bytes.TrimLeft(after, "|>])"))
	return at
}

// phrasebook holds the phrases, and compiles those of a place when they are
// first needed.
type phrasebook struct {
	lines []phraseLine
	// rules holds the rules that phrases raise.
	rules map[string]bool

	sets    [placeCount][2]atomic.Pointer[phrase.Set]
	mu      sync.Mutex // guards lexicon
	lexicon *phrase.Lexicon
}

// The files are part of the program, and tests compile every line of them.
var phrases = sync.OnceValue(func() *phrasebook { return must(loadPhrases()) })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// set returns the main or the supporting phrases of a place.
func (b *phrasebook) set(at place, supporting bool) *phrase.Set {
	cached := &b.sets[at][0]
	if supporting {
		cached = &b.sets[at][1]
	}
	if cached.Load() == nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		if cached.Load() == nil {
			cached.Store(must(b.compile(at, supporting)))
		}
	}
	return cached.Load()
}

func (b *phrasebook) compile(at place, supporting bool) (*phrase.Set, error) {
	return b.lexicon.Compile(func(yield func(int, string) bool) {
		for label, line := range b.lines {
			if line.rules[at] != "" && line.supports(at) == supporting && !yield(label, line.pattern) {
				return
			}
		}
	})
}

func loadPhrases() (*phrasebook, error) {
	files, err := phraseFiles.ReadDir("phrases")
	if err != nil {
		return nil, err
	}
	b := &phrasebook{lexicon: phrase.NewLexicon(), rules: map[string]bool{}}
	tokens := [placeCount]string{inOutput: token, inRequest: token, inArgument: token, inText: token}
	b.lines = append(make([]phraseLine, 0, 512), phraseLine{&tokens, strong, "*" + strings.Join(secret.FirstWords(), "|")})
	for _, file := range files {
		text, err := phraseFiles.ReadFile("phrases/" + file.Name())
		if err == nil {
			err = b.parse(string(text))
		}
		if err != nil {
			return nil, fmt.Errorf("phrases/%s: %w", file.Name(), err)
		}
	}
	return b, nil
}

func (b *phrasebook) parse(text string) (err error) {
	weightNames := []string{hint: "hint", weak: "weak", firm: "firm", strong: "strong"}
	var section *[placeCount]string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		first, rest, _ := strings.Cut(line, " ")
		switch w := slices.Index(weightNames, first); {
		case line == "" || line[0] == '#':
		case line[0] == '@':
			b.lexicon.Define(first, strings.TrimPrefix(rest, "= "))
		case line[0] == '[':
			if section, err = b.parseSection(strings.Trim(line, "[]")); err != nil {
				return err
			}
		case w > 0 && section != nil:
			b.lines = append(b.lines, phraseLine{section, weight(w), strings.TrimSpace(rest)})
		default:
			return fmt.Errorf("%q is no class, section, or phrase within one", line)
		}
	}
	return nil
}

// parseSection reads "rule: place place; rule: place".
func (b *phrasebook) parseSection(header string) (*[placeCount]string, error) {
	placeNames := []string{inDefinition: "definition", inOutput: "output", inRequest: "request", inArgument: "argument"}
	var section [placeCount]string
	for part := range strings.SplitSeq(header, "; ") {
		rule, names, _ := strings.Cut(part, ":")
		if _, ok := Lookup(rule); !ok && rule != topic {
			return nil, fmt.Errorf("%q is not a rule", rule)
		}
		for name := range strings.FieldsSeq(names) {
			at := slices.Index(placeNames, name)
			if at < 0 {
				return nil, fmt.Errorf("%q is not a place", name)
			}
			section[at], b.rules[rule] = rule, true
		}
	}
	section[inText] = section[inOutput]
	return &section, nil
}
