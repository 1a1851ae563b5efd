package sshapp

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

// sentLine is what splitCommand turns back into words.
func sentLine(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, quote(word))
	}
	return strings.Join(quoted, " ")
}

// typedLine is what one types in a shell for that, with its second round of quoting.
func typedLine(words []string) string {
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
