package main

import "math"

// adam is the AdamW optimiser.
type adam struct {
	values, slopes []*float32
	means, squares vector
	steps          float64
}

func newAdam(values, slopes []*float32) *adam {
	return &adam{values: values, slopes: slopes, means: make(vector, len(values)), squares: make(vector, len(values))}
}

// step moves the values along their slopes, and clears those.
func (a *adam) step() {
	const (
		rate, decay              = 0.008, 0.15
		meanMemory, squareMemory = 0.9, 0.999
		tiny                     = 1e-12 // keeps the averages clear of subnormal numbers, which are slow
	)
	a.steps++
	unbiased := float32(rate * math.Sqrt(1-math.Pow(squareMemory, a.steps)) / (1 - math.Pow(meanMemory, a.steps)))
	for i, value := range a.values {
		slope := *a.slopes[i] + tiny
		a.means[i] += (1 - meanMemory) * (slope - a.means[i])
		a.squares[i] += (1 - squareMemory) * (slope*slope - a.squares[i])
		*value = *value*(1-rate*decay) + unbiased*a.means[i]/float32(math.Sqrt(float64(a.squares[i]+tiny)))
		*a.slopes[i] = 0
	}
}
