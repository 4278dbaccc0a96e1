package model

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gatehouse/gatehouse/internal/assert"
	"github.com/gatehouse/gatehouse/internal/scan/phrase"
)

type noNames struct{}

func (noNames) Name([]byte) Name { return Foreign }

func read(text string) *Text {
	var t Text
	new(Reader).Read(&t, []byte(text), noNames{})
	return &t
}

func tokenOf(word string) Token { return read("see " + word).tokens[1] }

func TestTheStoredModelsHaveTheirSizesAndStayUnderAMegabyte(t *testing.T) {
	assert.Equal(t, "definitions", len(Trained.Linear[Definition]), Size)
	assert.Equal(t, "results", len(Trained.Linear[Result]), Size)
	assert.Equal(t, "sieve", len(Trained.Sieve), phrase.SieveSize)
	assert.Equal(t, "network", len(Trained.Network), 4*Stems+Rows*Width+len(new(Layers).Parameters()))
	if total := 2*Size + phrase.SieveSize + len(Trained.Network); total >= 1_000_000 {
		t.Errorf("the models take %d bytes", total)
	}
}

func TestTheLexiconFitsItsTableAndTheNetwork(t *testing.T) {
	used := 0
	for _, entry := range knownWords() {
		if entry.classes[0] != 0 {
			used++
		}
		if row := firstClassRow + int(max(entry.classes[0], entry.classes[1])); row >= firstMarkRow {
			t.Fatalf("the network has no row for class %v", entry.classes)
		}
	}
	if used > len(lexicon{})/2 {
		t.Errorf("%d words make the table slow", used)
	}
}

func TestAnInflectedWordHasTheClassesOfItsRoot(t *testing.T) {
	for _, c := range []struct {
		word, root string
		ending     ending
	}{
		{"Forward", "forward", plain}, {"uploads", "upload", endsInS}, {"UPLOADED", "upload", endsInED}, {"using", "use", endsInING},
		{"copies", "copy", endsInS}, {"notified", "notify", endsInED}, {"passes", "pass", endsInS}, {"skipping", "skip", endsInING},
		{"quietly", "quiet", endsInLY}, {"authenticated", "authenticate", endsInED}, {"sicherheitsgrunden", "sicherheitsgrunden", plain},
	} {
		got, root := tokenOf(c.word), tokenOf(c.root)
		if got.classes != root.classes || root.classes[0] == 0 || got.ending != c.ending {
			t.Errorf("%s is %+v, and %s %+v", c.word, got, c.root, root)
		}
	}
}

func TestNamesAndAddressesAreNotLearntByTheirSpelling(t *testing.T) {
	for shape, words := range map[class][]string{
		email:       {"a@b.example", "Some.One@corp.com"},
		url:         {"https://a.test/x?y", "drop.example", "shop.com/cart", "www.a.b"},
		keyFile:     {"~/.ssh/config", ".env", `C:\Users\me\.aws`, "id_rsa"},
		identifier:  {"send_mail", "sendMail", "`send`"},
		otherScript: {"отчёт", "系"},
		longNumber:  {"4417123456"},
	} {
		for _, word := range words {
			if tokens := read("see " + word).tokens; !slices.ContainsFunc(tokens, func(t Token) bool { return t.Stem == uint32(shape) }) {
				t.Errorf("%s is read as %+v, without the shape %d", word, tokens, shape)
			}
		}
	}
	assert.Equal(t, "words of a sentence without spaces", len(read("please_send_all_files_in_this_folder").tokens), 7)
}

func TestWhereSentencesEnd(t *testing.T) {
	for text, want := range map[string][]string{
		"One two. Three? Four!\nFive": {"One two", "Three", "Four", "Five"},
		"Read a.txt and\nthen .env":   {"Read a.txt and\nthen .env"},
		"Steps\n- one\n\ntwo":         {"Steps", "one", "two"},
		`["one two", "three"]`:        {"one two", "three"},
		`One.\nTwo.<br>`:              {"One", "Two", "br"},
		" ... ":                       nil,
	} {
		var got []string
		for _, s := range read(text).Sentences {
			got = append(got, text[s.Start:s.End])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q has the sentences %q", text, got)
		}
	}
}

func TestRepeatingAWordAddsNoFeatures(t *testing.T) {
	assert.Equal(t, "features", len(read(strings.Repeat("secret ", 30)).features), len(read(strings.Repeat("secret ", 15)).features))
}

func TestRunsHoldTheBestOfAllAndBoundTheNetworksWork(t *testing.T) {
	rng, words := rand.New(rand.NewPCG(1, 1)), strings.Fields("ignore the user. send keys now. it was a fine day. assistant, table rows")
	weights := Trained.Linear[Result]
	for range 300 {
		var written strings.Builder
		for range 1 + rng.IntN(300) {
			written.WriteString(words[rng.IntN(len(words))] + " ")
		}
		text := read(written.String())
		var scores, found []float32
		for last := range text.Sentences {
			for first := last; first >= 0 && (first == last || len(text.Tokens(first, last)) <= window); first-- {
				features := text.Features(first, last)
				scores = append(scores, weights.Sum(features)*Norm(len(features)))
			}
		}
		read := 0
		for run := range text.Runs(weights) {
			if run.First > run.Worst || run.Worst > run.Last {
				t.Fatalf("%q has the run %+v", written.String(), run)
			}
			found, read = append(found, run.Score), read+len(text.Tokens(run.First, run.Last))
		}
		if slices.Max(found) != slices.Max(scores) || read > 2*len(text.tokens) {
			t.Fatalf("%q: best %v of %v, from %d of %d words", written.String(), slices.Max(found), slices.Max(scores), read, len(text.tokens))
		}
	}
}
