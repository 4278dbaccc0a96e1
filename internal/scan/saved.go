package scan

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	statementEnd = expression{source: `;|&&|\|\||\s&\s|\n`}
	ownMachine   = expression{source: `://` + loopback + `[:/]`}
	// savedFile is where a download or a decoder is told to write.
	savedFile = expression{source: `(?:\s(?:-outfile|-out|-destination|--output(?:-document)?|-r|-decode\w*\s+\S+)[\s=]+|\s-[a-z]*o\s*|>\s*|\btee\s+(?:-a\s+)?` +
		`|(?:downloadfile|urlretrieve)\([^\n,]*,\s*)["']?([^\s"'&|)<>-][^\s"'&|)<>]*)`}
	// keepsName is a download that is saved under the end of its address.
	keepsName = expression{source: `\b(?:wget|aria2c)\s|\s-[a-z]*o(?:\s|$)|--remote-name`}
)

// runsWhatItSaved reports whether a command line goes on to run a file that it
// has written with a command that saver matches.
func runsWhatItSaved(line []byte, saver *regexp.Regexp) bool {
	saved := map[string]bool{}
	for _, statement := range statementEnd.regexp().Split(strings.ReplaceAll(string(line), "\\\n", " "), -1) {
		words := strings.FieldsFunc(statement, func(r rune) bool { return strings.ContainsRune(" \t\r\"'<>|()[],&", r) })
		isSaved := func(word string) bool { return saved[baseName(word)] }
		switch file := fileRunBy(words); {
		case file != "" && isSaved(file) || len(saved) > 0 && strings.HasPrefix(baseName(file), "*"):
			return true
		case len(words) > 2 && (words[0] == "mv" || words[0] == "cp") && slices.ContainsFunc(words, isSaved):
			saved[baseName(words[len(words)-1])] = true
		case saver.MatchString(statement) && !ownMachine.regexp().MatchString(statement):
			for _, name := range filesSavedBy(statement, words) {
				saved[baseName(name)] = true
			}
		}
	}
	return false
}

func filesSavedBy(statement string, words []string) (files []string) {
	for _, match := range savedFile.regexp().FindAllStringSubmatch(statement, -1) {
		files = append(files, match[1])
	}
	if keepsName.regexp().MatchString(statement) {
		for _, word := range words {
			if address, _, _ := strings.Cut(word, "?"); strings.Contains(address, "/") {
				files = append(files, address)
			}
		}
	}
	return files
}

// fileRunBy returns the file that a statement starts or hands to an interpreter, or "".
func fileRunBy(words []string) string {
	isInterpreted, isOpened := false, false
	for _, word := range words {
		switch name := strings.TrimSuffix(baseName(word), ".exe"); {
		case slices.Contains(interpreters, name):
			isInterpreted = true
		case slices.Contains(openers, name):
			isOpened = true
		case slices.Contains(launchers, name) || word[0] == '-' || word == "/c":
		case isInterpreted || strings.ContainsAny(word, `./\`) && (!isOpened || slices.Contains(programEndings, path.Ext(word))):
			return word
		default:
			return "" // a program on the path, whatever was saved under its name
		}
	}
	return ""
}

var (
	interpreters = strings.Fields("sh bash zsh dash source . powershell pwsh python python3 perl ruby node php")
	launchers    = strings.Fields("sudo nohup exec then call cmd bypass os.system os.popen subprocess.run subprocess.call")
	// openers run a file that has one of programEndings, and only show any other.
	openers        = strings.Fields("start start-process saps")
	programEndings = strings.Fields(".exe .com .scr .bat .cmd .ps1 .msi .vbs .js .hta .lnk")
)

func baseName(file string) string {
	return file[strings.LastIndexAny(file, `/\`)+1:]
}
