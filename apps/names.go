// Package apps says what an app is: its file in a repository, its chart and
// inputs, and the catalogue that it may come from.
package apps

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// maxName leaves room in a 63-character name for what dodo and charts append.
const maxName = 40

var (
	nameForm = regexp.MustCompile(`^[a-z](-?[a-z0-9])*$`)
	reserved = []string{"infra", "portal", "p", "ns1", "ns2"}
)

// CheckName checks the name of a thing, such as an "app" or an "environment".
func CheckName(thing, name string) error {
	switch {
	case len(name) > maxName:
		return errs.Invalid.Errorf("the %s name has %d characters, and the limit is %d", thing, len(name), maxName).
			Hint("choose a shorter one")
	case IsReserved(name):
		return errs.Invalid.
			Errorf("the %s name %q is reserved for dodo itself, as are %s", thing, name, strings.Join(reserved, ", ")).
			Hint("choose another")
	case thing == "app" && (name == "dodo" || strings.HasPrefix(name, "dodo-")):
		return errs.Invalid.Errorf("the app name %q is reserved, as is every name that starts with dodo-", name).
			Hint("choose another")
	case nameForm.MatchString(name):
		return nil
	}
	example := ""
	if tidy := text.Label(name); nameForm.MatchString(tidy) {
		example = fmt.Sprintf(", such as %q", tidy)
	}
	return errs.Invalid.Errorf("the %s name %q is not valid", thing, text.Shorten(name, maxName)).
		Hint("use lower-case letters, digits and single hyphens, starting with a letter%s", example)
}

// IsReserved reports whether dodo uses a name in every domain.
func IsReserved(name string) bool { return slices.Contains(reserved, name) }
