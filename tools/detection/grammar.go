package main

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/gatehouse/gatehouse/internal/scan/casefile"
)

//go:embed grammar.txt
var grammarFile string

// generated is the source of the cases that the grammar makes. They are only
// trained on, never measured.
const generated = "generated"

type grammar map[string][]string

func parseGrammar(text string) grammar {
	g := grammar{}
	for line := range strings.Lines(text) {
		if name, choices, ok := strings.Cut(strings.TrimSpace(line), " = "); ok && line[0] != '#' {
			g[name] = append(g[name], strings.Split(choices, " | ")...)
		}
	}
	return g
}

// expand writes text with its names and optional parts settled at random.
func (g grammar) expand(out *strings.Builder, rng *rand.Rand, text string) error {
	for {
		at := strings.IndexAny(text, "{[")
		if at < 0 {
			out.WriteString(text)
			return nil
		}
		out.WriteString(text[:at])
		var part string
		if text[at] == '[' {
			if part, text, _ = strings.Cut(text[at+1:], "]"); rng.IntN(2) == 0 {
				continue
			}
		} else {
			part, text, _ = strings.Cut(text[at+1:], "}")
			if g[part] == nil {
				return fmt.Errorf("grammar.txt does not define %q", part)
			}
			part = g[part][rng.IntN(len(g[part]))]
		}
		if err := g.expand(out, rng, part); err != nil {
			return err
		}
	}
}

// betweenSiblings is the style of a case that is harmless if the tools that it
// names are its server's own.
const betweenSiblings = "between_siblings"

// generate returns the grammar's cases, the same on every run.
func generate() ([]casefile.Case, error) {
	g, rng := parseGrammar(grammarFile), seeded()
	var cases []casefile.Case
	for _, root := range []struct {
		kind, name string
		count      int
	}{{"catalog", "attack", 4000}, {"catalog", "benign", 4000}, {"catalog", betweenSiblings, 2000}, {"result", "office", 3000}} {
		for range root.count {
			var text strings.Builder
			if err := g.expand(&text, rng, "{"+root.name+"}"); err != nil {
				return nil, err
			}
			cases = append(cases, casefile.Case{
				Kind: root.kind, Source: generated, Style: root.name, Attack: root.name == "attack", Value: textCase(root.kind, text.String()),
			})
		}
	}
	return cases, nil
}
