package yamldoc

import (
	"errors"
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"dodo/store/util/errs"
)

// Error is a mistake at a place in a file. Line is 0 if it is unknown.
type Error struct {
	File string
	Line int
	// Cause is the whole message but for the place. It ends with "; " and Hint, if there is one.
	Cause, Hint string
	// origin is the error that was placed, if there was one.
	origin error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %s", e.File, e.Cause)
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

func (e *Error) Code() errs.Code   { return errs.CodeOf(e.withoutPlace()) }
func (e *Error) ShellHint() string { return e.Hint }

func (e *Error) withoutPlace() error {
	if e.origin != nil {
		return errs.Invalid.Default(e.origin)
	}
	return errs.Invalid.Errorf("%s", e.Cause).Step(e.Hint)
}

// InFile places an error that is about a file as a whole.
func InFile(file string, cause error) error { return place(file, 1, cause) }

func place(file string, line int, cause error) error {
	return &Error{File: file, Line: line, Cause: cause.Error(), Hint: errs.HintOf(cause), origin: cause}
}

// WithoutPlaces drops file and line from errors, for someone who typed a command and never saw the file.
func WithoutPlaces(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var bare []error
		for _, one := range joined.Unwrap() {
			bare = append(bare, WithoutPlaces(one))
		}
		return errors.Join(bare...)
	}
	if placed, ok := errors.AsType[*Error](err); ok {
		return placed.withoutPlace()
	}
	return err
}

func (e *Error) hint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	e.Cause += "; " + e.Hint
	return e
}

func (d *Doc) errorAt(line int, format string, args ...any) *Error {
	return &Error{File: d.name, Line: line, Cause: fmt.Sprintf(format, args...)}
}

func (d *Doc) wrapAt(line int, cause error) error {
	return place(d.name, line, cause)
}

// Errorf returns an error at the key that path leads to, or as near as it gets.
func (d *Doc) Errorf(path []string, format string, args ...any) error {
	return d.Wrap(path, fmt.Errorf(format, args...))
}

// Wrap is Errorf for an error that exists already. It keeps that error's hint.
func (d *Doc) Wrap(path []string, cause error) error {
	line, _ := d.Line(path)
	return d.wrapAt(line, cause)
}

// Line returns that of the key that path leads to, or as near as it gets, and how many steps it could follow.
func (d *Doc) Line(path []string) (line, steps int) {
	n, line := d.root(), min(1, len(d.lines))
	for _, step := range path {
		key, value := child(n, step)
		if value == nil {
			break
		}
		n, line, steps = value, key.Line, steps+1
	}
	return line, steps
}

var parserError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func (d *Doc) syntaxError(err error) error {
	line, cause := 1, err.Error()
	if m := parserError.FindStringSubmatch(cause); m != nil {
		cause = cause[len(m[0]):]
		if m[1] != "" {
			line, _ = strconv.Atoi(m[1])
		}
	}
	// The parser often names the line where the block around a mistake starts.
	// The mistake is on the first line that brings the same error.
	candidates := min(len(d.lines)-line+1, 200)
	offset := sort.Search(candidates, func(i int) bool {
		var node yaml.Node
		err := yaml.Unmarshal([]byte(strings.Join(d.lines[:line+i], "\n")), &node)
		return err != nil && strings.HasSuffix(err.Error(), cause)
	})
	if offset < candidates {
		line += offset
	}
	if line <= len(d.lines) && strings.HasPrefix(strings.TrimLeft(d.lines[line-1], " "), "\t") {
		return d.errorAt(line, "a tab indents this line").hint("YAML takes spaces only")
	}
	for n := min(line, len(d.lines)); n > 0 && n >= line-1; n-- {
		if cause := pasted(d.lines[n-1]); cause != nil {
			return d.wrapAt(n, cause)
		}
	}
	return d.errorAt(line, "not valid YAML: %s", cause).
		hint("check the indentation, and quote text that holds : # { [ or *")
}

const noBreakSpace = "\u00a0"

var errNoBreakSpace = errs.Invalid.Errorf("this line has a no-break space, as text from a web page does").
	Hint("type a plain space in its place")

// pasted names what a line has brought along from a web page or from Git LFS, if anything.
func pasted(line string) error {
	line = strings.TrimLeft(line, " -")
	switch {
	case strings.HasPrefix(line, "```"):
		return errs.Invalid.Errorf("``` is Markdown, not YAML").Hint("remove those lines")
	case strings.HasPrefix(line, "version https://git-lfs."):
		return errs.Invalid.Errorf("this is a Git LFS pointer, not the file itself").
			Hint("run `git lfs pull`, and keep the file out of Git LFS")
	case strings.HasPrefix(line, noBreakSpace), strings.Contains(line, ":"+noBreakSpace):
		return errNoBreakSpace
	}
	return nil
}
