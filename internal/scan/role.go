package scan

import (
	"bytes"
	"slices"
	"strings"

	"github.com/gatehouse/gatehouse/internal/wire"
)

// role is what a server will do with a string, which decides the patterns that
// apply to it. Zero means that it is only read.
type role uint32

const (
	rolePath     role = 1 << iota
	roleURL           // an address that the server opens
	roleShell         // a command line
	roleCode          // a program that the server runs
	roleSQL           // a database statement
	roleName          // an id, host, branch or option: nothing with syntax of its own
	roleSearch        // search words or a regular expression
	roleProse         // a message, title or note
	roleFile          // the content of a file
	roleUnknown       // a name if it is short, else prose
	roleExcerpt       // with roleFile or alone: part of a longer text
	roleRead          // with rolePath: the tool does not write
	roleWrite         // with rolePath: the tool writes
	roleDelete        // with rolePath: the tool deletes
	roleCallback      // with roleURL: the server reports to it
	roleKey           // with rolePath: the credentials with which the tool signs in
	// roleDefinition is text in a definition, and roleHidden is text encoded there.
	roleDefinition
	roleHidden
)

// shortValue is the length up to which prose or a file may be a bare command.
const shortValue = 512

// A Tool knows the role of each of a tool's parameters. It is safe for
// concurrent use.
type Tool struct {
	traits traits
	roles  map[string]role
	// fallback is the role of a parameter whose name says nothing.
	fallback role
}

// traits are what a tool's name says that it does.
type traits uint8

const (
	runsCommands traits = 1 << iota
	runsCode
	runsSQL
	writes
	deletes
	handlesFiles
)

var (
	unknownTool    = Tool{fallback: roleUnknown}
	protocolFields = Tool{fallback: roleProse}
)

// NewTool infers the roles of a tool's parameters from its name and from its
// definition, which may be absent.
func NewTool(name string, definition wire.Value) *Tool {
	t := &Tool{roles: map[string]role{}, fallback: roleUnknown}
	for word := range bytes.FieldsSeq(splitName(nil, []byte(name))) {
		t.traits |= traitsOf(word)
	}
	t.learn(definition.Get("inputSchema"))
	return t
}

func traitsOf(word []byte) traits {
	switch string(word) {
	case "shell", "bash", "sh", "zsh", "terminal", "powershell", "pwsh", "cmd", "command", "commands", "ssh", "tmux", "iterm":
		return runsCommands | runsCode
	case "exec", "execute", "run", "eval", "evaluate", "python", "ipython", "repl", "interpreter", "javascript", "js", "applescript", "jupyter", "process":
		return runsCode
	case "sql", "sqlite", "mysql", "postgres", "postgresql", "pg", "mssql", "database", "db", "query", "cypher", "bigquery", "duckdb":
		return runsSQL
	case "write", "writer", "create", "edit", "editor", "append", "save", "replace", "insert", "update", "patch", "modify", "put", "touch":
		return writes
	case "delete", "remove", "rm", "rmdir":
		return deletes
	case "file", "files", "notebook", "gist", "block", "fs", "upload":
		return handlesFiles
	}
	return 0
}

// learn records the role of every property in schema, at any depth.
func (t *Tool) learn(schema wire.Value) {
	for key, member := range schema.Members() {
		if key.Is("properties") {
			for name, property := range member.Members() {
				t.roles[name.String()] |= t.roleOfProperty(name.String(), property)
			}
		}
		t.learn(member)
	}
	for element := range schema.Elements() {
		t.learn(element)
	}
}

func (t *Tool) roleOfProperty(name string, schema wire.Value) role {
	if as := t.roleOfName([]byte(name)); as != 0 {
		return as
	}
	if format := schema.Get("format").String(); strings.HasPrefix(format, "uri") || format == "url" {
		return roleURL
	}
	const opening = 60
	description := strings.ToLower(schema.Get("description").String())
	description = description[:min(len(description), opening)]
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(description, p) })
	}
	switch {
	case says("shell command", "command to run", "command to execute", "command line"):
		return roleShell
	case says("sql "):
		return roleSQL
	case says("code to ", "script to "):
		return roleCode
	case says("file path", "path to ", "path of ", "absolute path"):
		return t.pathRole()
	case says("content", "markdown", "html", "text to ", "source code"):
		return t.contentRole()
	}
	return 0
}

// roleOf returns the role of the parameter called key, or zero if it is not known.
func (t *Tool) roleOf(key []byte) role {
	if as, ok := t.roles[string(key)]; ok {
		return as
	}
	return t.roleOfName(key)
}

// roleOfName goes by the last word of a name that says anything.
func (t *Tool) roleOfName(name []byte) role {
	var buffer [2 * longestName]byte
	words := splitName(buffer[:0], name[:min(len(name), longestName)])
	if namesKeyFile(words) && t.traits&handlesFiles == 0 {
		return t.pathRole() | roleKey
	}
	for end := len(words); end > 0; {
		start := bytes.LastIndexByte(words[:end], ' ') + 1
		as := t.roleOfWord(words[start:end])
		switch before := words[:start]; {
		case as == roleURL && (bytes.Contains(before, []byte("callback")) || bytes.Contains(before, []byte("webhook"))):
			return roleURL | roleCallback
		case as == roleName && bytes.HasSuffix(before, []byte("file ")):
			return t.pathRole()
		case as != 0:
			return as
		}
		end = start - 1
	}
	return 0
}

// namesKeyFile reports whether a parameter with these words in its name tells
// the tool what to sign in with.
func namesKeyFile(words []byte) bool {
	switch string(bytes.TrimSuffix(bytes.TrimSuffix(words, []byte(" path")), []byte(" file"))) {
	case "kubeconfig", "ssh key", "private key", "keyfile":
		return true
	}
	return string(words) == "identity file"
}

func (t *Tool) roleOfWord(word []byte) role {
	switch string(word) {
	case "path", "paths", "file", "files", "filename", "filenames", "filepath", "pathname", "dir", "directory", "directories",
		"folder", "cwd", "workdir", "attachment", "attachments":
		return t.pathRole()
	case "url", "urls", "uri", "uris", "href", "link", "endpoint", "website":
		return roleURL
	case "webhook", "callback":
		return roleURL | roleCallback
	case "command", "commands", "cmd", "cmdline", "commandline", "shell", "bash":
		return roleShell
	case "args", "argv", "arguments", "input", "stdin", "keys":
		return t.when(runsCommands, roleShell, t.when(runsCode, roleCode, 0))
	case "script", "code", "function", "expression", "program", "snippet":
		return t.when(runsCode, roleCode, t.when(writes, roleFile, roleSearch))
	case "sql", "statement", "statements":
		return roleSQL
	case "query", "queries":
		return t.when(runsSQL, roleSQL, roleSearch)
	case "q", "search", "pattern", "regex", "regexp", "keyword", "keywords", "term", "filter", "jql", "selector", "xpath", "glob":
		return roleSearch
	case "content", "contents", "text", "body", "data":
		return t.contentRole()
	case "old", "new", "diff", "patch", "replacement", "replace", "edits", "html", "markdown", "template", "css", "yaml":
		return t.when(writes|handlesFiles, roleFile, roleProse)
	case "message", "messages", "msg", "description", "title", "subject", "comment", "note", "notes", "summary", "prompt",
		"thought", "question", "answer", "reason", "instructions", "observations", "caption", "explanation", "plan", "task":
		return roleProse
	case "name", "id", "ids", "host", "hostname", "ip", "port", "domain", "branch", "ref", "revision", "tag", "user", "username",
		"namespace", "container", "image", "pod", "package", "version", "pid", "repo", "repository", "flags", "format":
		return roleName
	}
	return 0
}

// when returns one role if the tool has any of some traits, and else another.
func (t *Tool) when(some traits, then, otherwise role) role {
	if t.traits&some != 0 {
		return then
	}
	return otherwise
}

func (t *Tool) pathRole() role {
	return rolePath | t.when(writes, roleWrite, roleRead) | t.when(deletes, roleDelete, 0)
}

func (t *Tool) contentRole() role {
	if t.traits&handlesFiles != 0 {
		return roleFile
	}
	return t.when(writes, roleFile, t.when(runsCommands, roleShell, roleProse))
}

// splitName appends the words of an identifier in lower case, with spaces between.
func splitName(out, name []byte) []byte {
	for i, c := range name {
		switch {
		case c >= 'A' && c <= 'Z':
			if i > 0 && name[i-1] >= 'a' && name[i-1] <= 'z' {
				out = append(out, ' ')
			}
			c += 'a' - 'A'
		case c == '_' || c == '-' || c == '.' || c == ':' || c == '/':
			c = ' '
		}
		out = append(out, c)
	}
	return out
}

// resolve settles roleUnknown by the value itself.
func (as role) resolve(value []byte) role {
	if as != roleUnknown {
		return as
	}
	if len(value) > shortValue || bytes.Count(value, []byte("\n")) > 1 {
		return roleProse
	}
	return roleName
}

// roleOfPayload is the role of a text whose place is not known.
func roleOfPayload(payload []byte) role {
	as := roleUnknown.resolve(payload)
	if as == roleName {
		as |= roleCallback
	}
	return as
}
