// Package scan judges the text that crosses between a client and a server. It
// does no I/O.
//
// Each string is folded, read once for phrases, secrets and encoded runs, and
// judged by where it stands: see Scanner's methods. All input is distrusted.
// Time is linear in it, reports are bounded, and clean input allocates nothing.
//
// The rules are data: phrases/*.txt for language, and patterns*.go for paths,
// URLs and commands.
package scan

import (
	"github.com/gatehouse/gatehouse/internal/scan/fold"
	"github.com/gatehouse/gatehouse/internal/scan/model"
	"github.com/gatehouse/gatehouse/internal/wire"
)

// A Scanner holds the settings of a scan. The zero value has the defaults, and
// one value may be used from many goroutines.
type Scanner struct {
	// SkipPaths leaves the findings without a Path.
	SkipPaths bool
	// SkipUnicode leaves invisible, tag and fullwidth characters unread.
	SkipUnicode bool
	// SkipConfusable leaves look-alike letters unread.
	SkipConfusable bool
	// Waived reports whether a rule is switched off. It may be nil.
	Waived func(rule string) bool
	// Models replaces the trained weights, to measure how they generalise. It may be nil.
	Models *model.Set
}

// Output scans a result, an error or the params of a notification from a
// server. Secrets in it are masked.
func (s Scanner) Output(v wire.Value) Report { return s.serverText(v, inOutput) }

// Request scans the params of a server's sampling or elicitation request, in
// which addressing a model or asking the user is normal.
func (s Scanner) Request(v wire.Value) Report { return s.serverText(v, inRequest) }

func (s Scanner) serverText(v wire.Value, at place) Report {
	j := s.begin(at)
	for text := range v.Strings() {
		j.scanString(text, 0)
		j.judgeNearby()
	}
	return j.end()
}

// Arguments scans the arguments of a call to tool, which may be nil.
func (s Scanner) Arguments(tool *Tool, arguments wire.Value) Report {
	if tool == nil {
		tool = &unknownTool
	}
	j := s.begin(inArgument)
	j.scanArgument(tool, arguments, tool.fallback)
	return j.end()
}

// Input scans any other data that a client sends: resource URIs, completion
// values, _meta, roots, and answers to sampling and elicitation.
func (s Scanner) Input(v wire.Value) Report { return s.Arguments(&protocolFields, v) }

// Text scans a payload whose place is unknown, both as an argument that might
// be a path, a URL or a name, and as something that a model will read.
func (s Scanner) Text(payload []byte) Report {
	j := s.begin(inText)
	j.scanText(payload, wire.Value{}, roleOfPayload(payload))
	j.judgeNearby()
	return j.end()
}

// Skeleton returns a form of name that is equal for names that look alike.
func Skeleton(name string) string { return fold.Skeleton(name) }

func (s Scanner) foldOptions() fold.Options {
	return fold.Options{KeepUnicode: s.SkipUnicode, KeepConfusable: s.SkipConfusable}
}
