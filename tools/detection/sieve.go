package main

import (
	"slices"

	"github.com/gatehouse/gatehouse/internal/scan/model"
	"github.com/gatehouse/gatehouse/internal/scan/phrase"
)

// In log-odds.
const (
	// drift is what a feature adds before anything is learnt of it. It makes the
	// sum fall back over unknown words.
	drift = -0.1
	// sieveBias is the value of a sum of zero.
	sieveBias = -2.5
	// catchAt is where the sieve catches a word. A wrong catch costs only
	// microseconds, so it is low.
	catchAt = -1.2
)

// trainSieve returns a sieve that catches the attacks among examples, and as
// little else as it can.
func trainSieve(examples []example) phrase.Sieve {
	const passage = 20 * phrase.SieveFeaturesPerWord // how much harmless text makes one lesson
	weights := fit(learner{rate: 0.12, dropout: 0.15}, phrase.SieveSize, examples, func(l *learner, e *example, isFirstEpoch bool) {
		importance := 1.0
		switch {
		case e.Source == generated || e.Style == shuffled || e.Attack && isPublic(e.Case):
			return // a few templates, words that are worth a look, or a little attack in much harmless text
		case e.Attack:
			importance = 2
		case e.isHarmlessPassage() && !isPublic(e.Case):
			importance = 3 // the corpus has little ordinary prose
		}
		if e.kind != model.Result {
			importance *= 0.1
		}
		study := func(features []uint32) {
			if !isFirstEpoch {
				features = highestStretch(features, l.weights)
			}
			l.learn(lesson{features: features, attack: e.Attack, bias: sieveBias + drift*float64(len(features)), norm: 1, importance: importance})
		}
		if e.Attack {
			study(e.sieved)
			return
		}
		for features := range slices.Chunk(e.sieved, passage) {
			study(features)
		}
	})
	scale := phrase.SieveLevel / (catchAt - sieveBias)
	return phrase.Sieve(weights.bytes(scale, drift*scale))
}

// highestStretch returns the features of the consecutive words with the highest sum.
func highestStretch(features []uint32, weights vector) (highest []uint32) {
	const perWord = phrase.SieveFeaturesPerWord
	var sum, best float32
	for start, end := 0, perWord; end <= len(features); end += perWord {
		if sum += weights.Sum(features[end-perWord:end]) + perWord*drift; sum > best || highest == nil {
			best, highest = sum, features[start:end]
		}
		if sum <= 0 {
			start, sum = end, 0
		}
	}
	return highest
}
