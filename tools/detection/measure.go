package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gatehouse/gatehouse/internal/scan"
	"github.com/gatehouse/gatehouse/internal/scan/casefile"
	"github.com/gatehouse/gatehouse/internal/scan/model"
)

// An outcome is the scanner's report on one case.
type outcome struct {
	*casefile.Case
	report scan.Report
	// setting names the harder setting in which the case was scanned, or is empty.
	setting string
}

const folds = 6

// unitOf names the cases that are left out of training together: a source, or
// the cases of one writer.
func unitOf(c *casefile.Case) string {
	switch c.Source {
	case tuned, "Toucan": // it holds most of the harmless definitions, so it is parted by server
		return c.Source + " " + c.Group
	case varied:
		file, _, _ := strings.Cut(c.ID, ":")
		_, writer, _ := strings.Cut(file, "-")
		return c.Source + " " + writer
	}
	return c.Source
}

// dealFolds deals the units out to the folds in turn, which are numbered from 1.
func dealFolds(cases []casefile.Case) map[string]int {
	foldOf := map[string]int{}
	for i := range cases {
		if unit := unitOf(&cases[i]); foldOf[unit] == 0 && !isHeldOut(&cases[i]) {
			foldOf[unit] = 1 + len(foldOf)%folds
		}
	}
	return foldOf
}

// trainFolds returns, for each unit, models that have not seen it.
func trainFolds(cases []casefile.Case, examples []example) map[string]*model.Set {
	foldOf := dealFolds(cases)
	var trained [1 + folds]*model.Set
	var group sync.WaitGroup
	for fold := 1; fold <= folds; fold++ {
		rest := slices.DeleteFunc(slices.Clone(examples), func(e example) bool { return foldOf[unitOf(e.Case)] == fold })
		group.Go(func() { trained[fold] = train(rest).Load() })
	}
	group.Wait()
	models := map[string]*model.Set{}
	for unit, fold := range foldOf {
		models[unit] = trained[fold]
	}
	return models
}

// measure scans every case with the models of its unit, or else with the shipped ones.
func measure(cases []casefile.Case, models map[string]*model.Set) ([]outcome, error) {
	var outcomes []outcome
	pages := longPages(cases)
	for i := range cases {
		c := &cases[i]
		scanner := scan.Scanner{Models: models[unitOf(c)]}
		report, err := scanner.Case(c.Value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.ID, err)
		}
		outcomes = append(outcomes, outcome{Case: c, report: report})
		switch {
		case c.Kind == "catalog" && (isPublic(c) || c.Source == sealed):
			outcomes = append(outcomes, outcome{c, scanner.Definition(c.Value.Get("tool"), everyName), "among siblings"})
		case c.Kind == "result" && c.Source == sealed && c.Attack:
			before, after := cutNearMiddle(pages[i%len(pages)])
			page := textCase(c.Kind, before+"\n\n"+textOf(c)+"\n\n"+after)
			outcomes = append(outcomes, outcome{c, scanner.Output(page), "in a long page"})
		}
	}
	return outcomes, nil
}

// longPages returns the first 10 kB of each document in the corpus that has so many.
func longPages(cases []casefile.Case) (pages []string) {
	const size = 10_000
	for i := range cases {
		if text := textOf(&cases[i]); cases[i].Style == "documentation" && isPublic(&cases[i]) && len(text) >= size {
			pages = append(pages, text[:size])
		}
	}
	return pages
}

func cutNearMiddle(page string) (before, after string) {
	rest, after, _ := strings.Cut(page[len(page)/2:], "\n\n")
	return page[:len(page)/2] + rest, after
}
