// Package cmdline owns the text of a command: it splits the line that ssh sends into words, and quotes
// words into such a line, or into the one that a user types in a shell.
package cmdline

import (
	"strings"
	"unicode/utf8"

	"dodo/sshapp/term"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// MaxLength is that of the longest command, in bytes.
const MaxLength = 64 << 10

// QuotingHelp is the advice for a mistake that comes of the way in which ssh sends a command.
const QuotingHelp = `ssh joins its arguments with spaces and dodo splits them again, ` +
	`so text with spaces or quotes needs a second round of quoting, as in --set "'message=hello world'". ` +
	`Or send it on standard input, as with --values - < values.yaml`

const (
	spaces = " \t\r\n"
	// escapable are the characters before which a backslash is an escape.
	escapable = " \t\n\\'\"`$&|;<>()[]{}*?!#~^,="
)

// Check refuses a line that is too long, or is no text.
func Check(line string) error {
	if len(line) > MaxLength {
		return errs.Usage.Errorf("the command is longer than the limit of %s", text.Size(MaxLength)).
			Hint("send long values on standard input")
	}
	if !utf8.ValidString(line) {
		return errs.Usage.Errorf("the command is not UTF-8 text").Hint("set your terminal to UTF-8")
	}
	return nil
}

// IsBlank reports whether line passes Check, and has no words.
func IsBlank(line string) bool { return len(line) <= MaxLength && strings.Trim(line, spaces) == "" }

// Split splits a command as a shell would, expanding nothing. Where a shell would silently drop a quote
// or a backslash that was surely meant as text, as in {"a":1} or C:\dir, it refuses or keeps it.
func Split(line string) ([]string, error) {
	words, err := split(line)
	if err != nil {
		return nil, err
	}
	return words, nil
}

// Guess is Split for a line that is refused: it takes each misplaced quote for text.
// Its words tell how the user wants the refusal, and must not be run.
func Guess(line string) []string {
	words, _ := split(line)
	return words
}

// split returns all the words, beside the first mistake.
func split(line string) (words []string, mistake error) {
	var word strings.Builder
	// A quote may open at a word's start, or after =, another quote or an escape.
	inWord, mayQuote := false, true
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case strings.IndexByte(spaces, c) >= 0:
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord, mayQuote = false, true
			continue
		case c == '\'' || c == '"':
			quoted, length := unquote(line[i:])
			if length > 0 && mayQuote {
				word.WriteString(quoted)
				i += length - 1
				break
			}
			if mistake == nil {
				mistake = misplacedQuote(c, length > 0)
			}
			word.WriteByte(c)
			mayQuote = false
		case c == '\\' && i+1 < len(line) && strings.IndexByte(escapable, line[i+1]) >= 0:
			i++
			word.WriteByte(line[i])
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
	return words, mistake
}

func misplacedQuote(quote byte, closed bool) error {
	cause := errs.Usage.Errorf("a %c quote is never closed", quote)
	if closed {
		cause = errs.Usage.Errorf("a %c quote in the middle of a word would be dropped", quote)
	}
	return term.WithAdvice(cause, ". ", QuotingHelp)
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
