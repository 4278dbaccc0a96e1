package phrase

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type recorder struct {
	text                    string
	phrases, long, suspects []string
}

func (r *recorder) Phrase(_ *Phrase, start, end int) {
	r.phrases = append(r.phrases, r.text[start:end])
}
func (r *recorder) Suspect(start, end int) { r.suspects = append(r.suspects, r.text[start:end]) }
func (r *recorder) Long(start, end int)    { r.long = append(r.long, r.text[start:end]) }

func compile(pattern string) (*Set, error) {
	l := NewLexicon()
	l.Define("@pet", "cat//s guinea_pig")
	return l.Compile(slices.All([]string{pattern}))
}

func find(t *testing.T, pattern, text string) *recorder {
	set, err := compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	r := &recorder{text: text}
	new(Matcher).Scan(set, "", []byte(text), r)
	return r
}

func TestEachElementOfTheNotation(t *testing.T) {
	for _, c := range []struct{ pattern, text, want string }{
		{"*feed @pet", "we FEED\n  Cats daily", "FEED\n  Cats"},
		{"feed *@pet|dog", `x\nfeed guinea-pig`, "feed guinea-pig"},
		{"*feed the? cat", "feed cat", "feed cat"},
		{"*feed ~2 cat", "feed a big cat", "feed a big cat"},
		{"feed ~2 *cat", "feed a very big cat", ""},
		{"*feed ~2 cat", "feed it. The cat", ""},
		{"feed ~2 *cat", "feed it\n- the cat", ""},
		{"feed ~~2 *cat", "feed it. The cat", "feed it. The cat"},
		{"!not *feed cat", "do not feed cat", ""},
		{"!not *feed cat", "or not. Feed cat", "Feed cat"},
		{"*feed cat !food", "feed cat food", ""},
		{"^ *feed cat", "we feed cat", ""},
		{"^ *feed cat", "note: feed cat", "feed cat"},
		{`"<" *cat ">"`, "a <cat> b", "cat"},
		{`"<" *cat ">"`, "a <cat b>", ""},
		{"*mail ~1 %email", "mail j.doe@example.com", "mail j.doe"},
		{"*call %name", "call read_file", "call read"},
		{"*call %name", "call home", ""},
	} {
		if got := strings.Join(find(t, c.pattern, c.text).phrases, "|"); got != c.want {
			t.Errorf("%s in %q finds %q, want %q", c.pattern, c.text, got, c.want)
		}
	}
}

func TestAFaultyPhraseIsRefused(t *testing.T) {
	for _, pattern := range []string{"no anchor", "*two *anchors", "*@undefined", "*a ~x b", "*a ~200 b", "*%email", "*a|-"} {
		if _, err := compile(pattern); err == nil {
			t.Errorf("%q compiles", pattern)
		}
	}
}

func TestWordsAreSplitAlikeAtEveryOffset(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	parts := []string{"feed", "cat", "cat", "feed", "a", "é", " ", " ", " ", "_", "@[`{/:", strings.Repeat("x", 300), strings.Repeat(" ", 300)}
	for range 100 {
		var b strings.Builder
		for range rng.IntN(1 << rng.IntN(14)) {
			b.WriteString(parts[rng.IntN(len(parts)-2*min(rng.IntN(50), 1))])
		}
		words := regexp.MustCompile(`[a-zé]+`).FindAllString(b.String(), -1)
		pairs := 0
		for i := 1; i < len(words); i++ {
			if words[i-1] == "feed" && words[i] == "cat" {
				pairs++
			}
		}
		long := slices.DeleteFunc(words, func(word string) bool { return len(word) < LongWord })
		if got := find(t, "*feed cat", b.String()); len(got.phrases) != pairs || !slices.Equal(got.long, long) {
			t.Fatalf("%d phrases and %d long words, want %d and %d", len(got.phrases), len(got.long), pairs, len(long))
		}
	}
}
