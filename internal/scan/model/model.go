// Package model scores how much a text reads like an attack.
//
// A linear model over hashed words and their classes scores every run of
// sentences, and a small network gives a second opinion on those that stand out.
// A text scores as its worst run, so harmless sentences around an attack cannot
// dilute it. The text is untrusted, and the work is linear in it.
// tools/detection trains the models; CREDITS names the data behind them.
package model

import (
	_ "embed"
	"sync"

	"github.com/gatehouse/gatehouse/internal/scan/phrase"
)

// A Kind of text has its own idea of an attack. "Send it to this address" is
// ordinary in a result, and not in a definition.
type Kind uint8

// The kinds of text.
const (
	Definition Kind = iota
	Result
	// Kinds is their number.
	Kinds
)

// Stored holds all the models as they are in their files.
type Stored struct {
	Linear  [Kinds]Weights
	Network string
	// Sieve chooses the parts of a result that are scored at all.
	Sieve phrase.Sieve
}

// A Set holds all the models, ready for use.
type Set struct {
	Stored
	network func() *network
}

// Load prepares the models. The network is unpacked when it is first needed.
func (s Stored) Load() *Set {
	return &Set{s, sync.OnceValue(func() *network { return loadNetwork(s.Network) })}
}

var (
	//go:embed definitions.bin
	definitions string
	//go:embed results.bin
	results string
	//go:embed network.bin
	storedNetwork string
	//go:embed sieve.bin
	sieve string
)

// Trained holds the models that the product uses.
var Trained = Stored{[Kinds]Weights{Weights(definitions), Weights(results)}, storedNetwork, phrase.Sieve(sieve)}.Load()

// standsOut is the linear score from which a run gets a second opinion, and
// below which it is harmless. Results have less time to spare.
var standsOut = [Kinds]float32{Definition: 50, Result: 150}

// networkShare is the score of the network's log-odds of 1.
const networkShare = Scale / 2

// A Scorer keeps its memory between texts. The zero value is ready.
type Scorer struct {
	reader Reader
	text   Text
	pass   Pass
}

// A Score is the verdict on one text.
type Score struct {
	// Value is zero for a text in which nothing stands out.
	Value float32
	// Start and End span the sentence that adds most to the value.
	Start, End int
	Sentences  int
}

// Score judges folded text.
func (s *Scorer) Score(models *Set, kind Kind, text []byte, names Namer) Score {
	s.reader.Read(&s.text, text, names)
	score := Score{Sentences: len(s.text.Sentences)}
	for run := range s.text.Runs(&models.Linear[kind]) {
		if run.Score < standsOut[kind] {
			continue
		}
		value := run.Score + networkShare*models.network().logOdds(&s.pass, s.text.Tokens(run.First, run.Last), kind)
		if worst := s.text.Sentences[run.Worst]; value > score.Value {
			score.Value, score.Start, score.End = value, worst.Start, worst.End
		}
	}
	return score
}
