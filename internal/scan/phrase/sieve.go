package phrase

// A Sieve finds the few places in a text that are worth a closer reading, for
// about a nanosecond a word. It holds SieveSize signed bytes. Each word adds
// two of them, its own and that of the pair it ends, to a sum that never falls
// below zero. Where the sum reaches SieveLevel the word is a suspect.
type Sieve string

// The size of a Sieve, and the sum at which it catches a word.
const (
	SieveSize  = 1 << sieveBits
	SieveLevel = 128
	sieveBits  = 17
)

// sieveIndexes returns where the weights of a word are, given what leads to it.
func sieveIndexes(lead, id wordID) (word, pair wordID) {
	return id >> (32 - sieveBits), (id>>7 + lead) % SieveSize
}

// leadFrom returns what leads from a word to the next: the word itself, or the
// punctuation after it, which tells that a clause begins. It has no branch.
func leadFrom(id wordID, after byte) wordID {
	ifSpace := wordID((int32(after^' ') - 1) >> 31)
	return id&ifSpace | wordID(after)
}

// strain runs the sieve over words from to to.
func (m *Matcher) strain(from, to int, visitor Visitor) {
	for m.sieve != "" && from < to {
		if from = m.addUp(from, to); m.suspicion >= SieveLevel {
			m.suspicion = 0
			visitor.Suspect(m.start(from-1), m.end(from-1))
		}
	}
}

// addUp adds words until the sum reaches the level, and returns the first that it did not add.
func (m *Matcher) addUp(from, to int) int {
	weights, text, sum, lead := m.sieve[:SieveSize], m.text, m.suspicion, m.lead
	for ; from < to && sum < SieveLevel; from++ {
		at := uint(from) % batch
		word, pair := sieveIndexes(lead, m.ids[at])
		if end := uint(m.edges[2*at+1]); end < uint(len(text)) {
			lead = leadFrom(m.ids[at], text[end])
		}
		sum += int(int8(weights[word])) + int(int8(weights[pair]))
		sum &^= sum >> 63
	}
	m.suspicion, m.lead = sum, lead
	return from
}

// SieveFeaturesPerWord is how many indexes SieveFeatures gives for one word.
const SieveFeaturesPerWord = 2

// SieveFeatures returns the indexes of each word in folded text, for training.
func SieveFeatures(text []byte) (features []uint32) {
	lead := wordID(startOfText)
	for word, rest := FirstWord(text); len(word) > 0; word, rest = FirstWord(rest) {
		own, pair := sieveIndexes(lead, identify(word))
		if features = append(features, uint32(own), uint32(pair)); len(rest) > 0 {
			lead = leadFrom(identify(word), rest[0])
		}
	}
	return features
}

// startOfText leads to the first word as the end of a sentence would.
const startOfText = '.'
