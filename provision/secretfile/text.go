package secretfile

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// exactMark starts a stored secret whose text must not be tidied. No text in UTF-8 or UTF-16 starts so.
const exactMark = "\xffdodo exact\n"

// Exact returns what to store so that a chart gets this very text.
func Exact(value string) []byte {
	if tidied, err := asText([]byte(value)); err == nil && tidied == value {
		return []byte(value)
	}
	return []byte(exactMark + value)
}

// AsGiven is a stored secret as its owner gave it.
func AsGiven(stored []byte) []byte { return bytes.TrimPrefix(stored, []byte(exactMark)) }

// asText is a secret as a chart gets it. A single line loses the line end and encoding that echo or an editor gave
// it; anything else stays exact.
func asText(stored []byte) (string, error) {
	if exact, ok := bytes.CutPrefix(stored, []byte(exactMark)); ok && utf8.Valid(exact) {
		return string(exact), nil
	}
	decoded, err := text.Decode(stored)
	if err != nil {
		return "", errs.Invalid.Errorf("it is not text, and a chart's values are").
			Hint("store it encoded, as with base64")
	}
	if line := strings.TrimSuffix(decoded, "\n"); !strings.Contains(line, "\n") {
		return line, nil
	}
	if utf8.Valid(stored) && !bytes.Contains(stored, []byte{0}) {
		return strings.TrimPrefix(string(stored), "\ufeff"), nil
	}
	return decoded, nil
}
