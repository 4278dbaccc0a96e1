package scan

import (
	"cmp"
	"slices"
	"sync"

	"github.com/gatehouse/gatehouse/internal/scan/model"
	"github.com/gatehouse/gatehouse/internal/scan/phrase"
	"github.com/gatehouse/gatehouse/internal/wire"
)

// weight says how much a signal counts. The weights of different rules add up.
type weight uint8

const (
	cue    weight = 0 // the sieve's: only has the models read the text around it
	hint   weight = 1 // counts only beside a weightier signal
	weak   weight = 2 // warns alone
	firm   weight = 3 // warns alone, and blocks with anything else
	strong weight = 4 // blocks alone
)

const (
	// nearby is the distance in bytes within which signals in a message add up.
	nearby = 400
	// keptBuffer is the largest buffer that is kept for the next scan.
	keptBuffer  = 2 << 20
	keptSignals = 32
)

type span struct{ start, end int }

func (s span) overlaps(other span) bool { return s.start < other.end && other.start < s.end }

// A signal is a match that has not been judged yet.
type signal struct {
	span
	rule   string
	weight weight
	// quoted marks an order that the text mentions rather than gives.
	quoted bool
	// mask is what replaces the span, if it holds a secret.
	mask string
	in   wire.Value
}

// A job is one scan, with the memory that it borrows.
type job struct {
	Scanner
	place   place
	report  Report
	signals []signal
	scratch []byte // the decoded text of one string
	joined  []byte // several strings as one
	reader  reader
	item    definition
	scorer  model.Scorer
}

var jobs = sync.Pool{New: func() any { return new(job) }}

func (s Scanner) begin(at place) *job {
	j := jobs.Get().(*job)
	j.Scanner, j.place, j.report = s, at, Report{Verdict: Allow}
	return j
}

func (j *job) end() Report {
	report := j.report
	j.Scanner, j.report, j.scratch, j.joined = Scanner{}, Report{}, reusable(j.scratch), reusable(j.joined)
	if cap(j.signals) > keptSignals {
		j.signals = nil
	}
	clear(j.signals[:cap(j.signals)]) // they refer to the message
	j.reader.release()
	jobs.Put(j)
	return report
}

// reusable returns buffer emptied, unless it is too large to keep.
func reusable(buffer []byte) []byte {
	if cap(buffer) > keptBuffer {
		return nil
	}
	return buffer[:0]
}

func (j *job) waives(rule string) bool { return j.Waived != nil && j.Waived(rule) }

// discard removes the signals from index first on that are unwanted.
func (j *job) discard(first int, unwanted func(signal) bool) {
	j.signals = j.signals[:first+len(slices.DeleteFunc(j.signals[first:], unwanted))]
}

func (j *job) scanString(v wire.Value, as role) { j.scanText(v.Text(&j.scratch), v, as) }

// scanText adds the signals in text, which is the content of v.
func (j *job) scanText(text []byte, v wire.Value, as role) {
	if len(text) < phrase.LongWord && !slices.ContainsFunc(text, isNotAlphanumeric) {
		return // one short word, as most keys and many values are
	}
	first := len(j.signals)
	j.reader.read(j, text, as, 0)
	if len(j.signals) == first {
		return
	}
	found := j.signals[first:]
	slices.SortStableFunc(found, func(a, b signal) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	for i := range found {
		found[i].in = v
	}
	if masked := applyMasks(text, found); masked != nil {
		j.report.Masks = append(j.report.Masks, v.Replace(wire.Quote(masked)))
	}
}

func isNotAlphanumeric(c byte) bool { return c|0x20-'a' >= 26 && c-'0' >= 10 }

// applyMasks returns text with its secrets masked, or nil if it holds none.
// The signals are in order.
func applyMasks(text []byte, signals []signal) []byte {
	var masked []byte
	done := 0
	for _, s := range signals {
		if s.mask != "" && s.start >= done {
			masked = append(append(masked, text[done:s.start]...), s.mask...)
			done = s.end
		}
	}
	if masked == nil {
		return nil
	}
	return append(masked, text[done:]...)
}

// judgeNearby judges the signals of one string, each with those close to it.
func (j *job) judgeNearby() {
	// neighbours bounds the work on text that is dense with signals.
	const neighbours = 24
	for i := range j.signals {
		s := &j.signals[i]
		from, to := i, i+1
		for from > max(i-neighbours, 0) && j.signals[from-1].end+nearby >= s.start {
			from--
		}
		for to < min(i+neighbours, len(j.signals)) && j.signals[to].start <= s.end+nearby {
			to++
		}
		j.record(s, judge(j.signals[from:to]))
	}
	j.signals = j.signals[:0]
}

// judgeTogether judges all the signals as one group.
func (j *job) judgeTogether() {
	group := judge(j.signals)
	for i := range j.signals {
		j.record(&j.signals[i], group)
	}
	j.signals = j.signals[:0]
}

// record reports s, given the verdict on its group.
func (j *job) record(s *signal, group Verdict) {
	switch {
	case s.mask != "":
		j.add(s, Allow)
	case s.quoted:
		j.add(s, Warn)
	case s.weight > hint || group == Block:
		j.add(s, group)
	}
}

// judge adds up the greatest weight of each rule in a group.
func judge(group []signal) Verdict {
	var rules [strong]string
	var weights [strong]weight
	var total, greatest weight
	for _, s := range group {
		if s.quoted || s.mask != "" {
			continue
		}
		greatest = max(greatest, s.weight)
		// Once every slot is taken the total is enough to block.
		if i := slices.IndexFunc(rules[:], func(r string) bool { return r == s.rule || r == "" }); i >= 0 && s.weight > weights[i] {
			total += s.weight - weights[i]
			rules[i], weights[i] = s.rule, s.weight
		}
	}
	switch {
	case greatest < weak:
		return Allow
	case total < strong:
		return Warn
	}
	return Block
}
