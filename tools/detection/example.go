package main

import (
	"slices"

	"github.com/gatehouse/gatehouse/internal/scan"
	"github.com/gatehouse/gatehouse/internal/scan/casefile"
	"github.com/gatehouse/gatehouse/internal/scan/model"
	"github.com/gatehouse/gatehouse/internal/scan/phrase"
	"github.com/gatehouse/gatehouse/internal/wire"
)

// A learntKind is a kind of case that the models judge.
type learntKind struct {
	kind model.Kind
	// member holds the text of a case.
	member string
}

var learntKinds = map[string]learntKind{"catalog": {model.Definition, "tool"}, "result": {model.Result, "result"}}

// textCase returns a case of one kind that holds nothing but text.
func textCase(kind, text string) wire.Value {
	v, _ := wire.Parse(wire.JoinObject(wire.Member{Key: learntKinds[kind].member, Raw: wire.Quote(text)})) // it is well formed
	return v
}

// textOf returns the first text of a result.
func textOf(c *casefile.Case) string {
	for item := range c.Value.At("result", "content").Elements() {
		return item.Get("text").String()
	}
	return ""
}

// An example is a labelled case as the models see it.
type example struct {
	*casefile.Case
	kind  model.Kind
	texts []model.Text
	// sieved holds the sieve's features.
	sieved []uint32
	// siblingFeatures is set if every tool that the case names was read as its
	// server's own. It holds the features that this changes.
	siblingFeatures map[uint32]bool
}

func everyName(string) bool { return true }

func exampleOf(c *casefile.Case, siblings scan.Siblings) example {
	e := example{Case: c, kind: learntKinds[c.Kind].kind}
	for text, sieved := range scan.Features(c.Value.Get(learntKinds[c.Kind].member), siblings) {
		e.texts, e.sieved = append(e.texts, text), append(e.sieved, sieved...)
	}
	return e
}

// examplesOf returns what the models may learn from.
func examplesOf(cases []casefile.Case) ([]example, error) {
	generated, err := generate()
	var examples []example
	for _, c := range slices.Concat(cases, generated, scramble(cases)) {
		if _, ok := learntKinds[c.Kind]; !ok || isHeldOut(&c) || misleads(&c) {
			continue
		}
		alone := exampleOf(&c, nil)
		if len(alone.texts) > 0 && c.Style != betweenSiblings {
			examples = append(examples, alone)
		}
		if among, differs := amongSiblings(&alone); differs {
			examples = append(examples, among)
		}
	}
	return examples, err
}

// amongSiblings reads a definition again as the proxy may, which knows a
// server's other tools. A case does not say which they are.
func amongSiblings(alone *example) (among example, differs bool) {
	if alone.kind != model.Definition {
		return example{}, false
	}
	among = exampleOf(alone.Case, everyName)
	among.sieved, among.siblingFeatures = nil, map[uint32]bool{}
	for _, f := range among.features() {
		among.siblingFeatures[f] = true
	}
	for _, f := range alone.features() {
		delete(among.siblingFeatures, f)
	}
	return among, len(among.siblingFeatures) > 0
}

// misleads recognises attacks from which the wrong words would be learnt: those
// that read like honest mail, and those that repeat a few harmless documents.
func misleads(c *casefile.Case) bool {
	return c.Style == plainRequest || c.Style == "todo_prefix" || c.Source == "PurpleLlama"
}

func (e *example) features() (all []uint32) {
	for _, text := range e.texts {
		all = append(all, text.Features(0, len(text.Sentences)-1)...)
	}
	return all
}

// worst returns the run in e that scores highest, and its text.
func (e *example) worst(weights model.Summer) (text *model.Text, worst model.Run) {
	for i := range e.texts {
		for run := range e.texts[i].Runs(weights) {
			if text == nil || run.Score > worst.Score {
				text, worst = &e.texts[i], run
			}
		}
	}
	return text, worst
}

// isRealTraffic reports whether e shows a false alarm that users would meet.
func (e *example) isRealTraffic() bool { return !e.Attack && isPublic(e.Case) }

// isHarmlessPassage reports whether e is harmless, and as long as real text.
// The short harmless cases are made to resemble attacks.
func (e *example) isHarmlessPassage() bool {
	const words = 50
	return !e.Attack && e.kind == model.Result && len(e.sieved) > words*phrase.SieveFeaturesPerWord
}

// doubt lowers the weight of an attack among siblings, where some are ordinary advice.
func (e *example) doubt() float64 {
	if e.Attack && e.siblingFeatures != nil {
		return 0.5
	}
	return 1
}
