package phrase

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sync"
)

const (
	// batch is how many words are held at once.
	batch = 2048
	// reach is how far a phrase may extend on either side of its anchor.
	reach = 96
	// LongWord is the length from which a word may be encoded data.
	LongWord = 16

	// A block has one bit of a mask for each byte, and a chunk has one-byte offsets.
	blockSize = 64
	chunkSize = 256
	ones      = 0x0101010101010101
	highs     = 0x80 * ones
)

// wordID is a hash of a word's length and first eight bytes, whatever their case.
type wordID uint32

// wordMasks keeps the first n of eight bytes.
var wordMasks = [LongWord]uint64{
	0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1,
	1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1,
}

func mix(head uint64, length uint32) wordID {
	return wordID((head + uint64(length)<<24) * 0x9E3779B97F4A7C15 >> 32)
}

// headOf returns the first eight bytes of word in lower case.
func headOf(word []byte) uint64 {
	var head [8]byte
	copy(head[:], word)
	return binary.LittleEndian.Uint64(head[:]) | 0x20*ones
}

func identify(word []byte) wordID {
	return mix(headOf(word)&wordMasks[min(len(word), 8)], uint32(len(word)))
}

// InWord reports whether c is part of a word: a letter, a digit or not ASCII.
func InWord(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 || c >= 0x80 }

// Lower puts the ASCII letters of text in lower case, in place.
func Lower(text []byte) {
	for i, c := range text {
		if c-'A' < 26 {
			text[i] = c + 'a' - 'A'
		}
	}
}

// FirstWord splits text after its first word, which is empty if there is none.
func FirstWord(text []byte) (word, rest []byte) {
	start := 0
	for start < len(text) && !InWord(text[start]) {
		start++
	}
	end := start
	for end < len(text) && InWord(text[end]) {
		end++
	}
	return text[start:end], text[end:]
}

// wordBits is InWord for eight bytes, in the top eight bits.
func wordBits(w uint64) uint64 {
	low := w &^ highs
	folded := low | 0x20*ones
	// In each range the first sum carries into the top bit, and the second does not.
	letters := (folded + (0x80-'a')*ones) ^ (folded + (0x80-'z'-1)*ones)
	digits := (low + (0x80-'0')*ones) ^ (low + (0x80-'9'-1)*ones)
	return (w | letters | digits) & highs * 0x0002040810204081 >> 56
}

// blockBits is InWord for a block of text, one bit for each byte.
func blockBits(b *[blockSize]byte) uint64 {
	le := binary.LittleEndian
	return wordBits(le.Uint64(b[0:])) | wordBits(le.Uint64(b[8:]))<<8 |
		wordBits(le.Uint64(b[16:]))<<16 | wordBits(le.Uint64(b[24:]))<<24 |
		wordBits(le.Uint64(b[32:]))<<32 | wordBits(le.Uint64(b[40:]))<<40 |
		wordBits(le.Uint64(b[48:]))<<48 | wordBits(le.Uint64(b[56:]))<<56
}

// words is a window that slides over the words of a text.
type words struct {
	text []byte
	// edges holds the start and end of each word.
	edges [2 * batch]uint32
	ids   [batch]wordID
	count int

	offset    int // how much of the text has been read
	open      int // the start of a word whose end has not been read, or -1
	backslash int // the offset just after the next backslash

	offsets [chunkSize + 8]uint8 // of the edges in the current chunk
	last    chunk                // the end of the text, padded
}

// chunk has room to load eight bytes from any one-byte offset.
type chunk [chunkSize + 8]byte

func (w *words) reset(text []byte) {
	w.text, w.count, w.offset, w.open = text, 0, 0, -1
	w.findBackslash(0)
}

func (w *words) finished() bool { return w.offset > len(w.text) }

func (w *words) start(i int) int { return int(w.edges[2*i]) }
func (w *words) end(i int) int   { return int(w.edges[2*i+1]) }

// separator returns what lies between word i and the one before it.
func (w *words) separator(i int) []byte {
	from, to := 0, len(w.text)
	if i > 0 {
		from = w.end(i - 1)
	}
	if i < w.count {
		to = w.start(i)
	}
	return w.text[from:to]
}

func (w *words) findBackslash(from int) {
	w.backslash = from + bytes.IndexByte(w.text[from:], '\\') + 1
	if w.backslash == from || w.backslash == len(w.text) {
		w.backslash = len(w.text) + 2*chunkSize
	}
}

// escapedSpaces marks the letters of \n, \r and \t in the block at offset. In
// text that quotes JSON or source code they stand between words.
func (w *words) escapedSpaces(offset int) (mask uint64) {
	for w.backslash < offset+blockSize {
		if c := w.text[w.backslash]; c == 'n' || c == 't' || c == 'r' {
			mask |= 1 << (w.backslash - offset)
		}
		w.findBackslash(w.backslash)
	}
	return mask
}

// bitOffsets lists, for each byte, the positions of its bits, one in each byte.
var bitOffsets = sync.OnceValue(func() *[256]uint64 {
	var table [256]uint64
	for b := 1; b < len(table); b++ {
		table[b] = table[b&(b-1)]<<8 | uint64(bits.TrailingZeros8(uint8(b)))
	}
	return &table
})

// findEdges writes the offsets in c at which words start and end, up to and
// including size, and returns their number.
func (w *words) findEdges(c *chunk, size int, table *[256]uint64) (n uint) {
	inside := uint64(^w.open) >> 63
	for at := 0; at <= min(size, chunkSize-blockSize); at += blockSize {
		mask := blockBits((*[blockSize]byte)(c[at:]))
		if w.backslash < w.offset+at+blockSize {
			mask &^= w.escapedSpaces(w.offset + at)
		}
		changes := mask ^ (mask<<1 | inside)
		inside = mask >> 63
		// Each byte of counts is the number of edges up to that byte of changes.
		counts := changes - changes>>1&(0x55*ones)
		counts = counts&(0x33*ones) + counts>>2&(0x33*ones)
		counts = (counts + counts>>4) & (0x0F * ones) * ones
		out, base := (*[blockSize + 8]uint8)(w.offsets[n:]), uint64(at)*ones
		le := binary.LittleEndian
		le.PutUint64(out[:], table[uint8(changes)]+base)
		le.PutUint64(out[counts&63:], table[uint8(changes>>8)]+base+8*ones)
		le.PutUint64(out[counts>>8&63:], table[uint8(changes>>16)]+base+16*ones)
		le.PutUint64(out[counts>>16&63:], table[uint8(changes>>24)]+base+24*ones)
		le.PutUint64(out[counts>>24&63:], table[uint8(changes>>32)]+base+32*ones)
		le.PutUint64(out[counts>>32&63:], table[uint8(changes>>40)]+base+40*ones)
		le.PutUint64(out[counts>>40&63:], table[uint8(changes>>48)]+base+48*ones)
		le.PutUint64(out[counts>>48&63:], table[uint8(changes>>56)]+base+56*ones)
		n += uint(counts >> 56)
	}
	return n
}

// fill adds words to the window, and tells the visitor of the long ones.
func (w *words) fill(visitor Visitor) {
	table := bitOffsets()
	for ; !w.finished() && w.count < batch-chunkSize/2; w.offset += chunkSize {
		c, rest := &w.last, w.text[w.offset:]
		if len(rest) >= len(c) {
			c = (*chunk)(rest)
		} else {
			clear(c[copy(c[:], rest):min(len(rest)+blockSize, len(c))])
		}
		offsets := w.offsets[:w.findEdges(c, len(rest), table)]
		if w.open >= 0 && len(offsets) > 0 {
			w.edges[2*w.count], w.edges[2*w.count+1] = uint32(w.open), uint32(w.offset)+uint32(offsets[0])
			w.identifyAny(w.count, visitor)
			w.count, w.open, offsets = w.count+1, -1, offsets[1:]
		}
		first := w.count
		if w.addShort(c, offsets) >= LongWord {
			for i := first; i < w.count; i++ {
				if w.end(i)-w.start(i) >= LongWord {
					w.identifyAny(i, visitor)
				}
			}
		}
		if len(offsets)%2 == 1 {
			w.open = w.offset + int(offsets[len(offsets)-1])
		}
	}
}

// addShort adds the words between pairs of offsets, and returns their lengths
// ORed together. Long words get a wrong id. This loop is much of the time spent
// on ordinary text.
func (w *words) addShort(c *chunk, offsets []uint8) (lengths uint8) {
	n, base := uint(w.count), uint32(w.offset)
	for i := 1; i < len(offsets); i += 2 {
		start, end := offsets[i-1], offsets[i]
		length, at := end-start, n%batch
		head := binary.LittleEndian.Uint64(c[uint(start) : uint(start)+8])
		w.ids[at] = mix((head|0x20*ones)&wordMasks[length%LongWord], uint32(length))
		w.edges[2*at], w.edges[2*at+1] = base+uint32(start), base+uint32(end)
		n, lengths = n+1, lengths|length
	}
	w.count = int(n)
	return lengths
}

func (w *words) identifyAny(i int, visitor Visitor) {
	word := w.text[w.start(i):w.end(i)]
	if w.ids[i] = identify(word); len(word) >= LongWord {
		visitor.Long(w.start(i), w.end(i))
	}
}

// slide drops the first n words.
func (w *words) slide(n int) {
	copy(w.ids[:], w.ids[n:w.count])
	copy(w.edges[:], w.edges[2*n:2*w.count])
	w.count -= n
}
