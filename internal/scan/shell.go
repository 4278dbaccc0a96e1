package scan

import "bytes"

var (
	// heredocToFile begins a here-document that is only written out.
	heredocToFile = expression{source: `(?m)\b(?:cat|tee)\b[^\n|<]*<<-?\s*(['"]?)(\w+)['"]?[^\n|;&]*\n`}
	runsScript    = expression{source: `(?:^|[;&|\s])(?:(?:ba|z)?sh\s|source\s|chmod\s|\./)`}
	// inertArgument is a quoted message or search pattern, with nothing in it to expand.
	inertArgument = expression{source: `(?:\bgit (?:commit|tag)\b[^\n'";|&]*|\bgh (?:pr|issue) [^\n'";|&]*|\b(?:e?grep|rg)(?: -[\w-]+)* |\s-pattern |--exclude=)` +
		"('[^']*'|\"[^\"$`]*\")"}
	startupFile = expression{source: `(?i)` + startupFiles}
	disguise    = expression{source: `\$\{ifs\}|\$ifs(?:\$9)?|\$[@*]|['"\\^{},]`}
	splitWord   = expression{source: `(?:^|[\s;|&(/])[a-z]{0,8}(?:''|""|\\|\^|\$@|'[a-z]{1,8}'|"[a-z]{1,8}")[a-z]|[a-z](?:'[a-z]{1,8}'|"[a-z]{1,8}")|\$\{?ifs|\|\{\w+,|\|\s*['"]`}
)

// blankInertText overwrites the parts of a command line that no shell will
// run: documents that are being written, commit messages and search patterns.
func blankInertText(line []byte) {
	if bytes.Contains(line, []byte("<<")) {
		blankHeredocs(line)
	}
	if !containsAny(line, "git ,gh ,grep ,rg ,-pattern ,--exclude=") {
		return
	}
	for _, at := range inertArgument.regexp().FindAllSubmatchIndex(line, -1) {
		blank(line[at[2]+1 : at[3]-1])
	}
}

func blankHeredocs(line []byte) {
	const most = 16 // bounds the passes over a line that holds many
	for range most {
		at := heredocToFile.regexp().FindSubmatchIndex(line)
		if at == nil {
			return
		}
		expands, delimiter := at[2] == at[3], line[at[4]:at[5]]
		body, rest := line[at[1]:], []byte(nil)
		length := 0
		for row := range bytes.Lines(body) {
			if bytes.Equal(bytes.TrimSpace(row), delimiter) {
				body, rest = body[:length], body[length:]
				break
			}
			length += len(row)
		}
		runs := expands && containsAny(body, "$(,`") || isStartupFile(line[at[0]:at[1]]) || runsScript.regexp().Match(rest)
		if !runs {
			blank(body)
		}
		line = rest
	}
}

func blank(text []byte) {
	for i := range text {
		text[i] = ' '
	}
}

// isStartupFile reports whether path names a file whose lines a shell will run.
func isStartupFile(path []byte) bool {
	return containsAny(path, startupNeeds) && startupFile.regexp().Match(path)
}

// isDisguised reports whether quotes or variables break up the words of a command.
func isDisguised(line []byte) bool {
	return bytes.ContainsAny(line, `'"\^${`) && splitWord.regexp().Match(line)
}

// undisguise returns line as the shell will read it, roughly.
func undisguise(line []byte) []byte {
	return disguise.regexp().ReplaceAllFunc(line, func(match []byte) []byte {
		if len(match) > len("$@") || match[0] == ',' {
			return []byte(" ")
		}
		return nil
	})
}
