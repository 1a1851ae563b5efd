package sshapp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"dodo/apps"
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
	f.input.Prompt, f.input.CharLimit = "", maxCommand/4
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
		return msg, errors.New("a field holds one short line with no tabs; give such text in a file, with: ssh dodo app install ENV APP --values - < FILE")
	}
	return paste, nil
}

// flag is the words that give the field's value, if that has been changed.
func (f *field) flag(name, prefix string) []string {
	if f.value() == f.initial {
		return nil
	}
	return []string{name, prefix + f.value()}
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
	current := f.fields[f.at]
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
		if msg, f.err = current.checkPaste(msg); f.err != nil {
			return
		}
		if len(current.choices) == 0 {
			current.input.Focus()
			current.input, _ = current.input.Update(msg)
		} else if step, ok := map[string]int{"right": 1, "space": 1, "left": len(current.choices) - 1}[key]; ok {
			current.input.SetValue(current.choices[(slices.Index(current.choices, current.value())+step+len(current.choices))%len(current.choices)])
		}
	}
}

func (f *formPage) submit() {
	if f.err = nil; f.check != nil {
		f.err = f.check()
	}
	if f.err == nil && !f.busy {
		f.busy = true
		f.act(f.words(), func(err error) { f.busy, f.err = false, err })
	}
}

func (f *formPage) view(width, height int) screen {
	labels := 0
	for _, field := range f.fields {
		labels = min(max(labels, len(field.label)), width/3)
	}
	var lines []string
	for i, field := range f.fields {
		field.input.SetWidth(max(width-labels-6, 1))
		if field.input.Blur(); i == f.at {
			field.input.Focus()
		}
		shown := "‹ " + text.Line(field.value()) + " ›"
		if len(field.choices) == 0 {
			// This makes it find which part of a long text to show.
			field.input.SetCursor(field.input.Position())
			shown = field.input.View()
		}
		lines = append(lines, f.cursor(i == f.at, fmt.Sprintf("%-*s  %s", labels, text.Shorten(field.label, labels), shown)))
	}
	head := append(wrap(plainLines(f.about), width), "")
	foot := []string{""}
	for _, line := range wrap(plainLines(f.fields[f.at].help), width) {
		foot = append(foot, f.style.paint(dim, line))
	}
	if foot = append(foot, f.errorLines(f.err, width)...); f.busy {
		foot = append(foot, "Checking…")
	}
	keys := []string{"enter", f.verb, "↑↓", "field", "esc", "back"}
	if len(f.fields[f.at].choices) > 0 {
		keys = append(keys, "←→", "change")
	}
	return screen{title: f.title, body: slices.Concat(head, around(lines, f.at, height-len(head)-len(foot)), foot), command: f.words(), keys: keys}
}

func (d *dashboard) envForm() page {
	name := newField("Name", "Lower-case letters, digits and hyphens. Leave it empty to get a free one.", "")
	domain := newField("Domain", "A domain of your own. Leave it empty for NAME under the server's base domain.", "")
	email := newField("Email", "Who to contact about it. It may stay empty.", "")
	return &formPage{
		dashboard: d, title: "New environment", verb: "create", fields: []*field{name, domain, email},
		about: "It gets a git repository, a signed zone, certificates, sign-in and a private network.",
		words: func() []string {
			return slices.Concat([]string{"env", "create"}, strings.Fields(name.value()), domain.flag("--domain", ""), email.flag("--email", ""))
		},
	}
}

func (d *dashboard) installForm(env string, form apps.Form) page {
	name := newField("Name", "The app's name in "+env+", which is also the start of its address.", form.Name)
	network := newField("Network", "A private app is reached only through the private network or ssh.", form.Network, apps.Public, apps.Private)
	auth := newField("Sign-in", "Whether visitors must first sign in as members.", form.Auth, "required", "optional", apps.AuthOff)
	var inputs []*field
	for _, in := range form.Fields {
		if in.Required {
			in.Description += " (required)"
		}
		inputs = append(inputs, newField(in.Name, in.Description, in.Value, in.Choices...))
	}
	fields := slices.Concat([]*field{name}, inputs, []*field{network})
	if form.Auth != "" {
		fields = append(fields, auth)
	}
	return &formPage{dashboard: d, title: "Add " + form.Source + " to " + env, about: form.Description, verb: "install", fields: fields, words: func() []string {
		words, filled := append([]string{"app", "install", env, form.Source}, name.flag("--name", "")...), form.Clone()
		for i, in := range inputs {
			if in.value() != in.initial {
				filled.Fields[i].Value = in.value()
			}
		}
		for _, assignment := range filled.Assignments(form) {
			words = append(words, "--set", assignment)
		}
		return slices.Concat(words, network.flag("--network", ""), auth.flag("--auth", ""))
	}}
}

func (d *dashboard) removeForm(env, app string) page {
	const keep, purge = "keep it", "delete it for good"
	data := newField("Its data", "Kept volumes and passwords are found again by an app of the same name.", keep, keep, purge)
	confirm := newField("Confirm", "To delete the data, type the app's name here.", "")
	return &formPage{
		dashboard: d, title: "Remove " + app + " from " + env, about: "It stops, and its addresses no longer answer.", verb: "remove", fields: []*field{data, confirm},
		words: func() []string {
			if data.value() == purge {
				return []string{"app", "remove", env, app, "--purge"}
			}
			return []string{"app", "remove", env, app}
		},
		check: func() error {
			if data.value() == purge && strings.TrimSpace(confirm.value()) != app {
				return errors.New("this deletes its data for good; to go ahead, type " + app + " beside Confirm")
			}
			return nil
		},
	}
}
