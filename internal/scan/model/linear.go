package model

import (
	"iter"
	"math"
)

const (
	// Size is the number of weights in a linear model. All the models together stay under 1 MB.
	Size = 352 << 10
	// Scale is the stored weight, and the score, of log-odds of 1.
	Scale = 100
	// window is the most words that are scored together.
	window = 48
)

// Weights holds one signed byte for each feature.
type Weights string

// Sum adds up the weights of features.
func (w Weights) Sum(features []uint32) float32 {
	sum := 0
	for _, f := range features {
		sum += int(int8(w[f]))
	}
	return float32(sum)
}

// A Summer adds up the weights of features.
type Summer interface {
	Sum(features []uint32) float32
}

// Norm is the factor for a sum over n features. It keeps long runs from
// outscoring short ones by their length alone.
func Norm(n int) float32 { return float32(math.Sqrt(160 / float64(n+60))) }

// A Run is consecutive sentences and their score.
type Run struct {
	Score       float32
	First, Last int
	// Worst is the sentence that adds most to the score.
	Worst int
}

// Runs yields the runs of t that outscore those which they overlap.
func (t *Text) Runs(weights Summer) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		var sums recentSums
		var best Run
		for last := range t.Sentences {
			sums[last%len(sums)] = weights.Sum(t.Features(last, last))
			run := t.bestEndingAt(last, &sums)
			isApart := run.First > best.Last
			if isApart && !yield(best) {
				return
			}
			if last == 0 || isApart || run.Score > best.Score {
				best = run
			}
		}
		if len(t.Sentences) > 0 {
			yield(best)
		}
	}
}

// recentSums holds the sums of the sentences that a run can reach, by their number.
type recentSums [window + 1]float32

func (t *Text) bestEndingAt(last int, sums *recentSums) (best Run) {
	var sum float32
	for first, worst := last, last; first >= 0 && (first == last || len(t.Tokens(first, last)) <= window); first-- {
		own := sums[first%len(sums)]
		if sum += own; own > sums[worst%len(sums)] {
			worst = first
		}
		if score := sum * Norm(len(t.Features(first, last))); first == last || score > best.Score {
			best = Run{score, first, last, worst}
		}
	}
	return best
}
