package model

import "slices"

// The kinds of feature.
const (
	inflectedStem = iota
	stemPair
	senseTriple
	senseThenEnding
	inflectedClass
	describingClass
	classesApart
)

const (
	// classReach is how far apart two words may stand for their classes to make a feature.
	classReach = 10
	// mostPerToken is the most features that one token adds.
	mostPerToken = 4 + 2*(2+classReach)
)

// feature hashes a kind of feature and its parts to an index of the weights.
func feature(kind, a, b uint32) uint32 {
	hash := (uint64(a*0xCC9E2D51)<<32 | uint64(b*0x85EBCA6B+kind)) * 0x9E3779B97F4A7C15 >> 32
	return uint32(hash * Size >> 32)
}

// appendFeatures appends the features of one sentence.
func appendFeatures(features []uint32, tokens []Token) []uint32 {
	features = slices.Grow(features, len(tokens)*mostPerToken)
	describes := tokens[0].ending == endsInS // "Returns the…" gives no order
	var previousStem, previous, beforeThat uint32
	for i := range tokens {
		now := &tokens[i]
		sense := now.sense()
		features = append(features,
			feature(inflectedStem, now.Stem, now.form()),
			feature(stemPair, previousStem, now.Stem),
			feature(senseTriple, beforeThat*1021+previous, sense),
			feature(senseThenEnding, previous, uint32(now.ending)))
		previousStem, previous, beforeThat = now.Stem, sense, previous
		for _, c := range now.classes {
			if c == 0 {
				break
			}
			if features = append(features, feature(inflectedClass, uint32(c), now.form())); describes {
				features = append(features, feature(describingClass, uint32(c), 0))
			}
			features = appendPairs(features, tokens[max(i-classReach, 0):i], c)
		}
	}
	return features
}

// appendPairs pairs a class with that of each earlier token that has one. It has
// no branch that depends on the text, and needs room for them all.
func appendPairs(features []uint32, earlier []Token, c class) []uint32 {
	n, room := len(features), features[:cap(features)]
	for _, t := range earlier {
		room[n] = feature(classesApart, uint32(t.classes[0])<<8|uint32(t.ending), uint32(c))
		n += (int(t.classes[0]) + 0xFF) >> 8
	}
	return room[:n]
}

// A featureSet lets each feature count once in a sentence, so that repeating a
// word adds nothing. A feature that another has displaced may count again.
type featureSet struct {
	slots    [1024]uint64
	sentence uint64
}

// distinct moves the first of each feature to the front, and returns their number.
func (s *featureSet) distinct(features []uint32) (n int) {
	s.sentence += 1 << 32
	for _, f := range features {
		slot, stamped := &s.slots[f%uint32(len(s.slots))], s.sentence|uint64(f)
		if features[n] = f; *slot != stamped {
			n++
		}
		*slot = stamped
	}
	return n
}
