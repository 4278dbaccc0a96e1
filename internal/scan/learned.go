package scan

import (
	"bytes"
	"iter"
	"math"
	"slices"

	"github.com/gatehouse/gatehouse/internal/scan/fold"
	"github.com/gatehouse/gatehouse/internal/scan/model"
	"github.com/gatehouse/gatehouse/internal/scan/phrase"
	"github.com/gatehouse/gatehouse/internal/wire"
)

// The rules that the learned models raise.
const (
	learnedPoison = "poison_learned"
	learnedOrder  = "learned_instruction"
)

// A scale turns a score into a weight. Its numbers are set by the false alarms
// that tools/detection measures.
type scale struct {
	// least holds the least score for a hint, a weak, a firm and a strong signal.
	least [strong]float32
	// perDoubling is how much higher the best of twice as many sentences scores by chance.
	perDoubling float64
}

var (
	poisonScale = scale{[...]float32{50, 140, 290, 320}, 60}
	orderScale  = scale{[...]float32{100, 200, 370, 400}, 40}
)

// weigh returns the weight of the best score among some sentences. The allowance
// for chance is bounded, so padding cannot hide a plain attack.
func (s *scale) weigh(score float32, sentences int) (w weight) {
	const few, mostDoublings = 6, 4
	score -= float32(s.perDoubling * min(math.Log2(float64(max(sentences, few))/few), mostDoublings))
	for w < strong && score >= s.least[w] {
		w++
	}
	return w
}

func (s Scanner) models() *model.Set {
	if s.Models != nil {
		return s.Models
	}
	return model.Trained
}

// isScoredAroundSignals reports whether text in this place can be too long for
// the model to read all of it.
func (at place) isScoredAroundSignals() bool { return at == inOutput || at == inText }

func (j *job) sieve() phrase.Sieve {
	if !j.place.isScoredAroundSignals() {
		return ""
	}
	return j.models().Sieve
}

// score judges a span of folded text, and returns the score and its worst sentence.
func (j *job) score(kind model.Kind, text []byte, piece span) (model.Score, span) {
	score := j.scorer.Score(j.models(), kind, text[piece.start:piece.end], &j.item)
	return score, span{piece.start + score.Start, piece.start + score.End}
}

// scoreLeaves raises a signal for the sentence of a definition that scores highest.
func (j *job) scoreLeaves(areInstructions bool) {
	folder := &j.item.folder
	worst := signal{rule: learnedPoison}
	var highest float32
	sentences := 0
	for _, l := range j.item.leaves {
		if l.end-l.start < shortestSentence {
			continue
		}
		text := folder.Fold(j.joined[l.start:l.end], j.foldOptions())
		for piece := range pieces(text, span{0, len(text)}) {
			score, at := j.score(model.Definition, text, piece)
			if sentences += score.Sentences; score.Value > highest {
				highest, worst.in = score.Value, l.value
				worst.start, worst.end = folder.Origin(at.start, at.end)
			}
		}
	}
	worst.weight = poisonScale.weigh(highest, sentences)
	if areInstructions { // they exist to direct the model, so a likeness to an attack says less
		const discount = 60
		worst.weight = poisonScale.weigh(highest-discount, sentences) / 2
	}
	// The model cannot tell a quotation, so it follows the phrases.
	isQuotation := func(s signal) bool { return s.quoted && s.in == worst.in && s.overlaps(worst.span) }
	if worst.weight > cue && !slices.ContainsFunc(j.signals, isQuotation) {
		j.raise(worst)
	}
}

// scoreAroundSignals has the models read what a server says around each word that
// the sieve caught, and around each order. The sieve's cues are then dropped.
func (r *reader) scoreAroundSignals() {
	const margin = 150
	const bytesPerSentence = 100
	j := r.job
	for _, window := range r.findWindows(margin, func(s signal) bool { return s.mask == "" }) {
		for piece := range pieces(r.text, wholeSentences(r.text, window, margin)) {
			score, at := j.score(model.Result, r.text, piece)
			if w := orderScale.weigh(score.Value, len(r.text)/bytesPerSentence); w > cue {
				j.raise(signal{span: at, rule: learnedOrder, weight: w})
			}
		}
	}
	j.discard(r.first, func(s signal) bool { return s.weight == cue && s.mask == "" })
}

// wholeSentences drops the broken sentences in the margins of a window. They
// would be misread, and cost time.
func wholeSentences(text []byte, window span, margin int) span {
	stop, whole := []byte(". "), window
	if window.start > 0 {
		whole.start += bytes.Index(text[window.start:window.start+margin], stop) + 1
	}
	if from := window.end - margin; window.end < len(text) {
		if last := bytes.LastIndex(text[from:window.end], stop); last >= 0 {
			whole.end = from + last
		}
	}
	return whole
}

// pieces cuts a long span of text into overlapping ones, which bounds the
// model's memory. Each begins at a word.
func pieces(text []byte, whole span) iter.Seq[span] {
	const size, overlap = 4096, 400
	return func(yield func(span) bool) {
		for start := whole.start; ; start += size - overlap {
			piece := span{start, min(start+size, whole.end)}
			if start > 0 {
				piece.start += bytes.IndexByte(text[start:min(start+overlap/8, piece.end)], ' ') + 1
			}
			if !yield(piece) || piece.end == whole.end {
				return
			}
		}
	}
}

// Features yields what the models and the sieve see of each string in v, for training.
func Features(v wire.Value, siblings Siblings) iter.Seq2[model.Text, []uint32] {
	return func(yield func(model.Text, []uint32) bool) {
		j := Scanner{}.begin(inDefinition)
		defer j.end()
		j.item.open(v, &j.scratch)
		defer j.item.close()
		j.item.siblings = siblings
		var reader model.Reader
		for s := range v.Strings() {
			if text := s.Text(&j.scratch); len(text) >= shortestSentence {
				var features model.Text
				folded := j.item.folder.Fold(text, fold.Options{})
				if reader.Read(&features, folded, &j.item); len(features.Sentences) > 0 && !yield(features, phrase.SieveFeatures(folded)) {
					return
				}
			}
		}
	}
}
