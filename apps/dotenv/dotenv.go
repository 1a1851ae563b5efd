// Package dotenv reads .env files: all that Docker Compose reads, and a few more.
//
// Compose's own parser is not used, as it reads some released files differently: it always expands variables, and
// treats some comments and quotes otherwise (see TestWhereComposeDiffers). It also sets no bound on the result, quotes
// values in its errors, and logs parts of them. No error or note here quotes the file.
package dotenv

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// maxName leaves room for an app's name in the name of the variable's secret, which is a file's name.
	maxName      = 200
	maxVariables = 5000
)

// nameForm is that of a key of a Kubernetes Secret, through which variables reach a pod.
var nameForm = regexp.MustCompile(`^\w[\w.-]*$`)

// CheckName refuses what cannot name a variable.
func CheckName(name string) error {
	if !nameForm.MatchString(name) || len(name) > maxName {
		return errs.Invalid.Errorf("a variable's name has up to %d of the letters A to Z, digits and _ . -", maxName)
	}
	return nil
}

// File is what a .env file sets.
type File struct {
	Variables map[string]string
	// Notes say where that may not be what its author meant.
	Notes []string
}

// Read reads a file and expands nothing: $ is text.
func Read(data []byte) (File, error) {
	var differing lineList
	file, err := read(data, []*regexp.Regexp{plainQuotes, composeQuotes}, func(s statement) (string, error) {
		value := s.literal()
		theirs, err := (&expander{budget: maxExpanded}).value(s)
		if err != nil || theirs != value {
			differing.add(s.line)
		}
		return value, nil
	})
	file.note(differing, "is kept as typed, though Docker Compose would expand its $NAME, $$ or escapes; "+
		"to do the same, add --expand-env")
	return file, err
}

// Expand reads a file as Compose does. given stands for the shell's variables, which win over the file's.
func Expand(data []byte, given map[string]string) (File, error) {
	e := &expander{given: given, earlier: map[string]string{}, budget: maxExpanded}
	file, err := read(data, []*regexp.Regexp{composeQuotes, plainQuotes}, func(s statement) (string, error) {
		value, err := e.value(s)
		e.earlier[s.name] = value
		return value, err
	})
	file.note(e.unset, "names a variable that is not set, which counts as empty; "+
		"set it with --env, or write $$ for a dollar sign")
	return file, err
}

// read takes the first of two ways of quoting in which the whole file makes sense.
func read(data []byte, quoting []*regexp.Regexp, valueOf func(statement) (string, error)) (File, error) {
	source, err := text.Decode(data)
	if err != nil {
		return File{}, fmt.Errorf("the .env file: %w", err)
	}
	statements, err := scan(source, quoting[0])
	if err != nil {
		statements, err = scan(source, quoting[1])
	}
	if err != nil {
		return File{}, err
	}
	file := File{Variables: map[string]string{}}
	var bare, unusable, cut lineList
	for _, s := range statements {
		if s.bare {
			bare.add(s.line)
			continue
		}
		if s.isCut {
			cut.add(s.line)
		}
		value, err := valueOf(s)
		if err != nil {
			return File{}, errorAt(s.line, err)
		}
		if CheckName(s.name) != nil {
			unusable.add(s.line)
			continue
		}
		file.Variables[s.name] = value
	}
	if len(file.Variables) > maxVariables {
		return File{}, errs.Limit.Errorf("the .env file sets more than the limit of %d variables", maxVariables)
	}
	file.note(cut, "has text right after a closing quote, where the value ends, as it does under Docker Compose; "+
		"if that text belongs to the value, put all of it in one pair of quotes")
	file.note(bare, "has a name with no value, which is left out; Docker Compose would take it from your shell, "+
		"so set it with --env or --secret")
	file.note(unusable, fmt.Sprintf("is left out, as %v", CheckName("")))
	return file, nil
}

func errorAt(line int, cause error) error {
	return fmt.Errorf("the .env file, line %d: %w", line, cause)
}

// lineList is the numbers of some lines, in order.
type lineList []int

func (l *lineList) add(line int) {
	if len(*l) == 0 || (*l)[len(*l)-1] != line {
		*l = append(*l, line)
	}
}

func (f *File) note(lines lineList, what string) {
	const maxNamed = 10
	if len(lines) == 0 {
		return
	}
	var named []string
	for _, line := range lines[:min(len(lines), maxNamed)] {
		named = append(named, strconv.Itoa(line))
	}
	where := "line " + named[0]
	if len(lines) > 1 {
		where = "each of the lines " + strings.Join(named, ", ")
	}
	if len(lines) > maxNamed {
		where += fmt.Sprintf(" and %d more", len(lines)-maxNamed)
	}
	f.Notes = append(f.Notes, fmt.Sprintf("in the .env file, %s %s", where, what))
}

// statement is NAME=VALUE, NAME: VALUE, or a bare NAME.
type statement struct {
	line int
	name string
	bare bool
	// raw is the value as typed, without the quote that is around it, if one is.
	raw   string
	quote byte
	// isCut means that text follows the closing quote with no space.
	isCut bool
}

// spaces are those that Compose skips within a line.
const spaces = `\t\v\f \x{85}\x{a0}`

var (
	head = regexp.MustCompile(`^(?:export[ \t]+)?([\pL\pN_.\[\]\t-]*)[` + spaces + `]*(=|:|\n|$)[ \t]*`)
	// A value in quotes may span lines. With plain quotes, '...\' ends at that quote and only a comment may follow.
	// For Compose, \' is a quote within the text, and the next statement may follow at once.
	plainQuotes   = regexp.MustCompile(`(?s)^("(?:\\.|[^"\\])*"|'[^']*')[ \t]*(?:#[^\n]*)?(?:\n|$)`)
	composeQuotes = regexp.MustCompile(`(?s)^[` + spaces + `]*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')`)
	startsWord    = regexp.MustCompile(`^[^\s#]`)
	comment       = regexp.MustCompile(`(?:^#[ \t]|[ \t]#).*`)
	plainEscapes  = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\$`, "$")
)

func scan(source string, quoted *regexp.Regexp) (statements []statement, err error) {
	line, counted := 1, 0
	for rest := source; ; {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		if rest == "" {
			return statements, nil
		}
		if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		start := len(source) - len(rest)
		line, counted = line+strings.Count(source[counted:start], "\n"), start
		m := head.FindStringSubmatch(rest)
		if m == nil {
			return nil, errorAt(line, errs.Invalid.Errorf("expected NAME=VALUE").
				Hint("put a value that has quotes or several lines in one pair of quotes"))
		}
		s := statement{line: line, name: strings.TrimSpace(m[1]), bare: m[2] != "=" && m[2] != ":"}
		rest = rest[len(m[0]):]
		if !s.bare {
			rest, err = s.takeValue(rest, quoted)
			if err != nil {
				return nil, err
			}
		}
		statements = append(statements, s)
	}
}

// takeValue reads the value that source starts with, and returns what follows it.
func (s *statement) takeValue(source string, quoted *regexp.Regexp) (rest string, err error) {
	if m := quoted.FindStringSubmatch(source); m != nil {
		s.quote, s.raw = m[1][0], m[1][1:len(m[1])-1]
		if s.quote == '\'' && quoted == composeQuotes {
			s.raw = strings.ReplaceAll(s.raw, `\'`, "'")
		}
		rest = source[len(m[0]):]
		s.isCut = quoted == composeQuotes && startsWord.MatchString(rest)
		return rest, nil
	}
	if strings.HasPrefix(source, `"`) || strings.HasPrefix(source, "'") {
		return "", errorAt(s.line, errs.Invalid.Errorf("the quote is never closed, or text follows it").
			Hint("put the whole value in one pair of quotes"))
	}
	value, rest, _ := strings.Cut(source, "\n")
	s.raw = strings.TrimSpace(comment.ReplaceAllString(value, ""))
	return rest, nil
}

func (s statement) literal() string {
	if s.quote == '"' {
		return plainEscapes.Replace(s.raw)
	}
	return s.raw
}
