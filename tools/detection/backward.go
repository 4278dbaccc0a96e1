package main

import (
	"math/rand/v2"
	"slices"

	"github.com/gatehouse/gatehouse/internal/scan/model"
)

// parameters are those of a network, or their gradients.
type parameters struct {
	vectors [model.Rows]model.Vector
	layers  model.Layers
}

func (p *parameters) list() (all []*float32) {
	for i := range model.Rows * model.Width {
		all = append(all, &p.vectors[i/model.Width][i%model.Width])
	}
	return append(all, p.layers.Parameters()...)
}

// A networkLearner finds a network's gradients by backpropagation.
type networkLearner struct {
	rng        *rand.Rand
	vocabulary model.Vocabulary
	// dropout is the share of rows and of peaks that are hidden at each step.
	dropout         float32
	values, slopes  parameters
	pass, backwards model.Pass
	rows            [][]int
}

// learn adds the gradients of one run of words, whose verdict for each kind counts so much.
func (l *networkLearner) learn(tokens []model.Token, isAttack bool, importance [model.Kinds]float64) {
	l.read(tokens)
	var ofPeaks [model.Units]float32
	for kind := range model.Kinds {
		miss := float32(importance[kind] * missOf(float64(l.pass.LogOdds(&l.values.layers, kind)), isAttack))
		for u, peak := range l.pass.Peaks {
			l.slopes.layers.Verdicts[kind][u] += miss * peak
			ofPeaks[u] += miss * l.values.layers.Verdicts[kind][u] / (1 - l.dropout)
		}
		l.slopes.layers.Verdicts[kind][model.Units] += miss
	}
	l.propagate(&ofPeaks)
}

// read runs the network over tokens, with some of it hidden.
func (l *networkLearner) read(tokens []model.Token) {
	isHidden := func(int) bool { return l.rng.Float32() < l.dropout }
	words := l.pass.Reset(len(tokens))
	l.rows = slices.Grow(l.rows[:0], len(tokens))[:len(tokens)]
	for at, token := range tokens {
		l.rows[at] = slices.DeleteFunc(l.vocabulary.AppendRows(l.rows[at][:0], token), isHidden)
		for _, row := range l.rows[at] {
			addScaled(&words[at], &l.values.vectors[row], 1)
		}
	}
	l.pass.FindPeaks(&l.values.layers)
	for u := range l.pass.Peaks {
		if l.pass.Peaks[u] /= 1 - l.dropout; isHidden(u) {
			l.pass.Peaks[u] = 0
		}
	}
}

// propagate carries the gradients of the peaks down to the words' vectors.
func (l *networkLearner) propagate(ofPeaks *[model.Units]float32) {
	p, back := &l.pass, &l.backwards
	ofWords := back.Reset(len(l.rows))
	// through carries a gradient through a neuron whose inputs stand stride apart.
	through := func(neuron, slopes *model.Neuron, inputs, ofInputs []model.Vector, at, stride int, gradient float32) {
		slopes.Bias += gradient
		for tap := range neuron.Weights {
			addScaled(&slopes.Weights[tap], &inputs[at+(tap-1)*stride], gradient)
			addScaled(&ofInputs[at+(tap-1)*stride], &neuron.Weights[tap], gradient)
		}
	}
	for u, gradient := range ofPeaks {
		if p.Peaks[u] > 0 {
			through(&l.values.layers.Far[u], &l.slopes.layers.Far[u], p.Mixed, back.Mixed, p.PeakAt[u], model.Stride, gradient)
		}
	}
	for at := model.Stride; at < model.Stride+len(ofWords); at++ {
		for i, gradient := range back.Mixed[at] {
			if back.Words[at][i] += gradient; gradient != 0 && p.Mixed[at][i] > p.Words[at][i] {
				through(&l.values.layers.Near[i], &l.slopes.layers.Near[i], p.Words, back.Words, at, 1, gradient)
			}
		}
	}
	for at, rows := range l.rows {
		for _, row := range rows {
			addScaled(&l.slopes.vectors[row], &ofWords[at], 1)
		}
	}
}

func addScaled(sum, v *model.Vector, factor float32) {
	for i := range v {
		sum[i] += factor * v[i]
	}
}
