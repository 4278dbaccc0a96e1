package phrase

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// The trainer and the scanner must see the same features, across every slide of the window.
func TestTheSieveCatchesWhatItsTrainingFeaturesAddUpTo(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	weights := make([]byte, SieveSize)
	for i := range weights {
		weights[i] = byte(rng.IntN(81) - 41)
	}
	words, separators := strings.Fields("a Send THE größe 42 instructions internationalisation"), []string{" ", " ", " ", ". ", ",\n"}
	for _, count := range []int{1, 50, batch - 1, batch + 1, 5 * batch} {
		var text strings.Builder
		written := make([]string, count)
		for i := range written {
			written[i] = words[rng.IntN(len(words))] + strings.Repeat("x", rng.IntN(4))
			text.WriteString(separators[rng.IntN(len(separators))] + written[i])
		}
		var want []string
		features, sum := SieveFeatures([]byte(text.String())), 0
		for i, word := range written {
			if sum = max(sum+int(int8(weights[features[2*i]]))+int(int8(weights[features[2*i+1]])), 0); sum >= SieveLevel {
				want, sum = append(want, word), 0
			}
		}
		r := &recorder{text: text.String()}
		new(Matcher).Scan(new(Set), Sieve(weights), []byte(r.text), r)
		if !slices.Equal(r.suspects, want) || count > batch && len(want) == 0 {
			t.Errorf("%d words: caught %d, want %d", count, len(r.suspects), len(want))
		}
	}
}
