package dashboard

import (
	"slices"
	"strings"

	"dodo/apps"
	"dodo/store/util/errs"
)

func (d *dashboard) envForm() page {
	name := newField("Name", "Lower-case letters, digits and hyphens. Leave it empty to get a free one.", "")
	domain := newField("Domain", "A domain of your own. Leave it empty for NAME under the server's base domain.", "")
	email := newField("Email", "Who to contact about it. It may stay empty.", "")
	return &formPage{
		dashboard: d,
		title:     "New environment",
		about:     "It gets a git repository, a signed zone, certificates, sign-in and a private network.",
		verb:      "create",
		fields:    []*field{name, domain, email},
		words: func() []string {
			words := append([]string{"env", "create"}, strings.Fields(name.value())...)
			return slices.Concat(words, domain.flag("--domain"), email.flag("--email"))
		},
	}
}

func (d *dashboard) installForm(env string, form apps.Form) page {
	name := newField("Name", "The app's name in "+env+", which is also the start of its address.", form.Name)
	network := newField("Network", "A private app is reached only through the private network or ssh.",
		form.Network, apps.Public, apps.Private)
	auth := newField("Sign-in", "Whether visitors must first sign in as members.",
		form.Auth, "required", "optional", apps.AuthOff)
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
	return &formPage{
		dashboard: d,
		title:     "Add " + form.Source + " to " + env,
		about:     form.Description,
		verb:      "install",
		fields:    fields,
		words: func() []string {
			return slices.Concat(
				[]string{"app", "install", env, form.Source},
				name.flag("--name"),
				setFlags(form, inputs),
				network.flag("--network"),
				auth.flag("--auth"),
			)
		},
	}
}

// setFlags returns a --set for each input of form whose field has been changed.
func setFlags(form apps.Form, inputs []*field) (words []string) {
	filled := form.Clone()
	for i, in := range inputs {
		if in.value() != in.initial {
			filled.Fields[i].Value = in.value()
		}
	}
	for _, assignment := range filled.Assignments(form) {
		words = append(words, "--set", assignment)
	}
	return words
}

func (d *dashboard) removeForm(env, app string) page {
	const keep, purge = "keep it", "delete it for good"
	data := newField("Its data", "Kept volumes and passwords are found again by an app of the same name.",
		keep, keep, purge)
	confirm := newField("Confirm", "To delete the data, type the app's name here.", "")
	return &formPage{
		dashboard: d,
		title:     "Remove " + app + " from " + env,
		about:     "It stops, and its addresses no longer answer.",
		verb:      "remove",
		fields:    []*field{data, confirm},
		words: func() []string {
			if data.value() == purge {
				return []string{"app", "remove", env, app, "--purge"}
			}
			return []string{"app", "remove", env, app}
		},
		check: func() error {
			if data.value() == purge && strings.TrimSpace(confirm.value()) != app {
				return errs.Invalid.Errorf("this deletes its data for good").
					Hint("to go ahead, type %s beside Confirm", app)
			}
			return nil
		},
	}
}
