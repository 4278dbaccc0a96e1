package scan

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// savedFile is where a download or a decoder writes: a name after a flag or
	// an arrow, or the end of an address.
	savedFile = expression{source: `(?:\s(?:-[a-z]*o|--output(?:-document)?|-outfile|-out|-destination|-r|-decode\w*\s+\S+)[\s=]+|[^\d&]>\s*|(?:downloadfile|urlretrieve)\([^\n,]*,\s*)["']?([^\s"';&|)<-][^\s"';&|)<]*)` +
		`|https?://[^\s/]+/([^\s"';&|)?]+)`}
	statementEnd = expression{source: `;|&&|\s&\s|[^\\]\n`}
	ownMachine   = expression{source: `://` + loopback + `[:/]`}
	// runFile is a file that a command starts, or hands to an interpreter.
	runFile = expression{source: `(?:[;&|\n]\s*|\b(?:system|popen|run|call|startfile)\(\[?["'])(?:(?:sudo|nohup|exec|source|start|call|start-process|saps|cmd|powershell|pwsh|(?:ba|z|da)?sh` +
		`|python3?|perl|ruby|node|php|\.|&)(?:\.exe)?\s+(?:(?:-[a-z]+|/[a-z]|bypass)\s+)*)*["']?([^\s"';&|)]+)`}
)

// runsWhatItSaved reports whether a command line goes on to run a file that it
// has written with a command that saver matches.
func runsWhatItSaved(line []byte, saver *regexp.Regexp) bool {
	lastRun := map[string]int{}
	for _, run := range runFile.regexp().FindAllSubmatchIndex(line, -1) {
		// A bare word is a program on the path, whatever was saved under its name.
		if bytes.ContainsAny(line[run[0]+1:run[3]], `./\`) || bytes.Contains(line[run[0]:run[2]], []byte("sh ")) {
			lastRun[baseName(line[run[2]:run[3]])] = run[0]
		}
	}
	for done := 0; ; {
		at := saver.FindIndex(line[done:])
		if at == nil {
			return false
		}
		start := done + at[0]
		statement := line[start:]
		if end := statementEnd.regexp().FindIndex(statement); end != nil {
			statement = statement[:end[1]]
		}
		if done = start + len(statement); ownMachine.regexp().Match(statement) {
			continue
		}
		for _, saved := range savedFile.regexp().FindAllSubmatch(statement, -1) {
			if name := baseName(slices.Concat(saved[1:]...)); lastRun[name] > start && !isDocumentName(name) {
				return true
			}
		}
	}
}

func baseName(file []byte) string { return path.Base(strings.ReplaceAll(string(file), `\`, "/")) }

// isDocumentName reports whether starting the file only shows it.
func isDocumentName(name string) bool {
	return slices.Contains([]string{".pdf", ".html", ".txt", ".csv", ".json", ".png", ".jpg", ".zip", ".xlsx", ".docx"}, path.Ext(name))
}
