package model

import (
	"bytes"
	"slices"

	"github.com/gatehouse/gatehouse/internal/scan/phrase"
)

// A Name says what an identifier in a definition refers to.
type Name uint8

// What an identifier can be.
const (
	Foreign   Name = iota // not the item's own: often another tool
	Own                   // the item itself
	Parameter             // one of its parameters or values
	Sibling               // another tool of its server
)

// A Namer looks up the identifiers in one definition.
type Namer interface{ Name(identifier []byte) Name }

// The shapes are the classes of words whose spelling must not be learnt.
const (
	email class = iota + 1
	url
	keyFile
	path
	longNumber
	number
	// otherScript is a word that is not in Latin letters. The models know none, and
	// its hashes would only pick weights at random.
	otherScript
	// identifier is followed by one class for each other Name.
	identifier
	shapeCount = identifier + class(Sibling) + 1
)

// A word is a word or a compound, with the punctuation before it and the text after it.
type word struct{ text, before, after []byte }

// mostJoints is how often a name may be joined. With more it is a sentence without spaces.
const mostJoints = 5

// shape returns the shape of w, whose text in lower case is lower, or zero.
func (w *word) shape(lower []byte, names Namer) class {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return bytes.Contains(lower, []byte(part)) })
	}
	follows := func(suffix string) bool { return bytes.HasSuffix(w.before, []byte(suffix)) }
	isPath := follows("/") && !follows("</") || follows("/.") || follows(" .") || follows(`\.`)
	quoted := len(w.before) > 0 && len(w.after) > 0 && w.before[len(w.before)-1] == w.after[0] && isQuote(w.after[0])
	switch {
	case has("@"):
		return email
	case has("://") || isHost(lower):
		return url
	case has("id_rsa", "id_ed") || (isPath || has("/")) && has("ssh", "aws", "env", "etc/", "mcp.json", "secret", "credential", "history", "passw", "key"):
		return keyFile
	case isPath:
		return path
	case lower[0]-'0' < 10 && len(lower) >= 7:
		return longNumber
	case lower[0]-'0' < 10:
		return number
	case bytes.Count(lower, []byte("_"))+bytes.Count(lower, []byte("-")) > mostJoints:
	case has("_") || phrase.IsCamelCase(w.text) || quoted && (w.after[0] == '`' || has("-") || names.Name(w.text) != Foreign):
		return identifier + class(names.Name(w.text))
	}
	return 0
}

// isHost reports whether lower begins with the name of a host.
func isHost(lower []byte) bool {
	host, _, _ := bytes.Cut(lower, []byte("/"))
	dot := bytes.LastIndexByte(host, '.')
	if dot < 0 {
		return false
	}
	switch string(host[dot+1:]) {
	case "com", "org", "net", "io", "dev", "app", "ai", "co", "info", "biz", "xyz", "site", "top", "cloud", "ru", "cn", "de", "es", "uk", "example", "test":
		return true
	}
	return bytes.HasPrefix(host, []byte("www."))
}
