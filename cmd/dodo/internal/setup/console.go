package setup

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Console is where setup says what it has found and is doing, and asks its questions.
type Console struct {
	out io.Writer
	// answers is nil if nobody is there to ask.
	answers *bufio.Scanner
}

// NewConsole returns a console that reads answers from a terminal, if there is one.
func NewConsole(terminal io.Reader, out io.Writer) Console {
	if terminal == nil {
		return Console{out: out}
	}
	return Console{out: out, answers: bufio.NewScanner(terminal)}
}

func (c Console) canAsk() bool { return c.answers != nil }

func (c Console) say(format string, args ...any) {
	_, _ = fmt.Fprintf(c.out, format+"\n", args...) // a closed screen is no reason to stop halfway
}

var errDeclined = errs.Canceled.Errorf("setup was stopped, and nothing was changed")

// ask repeats a question until accept takes the answer.
func (c Console) ask(question string, accept func(answer string) error) error {
	for {
		_, _ = io.WriteString(c.out, question+" ")
		if !c.answers.Scan() {
			c.say("")
			return errDeclined
		}
		err := accept(strings.TrimSpace(c.answers.Text()))
		if err == nil {
			return nil
		}
		c.say("  %s", text.Line(err.Error()))
	}
}

// confirm takes only a typed yes, so that a stray Enter from an earlier question starts nothing.
func (c Console) confirm(question string) error {
	var agreed bool
	err := c.ask(question+" [yes/no]", func(answer string) error {
		switch strings.ToLower(answer) {
		case "y", "yes":
			agreed = true
		case "n", "no":
		default:
			return errs.Invalid.Errorf("type yes or no")
		}
		return nil
	})
	if err == nil && !agreed {
		return errDeclined.Hint("to choose other values, see: dodo setup --help")
	}
	return err
}
