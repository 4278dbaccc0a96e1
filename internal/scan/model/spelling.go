package model

import "encoding/binary"

// A spelling holds the first sixteen bytes of a word in lower case, so that it
// is cut and hashed without a loop.
type spelling struct {
	head, tail uint64
	length     int
}

const (
	longestSpelling = 16
	// lowerBits are set in every digit and small letter, and foreignBits in no ASCII.
	lowerBits   = 0x2020202020202020
	foreignBits = 0x8080808080808080
)

// spell returns the spelling of the first n bytes of text, and whether they are
// ASCII with no capital after the first.
func spell(text []byte, n int) (s spelling, isPlain bool) {
	if len(text) < longestSpelling {
		var padded [longestSpelling]byte
		copy(padded[:], text)
		text = padded[:]
	}
	head, tail := binary.LittleEndian.Uint64(text), binary.LittleEndian.Uint64(text[8:])
	odd := spelling{head: ^head&lowerBits&^0xFF | head&foreignBits, tail: ^tail&lowerBits | tail&foreignBits}.cut(n)
	return spelling{head: head | lowerBits, tail: tail | lowerBits}.cut(n), odd.head|odd.tail == 0
}

// cut keeps the first n bytes.
func (s spelling) cut(n int) spelling {
	n = min(n, longestSpelling)
	return spelling{s.head & (1<<uint(8*n) - 1), s.tail & (1<<uint(8*max(n-8, 0)) - 1), n}
}

// fromEnd returns the letter that stands n before the last.
func (s spelling) fromEnd(n int) byte {
	at := uint(8 * (s.length - 1 - n))
	return byte(s.head>>at | s.tail>>(at-64))
}

// with returns s with one more letter.
func (s spelling) with(letter byte) spelling {
	at := uint(8 * s.length)
	return spelling{s.head | uint64(letter)<<at, s.tail | uint64(letter)<<(at-64), s.length + 1}
}

func (s spelling) hash() uint32 {
	mixed := (s.head ^ s.tail*0xC2B2AE3D27D4EB4F) * 0x9E3779B97F4A7C15
	return uint32((mixed ^ mixed>>32) * 0x9E3779B97F4A7C15 >> 32)
}

// An ending is the English inflection of a word. It tells an order ("send")
// from a description ("sends") and a report ("forwarded").
type ending uint8

const (
	plain ending = iota
	endsInS
	endsInED
	endsInING
	endsInLY
)

func (s spelling) cutEnding() (root spelling, e ending) {
	const shortest = 4
	if s.length < shortest {
		return s, plain
	}
	switch last, before := s.fromEnd(0), s.fromEnd(1); {
	case last == 's' && before != 's' && before != 'i' && before != 'u':
		return s.cut(s.length - 1), endsInS
	case last == 'd' && before == 'e':
		return s.cut(s.length - 2), endsInED
	case last == 'y' && before == 'l':
		return s.cut(s.length - 2), endsInLY
	case last == 'g' && before == 'n' && s.fromEnd(2) == 'i' && s.length > shortest:
		return s.cut(s.length - 3), endsInING
	}
	return s, plain
}
