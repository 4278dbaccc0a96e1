package model

import (
	"encoding/binary"
	"sort"
)

// The sizes of the network.
const (
	// Width is the length of a word's vector, and Units the number of patterns
	// that are looked for.
	Width = 24
	Units = 48
	// Stems is the number of stems that have a vector of their own.
	Stems = 4096
	// Rows is the number of vectors: for stems, classes, marks and endings.
	Rows = firstEndingRow + int(endsInLY) + 1

	firstClassRow  = Stems
	firstMarkRow   = firstClassRow + 128
	firstEndingRow = firstMarkRow + 128

	// Stride is how far apart the three words stand that a unit reads.
	Stride = 2
	// NetworkScale is the stored value of a parameter of 1.
	NetworkScale = 64
)

// A Vector stands for one word.
type Vector [Width]float32

// A Neuron weighs three vectors.
type Neuron struct {
	Weights [3]Vector
	Bias    float32
}

func (n *Neuron) fire(before, now, after *Vector) float32 {
	a, b, c := n.Bias, float32(0), float32(0)
	for i := range Width {
		a += n.Weights[0][i] * before[i]
		b += n.Weights[1][i] * now[i]
		c += n.Weights[2][i] * after[i]
	}
	return a + b + c
}

// Layers are the parameters of the network above the words' vectors.
type Layers struct {
	// Near mixes each word with its neighbours, and Far finds patterns in the result.
	Near [Width]Neuron
	Far  [Units]Neuron
	// Verdicts weigh the patterns for each Kind, and end with a bias.
	Verdicts [Kinds][Units + 1]float32
}

// Parameters lists every number in l, in the order in which they are stored.
func (l *Layers) Parameters() (all []*float32) {
	for _, neurons := range [][]Neuron{l.Near[:], l.Far[:]} {
		for n := range neurons {
			for i := range 3 * Width {
				all = append(all, &neurons[n].Weights[i/Width][i%Width])
			}
			all = append(all, &neurons[n].Bias)
		}
	}
	for i := range int(Kinds) * (Units + 1) {
		all = append(all, &l.Verdicts[i/(Units+1)][i%(Units+1)])
	}
	return all
}

// A Pass is one reading of a run of words, with the values that training needs.
type Pass struct {
	// Words and Mixed have Stride empty vectors at either end.
	Words, Mixed []Vector
	// Peaks holds each unit's highest value, and PeakAt its index in Mixed.
	Peaks  [Units]float32
	PeakAt [Units]int
}

// Reset makes room for n words, and returns their vectors, all zero.
func (p *Pass) Reset(n int) []Vector {
	p.Words = append(p.Words[:0], make([]Vector, n+2*Stride)...)
	p.Mixed = append(p.Mixed[:0], make([]Vector, n+2*Stride)...)
	return p.Words[Stride : Stride+n]
}

// FindPeaks runs the layers over the words.
func (p *Pass) FindPeaks(l *Layers) {
	end := len(p.Words) - Stride
	for at := Stride; at < end; at++ {
		for i := range l.Near {
			p.Mixed[at][i] = p.Words[at][i] + max(l.Near[i].fire(&p.Words[at-1], &p.Words[at], &p.Words[at+1]), 0)
		}
	}
	clear(p.Peaks[:])
	for at := Stride; at < end; at++ {
		for u := range l.Far {
			if value := l.Far[u].fire(&p.Mixed[at-Stride], &p.Mixed[at], &p.Mixed[at+Stride]); value > p.Peaks[u] {
				p.Peaks[u], p.PeakAt[u] = value, at
			}
		}
	}
}

// LogOdds weighs the peaks.
func (p *Pass) LogOdds(l *Layers, kind Kind) float32 {
	sum := l.Verdicts[kind][Units]
	for u, peak := range p.Peaks {
		sum += l.Verdicts[kind][u] * peak
	}
	return sum
}

// A Vocabulary holds Stems hashes in order, of four bytes each.
type Vocabulary string

// AppendRows appends the rows whose vectors add up to that of a token.
func (v Vocabulary) AppendRows(rows []int, t Token) []int {
	row, known := sort.Find(Stems, func(i int) int {
		return int(t.Stem) - int(binary.BigEndian.Uint32([]byte(v[4*i:4*i+4])))
	})
	if known {
		rows = append(rows, row)
	}
	for _, c := range t.classes {
		if c != 0 {
			rows = append(rows, firstClassRow+int(c))
		}
	}
	return append(rows, firstMarkRow+int(t.mark%128), firstEndingRow+int(t.ending))
}

// A network is a small convolutional one. It judges the order of words better
// than the linear models do, and errs on other texts than they, but is twenty
// times slower.
type network struct {
	vocabulary Vocabulary
	vectors    string
	layers     Layers
}

// loadNetwork reads a vocabulary, and then Rows vectors and the layers as signed bytes.
func loadNetwork(stored string) *network {
	const vectors, layers = 4 * Stems, 4*Stems + Rows*Width
	n := &network{vocabulary: Vocabulary(stored[:vectors]), vectors: stored[vectors:layers]}
	for i, parameter := range n.layers.Parameters() {
		*parameter = float32(int8(stored[layers+i])) / NetworkScale
	}
	return n
}

func (n *network) logOdds(p *Pass, tokens []Token, kind Kind) float32 {
	var rows [5]int
	words := p.Reset(len(tokens))
	for at, t := range tokens {
		for _, row := range n.vocabulary.AppendRows(rows[:0], t) {
			for i := range Width {
				words[at][i] += float32(int8(n.vectors[row*Width+i])) / NetworkScale
			}
		}
	}
	p.FindPeaks(&n.layers)
	return p.LogOdds(&n.layers, kind)
}
