package cmdline

import (
	"regexp"
	"strings"

	"dodo/store/util/text"
)

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func quote(word string) string {
	if bareWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Join returns the line that Split turns back into words.
func Join(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, quote(word))
	}
	return strings.Join(quoted, " ")
}

// Typed returns what one types in a shell to send words, with its second round of quoting.
func Typed(words []string) string {
	line := "ssh dodo"
	for _, word := range words {
		if sent := quote(word); sent == word || strings.ContainsAny(sent, "$`\\\"!") {
			line += " " + quote(sent)
		} else {
			line += ` "` + sent + `"`
		}
	}
	return text.Line(line)
}
