package pages

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// A page names a chart's input "set.NAME", and holds the digest of what each control showed in "was.CONTROL".
const (
	inputPrefix = "set."
	wasPrefix   = "was."
)

// settings are a form's values as a browser sends them, by the name of their control.
type settings map[string]string

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func joinGroups(groups []string) string {
	return strings.Join(slices.Sorted(slices.Values(groups)), ", ")
}

func settingsOf(form apps.Form) settings {
	s := settings{"network": form.Network, "auth": form.Auth, "group": joinGroups(form.Groups)}
	if form.CanExpose {
		s["expose"] = form.Expose
	}
	for _, field := range form.Fields {
		s[inputPrefix+field.Name] = lineEnds.Replace(field.Text())
	}
	return s
}

// sentSettings fills in the ticks, which a browser sends only if they are set.
func sentSettings(form apps.Form, posted url.Values) settings {
	s := settings{}
	for _, field := range form.Fields {
		if field.Kind == apps.FlagField {
			s[inputPrefix+field.Name] = "false"
		}
	}
	for name := range posted {
		s[name] = lineEnds.Replace(posted.Get(name))
	}
	s["group"] = joinGroups(posted["group"])
	return s
}

func digest(value string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(value))) }

func (s settings) digests() map[string]string {
	digests := map[string]string{}
	for name, value := range s {
		digests[name] = digest(value)
	}
	return digests
}

// shownDigests returns those of the settings that the visitor's page showed.
func shownDigests(current apps.Form, posted url.Values) (map[string]string, error) {
	shown := map[string]string{}
	for key := range posted {
		if name, ok := strings.CutPrefix(key, wasPrefix); ok {
			shown[name] = posted.Get(key)
		}
	}
	if len(shown) > 0 {
		return shown, nil
	}
	// A request may name just the revision that it starts from.
	if posted.Get("revision") != current.Revision {
		return nil, errs.Conflict.Errorf("the app has changed since you opened this form, so nothing was saved").
			Hint("these are its settings now, so make your change again")
	}
	return settingsOf(current).digests(), nil
}

// merge returns the current form with what the visitor has changed on their page, which may be older.
// Their fields hold what was typed. The error names each of them that somebody else has changed too.
func merge(current apps.Form, posted url.Values) (apps.Form, error) {
	shown, err := shownDigests(current, posted)
	if err != nil {
		return current, err
	}
	merged, now, sent := current.Clone(), settingsOf(current), sentSettings(current, posted)
	var conflicts []string
	for _, name := range slices.Sorted(maps.Keys(shown)) {
		mine, isSent := sent[name]
		theirs, exists := now[name]
		if !isSent || digest(mine) == shown[name] || exists && mine == theirs {
			continue
		}
		if !exists {
			conflicts = append(conflicts, title(name)+" cannot be set here any more")
		} else if digest(theirs) != shown[name] {
			conflicts = append(conflicts, fmt.Sprintf("%s was set to %q", title(name), text.Shorten(theirs, 80)))
		}
		set(&merged, name, mine)
	}
	if len(conflicts) == 0 {
		return merged, nil
	}
	return merged, errs.Conflict.Errorf("nothing was saved, as the app has changed since you opened this form\n%s\n"+
		"save again to use your values, or cancel", strings.Join(conflicts, "\n"))
}

func set(form *apps.Form, name, value string) {
	switch name {
	case "network":
		form.Network = value
	case "auth":
		form.Auth = value
	case "expose":
		form.Expose = strings.TrimSpace(value)
	case "group":
		form.Groups = strings.Fields(strings.ReplaceAll(value, ",", " "))
	}
	for i, field := range form.Fields {
		if inputPrefix+field.Name == name {
			form.Fields[i].Value = value
		}
	}
}

// title is what the page calls a control.
func title(name string) string {
	own := map[string]string{"auth": "Sign-in", "expose": "The website's port", "group": "The list of groups"}
	return cmp.Or(own[name], label(text.Shorten(strings.TrimPrefix(name, inputPrefix), 80)))
}
