package sshapp

import (
	"strings"
	"unicode/utf8"

	"dodo/provision"
	"dodo/store/util/text"
)

const (
	maxCommand = 64 << 10

	quotingHelp = `ssh joins its arguments with spaces and dodo splits them again, so text with spaces or quotes needs a second round of quoting, ` +
		`as in --set "'message=hello world'". Or send it on standard input, as with --values - < values.yaml`
)

// splitCommand splits a command as a shell would, expanding nothing. Where a
// shell would silently drop a quote or a backslash that was surely meant as
// text, as in {"a":1} or C:\dir, it refuses or keeps it.
func splitCommand(raw string) (words []string, err error) {
	switch {
	case len(raw) > maxCommand:
		return nil, usagef("the command is longer than the limit of %s; send long values on standard input", text.Size(maxCommand))
	case !utf8.ValidString(raw):
		return nil, usagef("the command is not UTF-8 text; set your terminal to UTF-8")
	case provision.HoldsPrivateKey(raw):
		return nil, provision.ErrPrivateKey
	}
	var word strings.Builder
	// A quote may open at a word's start, or after =, another quote or an escape.
	inWord, mayQuote := false, true
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case strings.IndexByte(" \t\r\n", c) >= 0:
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord, mayQuote = false, true
			continue
		case c == '\'' || c == '"':
			quoted, length := unquote(raw[i:])
			if length == 0 {
				return nil, usagef("a %c quote is never closed. %s", c, quotingHelp)
			}
			if !mayQuote {
				return nil, usagef("a %c quote in the middle of a word would be dropped. %s", c, quotingHelp)
			}
			word.WriteString(quoted)
			i += length - 1
		case c == '\\' && i+1 < len(raw) && strings.IndexByte(" \t\n\\'\"`$&|;<>()[]{}*?!#~^,=", raw[i+1]) >= 0:
			i++
			word.WriteByte(raw[i])
			mayQuote = true
		default:
			word.WriteByte(c)
			mayQuote = c == '='
		}
		inWord = true
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

// unquote reads the quoted text that s starts with. Its length is 0 if the
// quote is never closed.
func unquote(s string) (quoted string, length int) {
	var b strings.Builder
	for i := 1; i < len(s); i++ {
		if s[i] == s[0] {
			return b.String(), i + 1
		}
		if s[0] == '"' && s[i] == '\\' && i+1 < len(s) && strings.IndexByte("\\\"$`", s[i+1]) >= 0 {
			i++
		}
		b.WriteByte(s[i])
	}
	return "", 0
}
