package dotenv

import (
	"regexp"
	"strconv"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// maxExpanded bounds all that references add, as each line could double the one before.
	maxExpanded = 1 << 20
	maxNesting  = 16
)

var (
	composeEscape = regexp.MustCompile(`\\(?:[abfnrtv$"\\]|0\d{0,3})`)
	// A reference is what follows a $: another, a name, or a name in braces with any operator.
	reference = regexp.MustCompile(`^(?:(\$)|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(\}|:?[-+?]))`)

	errBadReference = errs.Invalid.Errorf("a ${ starts no ${NAME} or ${NAME:-DEFAULT}").
			Hint("write $$ for a dollar sign")
)

// expander works out values as Compose does.
type expander struct {
	given, earlier map[string]string
	budget         int
	// line is that of the statement at hand, and unset are those that name a variable that is not set.
	line  int
	unset lineList
}

func (e *expander) value(s statement) (string, error) {
	e.line = s.line
	switch s.quote {
	case '\'':
		return s.raw, nil
	case '"':
		return e.expand(composeEscape.ReplaceAllStringFunc(s.raw, unescape), 0)
	}
	return e.expand(s.raw, 0)
}

func unescape(escape string) string {
	if escape == `\$` {
		return "$$"
	}
	// \0123 is Go's \123. Compose drops the zero even if no such number follows.
	escape = strings.Replace(escape, `\0`, `\`, 1)
	char, _, _, err := strconv.UnquoteChar(escape, '"')
	if err != nil {
		return escape
	}
	return string(char)
}

func (e *expander) expand(rest string, depth int) (string, error) {
	if depth > maxNesting {
		return "", errs.Limit.Errorf("defaults are nested deeper than the limit of %d levels", maxNesting)
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(rest, "$")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		value, length, err := e.substitute(after, depth)
		if err != nil {
			return "", err
		}
		out.WriteString(value)
		rest = after[length:]
	}
}

// substitute returns the value of the reference that source starts with, and how much of source that is.
func (e *expander) substitute(source string, depth int) (value string, length int, err error) {
	m := reference.FindStringSubmatch(source)
	switch {
	case m == nil && strings.HasPrefix(source, "{"):
		return "", 0, errBadReference
	case m == nil:
		return "$", 0, nil
	case m[1] != "":
		return "$", 1, nil
	}
	value, isSet := e.given[m[2]+m[3]]
	if !isSet {
		value, isSet = e.earlier[m[2]+m[3]]
	}
	e.budget -= len(value)
	if e.budget < 0 {
		return "", 0, errs.Limit.Errorf("the variables expand to more than the limit of %s", text.Size(maxExpanded))
	}
	operator := m[4]
	if operator == "" || operator == "}" {
		if !isSet {
			e.unset.add(e.line)
		}
		return value, len(m[0]), nil
	}
	end := closingBrace(source)
	if end < 0 {
		return "", 0, errBadReference
	}
	// With a colon, an empty variable counts as not set.
	operator, colon := strings.CutPrefix(operator, ":")
	isSet = isSet && (value != "" || !colon)
	switch {
	case operator == "?" && !isSet:
		err = errs.Invalid.Errorf("it requires a variable that is not set").Hint("set that with --env")
	case operator == "-" && !isSet, operator == "+" && isSet:
		value, err = e.expand(source[len(m[0]):end], depth+1)
	}
	return value, end + 1, err
}

// closingBrace finds the } of the { that source starts with, or returns -1.
func closingBrace(source string) int {
	open := 0
	for i, char := range source {
		switch char {
		case '{':
			open++
		case '}':
			open--
		}
		if open == 0 {
			return i
		}
	}
	return -1
}
