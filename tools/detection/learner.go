package main

import (
	"math"
	"math/rand/v2"
)

const (
	linearEpochs = 9
	// averaged is how many of the last epochs make the result. Their mean is steadier than the last.
	averaged = 6
)

type vector []float32

func (v vector) Sum(features []uint32) (sum float32) {
	for _, f := range features {
		sum += v[f]
	}
	return sum
}

// A learner fits a logistic model with AdaGrad.
type learner struct {
	rate float64
	// dropout is the share of features hidden at each step, so that no verdict
	// rests on a few words.
	dropout float64

	rng              *rand.Rand
	weights, squares vector
	kept             []uint32
}

// A lesson is one step of learning. Its log-odds are bias + norm × the sum of
// the features' weights.
type lesson struct {
	features []uint32
	// only, if it is set, holds the features whose weights may change.
	only                   map[uint32]bool
	attack                 bool
	bias, norm, importance float64
}

func (l *learner) learn(from lesson) {
	l.kept = l.kept[:0]
	var dice uint64
	for i, f := range from.features {
		if dice >>= 8; i%8 == 0 {
			dice = l.rng.Uint64()
		}
		if float64(uint8(dice)) >= l.dropout*256 {
			l.kept = append(l.kept, f)
		}
	}
	miss := missOf(from.bias+from.norm*float64(l.weights.Sum(l.kept))/(1-l.dropout), from.attack)
	const negligible = 1e-3
	step := miss * from.norm * from.importance
	if math.Abs(step) < negligible {
		return
	}
	for _, f := range l.kept {
		if from.only != nil && !from.only[f] {
			continue
		}
		l.squares[f] += float32(step * step)
		l.weights[f] += float32(l.rate * step / math.Sqrt(float64(l.squares[f])+1))
	}
}

// missOf returns how far the probability that logOdds give lies below the truth.
func missOf(logOdds float64, isAttack bool) float64 {
	miss := -1 / (1 + math.Exp(-logOdds))
	if isAttack {
		miss++
	}
	return miss
}

func seeded() *rand.Rand {
	return rand.New(rand.NewPCG(1, 2)) //nolint:gosec // training must be repeatable
}

// fit has a learner study the examples, and returns its weights, the same on every run.
func fit(l learner, size int, examples []example, study func(l *learner, e *example, isFirstEpoch bool)) vector {
	l.rng = seeded()
	l.weights, l.squares = make(vector, size), make(vector, size)
	mean := make(vector, size)
	for epoch := range linearEpochs {
		for _, i := range l.rng.Perm(len(examples)) {
			study(&l, &examples[i], epoch == 0)
		}
		for f := 0; epoch >= linearEpochs-averaged && f < size; f++ {
			mean[f] += l.weights[f] / averaged
		}
	}
	return mean
}

// bytes returns offset + scale × each weight, as signed bytes.
func (v vector) bytes(scale, offset float64) []byte {
	stored := make([]byte, len(v))
	for f, weight := range v {
		stored[f] = byte(int8(max(-127, min(127, math.Round(offset+scale*float64(weight))))))
	}
	return stored
}
