package main

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/gatehouse/gatehouse/internal/scan/model"
)

// trainNetwork returns the stored form of a network that judges what the linear
// models find. It is the mean over the later half of the training.
func trainNetwork(examples []example, linear [model.Kinds]model.Weights) string {
	const epochs, batchSize, batchesPerMean, spread = 10, 64, 16, 0.07
	examples = slices.DeleteFunc(slices.Clone(examples), func(e example) bool { return e.Style == salted })
	worst := make([]sample, len(examples))
	for i := range examples {
		text, run := examples[i].worst(linear[examples[i].kind])
		worst[i] = sample{&examples[i], text.Tokens(run.First, run.Last)}
	}
	l := &networkLearner{rng: seeded(), vocabulary: vocabularyOf(examples), dropout: 0.25}
	values := l.values.list()
	for _, value := range values {
		*value = float32(l.rng.NormFloat64() * spread)
	}
	optimiser, mean, counted := newAdam(values, l.slopes.list()), make(vector, len(values)), float32(0)
	for epoch := range epochs {
		for n, batch := range slices.Collect(slices.Chunk(drawSamples(worst, l.rng), batchSize)) {
			for _, s := range batch {
				l.learn(s.tokens, s.Attack, s.importance())
			}
			if optimiser.step(); epoch < epochs/2 || n%batchesPerMean != 0 {
				continue
			}
			counted++
			for i, value := range values {
				mean[i] += (*value - mean[i]) / counted
			}
		}
	}
	return string(l.vocabulary) + string(mean.bytes(model.NetworkScale, 0))
}

// A sample is a run of words with the label of its example.
type sample struct {
	*example
	tokens []model.Token
}

// importance is how much s counts for the verdict on each kind.
func (s sample) importance() (importance [model.Kinds]float64) {
	own := s.doubt()
	if s.isRealTraffic() {
		own *= 3
	}
	for kind := range importance {
		importance[kind] = own * 0.1
	}
	importance[s.kind] = own
	return importance
}

// drawSamples returns the runs for one epoch: the worst of each example, which is
// what the network will be asked about, and some other of each longer harmless one.
func drawSamples(worst []sample, rng *rand.Rand) []sample {
	samples := slices.Clone(worst)
	for _, s := range worst {
		text := &s.texts[rng.IntN(len(s.texts))]
		if last := rng.IntN(len(text.Sentences)); !s.Attack && (len(text.Sentences) > 2 || len(s.texts) > 1) {
			samples = append(samples, sample{s.example, text.Tokens(max(last-1, 0), last)})
		}
	}
	rng.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
	return samples
}

// vocabularyOf chooses the stems that the project's own cases use most. Those of
// the corpus are largely the names in a few programs.
func vocabularyOf(examples []example) model.Vocabulary {
	uses := map[uint32]int{}
	for _, e := range examples {
		if isPublic(e.Case) || e.Source == generated {
			continue
		}
		for _, text := range e.texts {
			for _, token := range text.Tokens(0, len(text.Sentences)-1) {
				uses[token.Stem]++
			}
		}
	}
	common := slices.SortedFunc(maps.Keys(uses), func(a, b uint32) int { return cmp.Or(uses[b]-uses[a], cmp.Compare(a, b)) })[:model.Stems]
	slices.Sort(common)
	stored, _ := binary.Append(nil, binary.BigEndian, common) // numbers always encode
	return model.Vocabulary(stored)
}
