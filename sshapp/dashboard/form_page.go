package dashboard

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"dodo/sshapp/cmdline"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// field is one line of a form: text, or one of some choices.
type field struct {
	label, help string
	choices     []string
	input       textinput.Model
	// initial is the value as the input first showed it, which has no line breaks.
	initial string
}

func newField(label, help, value string, choices ...string) *field {
	f := &field{label: text.Line(label), help: help, choices: choices, input: textinput.New()}
	// Ctrl-V would read the server's clipboard. The terminal's own paste still works.
	f.input.KeyMap.Paste.SetEnabled(false)
	f.input.Prompt, f.input.CharLimit = "", cmdline.MaxLength/4
	f.input.SetStyles(textinput.Styles{})
	f.input.SetValue(value)
	f.initial = f.value()
	return f
}

func (f *field) value() string { return f.input.Value() }

// checkPaste refuses text that the input would flatten or cut. A line's own end is dropped.
func (f *field) checkPaste(msg tea.Msg) (tea.Msg, error) {
	paste, ok := msg.(tea.PasteMsg)
	if !ok {
		return msg, nil
	}
	paste.Content = strings.TrimRight(paste.Content, "\r\n")
	if strings.ContainsAny(paste.Content, "\r\n\t") || len(f.value())+len(paste.Content) > f.input.CharLimit {
		return msg, errs.Invalid.Errorf("a field holds one short line with no tabs").
			Hint("give such text in a file, with: ssh dodo app install ENV APP --values - < FILE")
	}
	return paste, nil
}

// edit takes a key or pasted text.
func (f *field) edit(msg tea.Msg, key string) error {
	msg, err := f.checkPaste(msg)
	if err != nil {
		return err
	}
	if len(f.choices) == 0 {
		f.input.Focus()
		f.input, _ = f.input.Update(msg)
		return nil
	}
	steps := map[string]int{"right": 1, "space": 1, "left": len(f.choices) - 1}
	if step, ok := steps[key]; ok {
		next := slices.Index(f.choices, f.value()) + step + len(f.choices)
		f.input.SetValue(f.choices[next%len(f.choices)])
	}
	return nil
}

// flag is the words that give the field's value, if that has been changed.
func (f *field) flag(name string) []string {
	if f.value() == f.initial {
		return nil
	}
	return []string{name, f.value()}
}

// formPage builds a command from its fields, and runs it.
type formPage struct {
	*dashboard
	title, about, verb string
	fields             []*field
	words              func() []string
	// check, if there is one, can refuse what no command would.
	check func() error

	at   int
	busy bool
	err  error
}

func (f *formPage) update(msg tea.Msg, key string) {
	switch key {
	case "esc":
		f.back()
	case "down", "tab":
		f.at = (f.at + 1) % len(f.fields)
	case "up", "shift+tab":
		f.at = (f.at + len(f.fields) - 1) % len(f.fields)
	case "enter":
		f.submit()
	default:
		f.err = f.fields[f.at].edit(msg, key)
	}
}

func (f *formPage) submit() {
	f.err = nil
	if f.check != nil {
		f.err = f.check()
	}
	if f.err != nil || f.busy {
		return
	}
	f.busy = true
	f.act(f.words(), func(err error) { f.busy, f.err = false, err })
}

func (f *formPage) draw(width, height int) screen {
	labels := 0
	for _, field := range f.fields {
		labels = min(max(labels, len(field.label)), width/3)
	}
	var lines []string
	for i, field := range f.fields {
		field.input.SetWidth(max(width-labels-6, 1))
		field.input.Blur()
		if i == f.at {
			field.input.Focus()
		}
		shown := "‹ " + text.Line(field.value()) + " ›"
		if len(field.choices) == 0 {
			// This makes it find which part of a long text to show.
			field.input.SetCursor(field.input.Position())
			shown = field.input.View()
		}
		line := fmt.Sprintf("%-*s  %s", labels, text.Shorten(field.label, labels), shown)
		lines = append(lines, f.cursor(i == f.at, line))
	}
	head := append(term.Wrap(term.PlainLines(f.about), width), "")
	foot := []string{""}
	for _, line := range term.Wrap(term.PlainLines(f.fields[f.at].help), width) {
		foot = append(foot, f.style.Paint(term.Dim, line))
	}
	foot = append(foot, f.errorLines(f.err, width)...)
	if f.busy {
		foot = append(foot, "Checking…")
	}
	keys := []string{"enter", f.verb, "↑↓", "field", "esc", "back"}
	if len(f.fields[f.at].choices) > 0 {
		keys = append(keys, "←→", "change")
	}
	body := slices.Concat(head, around(lines, f.at, height-len(head)-len(foot)), foot)
	return screen{title: f.title, body: body, command: f.words(), keys: keys}
}
