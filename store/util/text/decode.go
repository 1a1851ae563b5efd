package text

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dodo/store/util/errs"
)

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Decode returns data as UTF-8 with LF line ends. It takes UTF-8, and UTF-16
// that starts with a byte order mark, with any kind of line end.
func Decode(data []byte) (string, error) {
	// A UTF-8 decoder in place of Nop would hide invalid bytes behind U+FFFD.
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", errs.Invalid.Errorf("it is damaged UTF-16").Hint("save it as UTF-8")
	}
	lines := strings.Split(lineEnds.Replace(string(decoded)), "\n")
	for i, line := range lines {
		if err := checkLine(i+1, line); err != nil {
			return "", err
		}
		// Files joined with cat have a mark at the start of each, and one converted twice has two.
		lines[i] = strings.TrimLeft(line, "\ufeff")
	}
	return strings.Join(lines, "\n"), nil
}

func checkLine(number int, line string) error {
	var why string
	switch {
	case strings.ContainsRune(line, 0):
		why = ": it has zero bytes, as UTF-16 with no byte order mark and UTF-32 do"
	case utf8.ValidString(line):
		return nil
	}
	return errs.Invalid.Errorf("line %d is not UTF-8 text%s", number, why).Hint("save the file as UTF-8")
}
