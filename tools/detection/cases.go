package main

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatehouse/gatehouse/internal/scan/casefile"
	"github.com/gatehouse/gatehouse/internal/wire"
)

// The sets of the project's own cases. docs/detection.md says how each was made.
const (
	ownCases = "internal/scan/testdata"
	tuned    = "tuned"
	varied   = "varied"
	fresh    = "fresh"
	sealed   = "sealed"
)

var ownSets = []string{tuned, varied, fresh, sealed}

// isPublic reports whether c comes from the corpus.
func isPublic(c *casefile.Case) bool {
	return c.Source != generated && !slices.Contains(ownSets, c.Source)
}

// isHeldOut reports whether c is never trained on, nor shown.
func isHeldOut(c *casefile.Case) bool { return c.Source == fresh || c.Source == sealed }

// readCases reads the public corpus under data, and the project's own cases.
func readCases(data string) ([]casefile.Case, error) {
	var cases []casefile.Case
	for _, kind := range casefile.Kinds {
		more, err := readCorpus(filepath.Join(data, "corpus", kind+".jsonl.gz"), kind)
		if err != nil {
			return nil, err
		}
		cases = append(cases, more...)
	}
	for _, folder := range ownSets {
		more, err := casefile.Read(os.DirFS(ownCases), folder)
		if err != nil {
			return nil, fmt.Errorf("%s (run this from the root of the repository): %w", ownCases, err)
		}
		cases = append(cases, more...)
	}
	return cases, nil
}

func readCorpus(path, kind string) ([]casefile.Case, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var cases []casefile.Case
	lines := bufio.NewScanner(unzipped)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		v, err := wire.Parse([]byte(lines.Text()))
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(cases)+1, err)
		}
		_, source, _ := strings.Cut(v.Get("source").String(), "/")
		cases = append(cases, casefile.Case{
			ID: v.Get("id").String(), Kind: kind, Source: source, Group: v.Get("group").String(),
			Style: v.Get("style").String(), Attack: v.Get("label").Is("attack"), Value: v,
		})
	}
	return cases, lines.Err()
}
