// Package selector matches clusters by their labels, with the selectors that kubectl takes.
package selector

import (
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// All is the selector that every cluster matches.
const All = "all"

// IsSelector tells a selector from a cluster's name.
func IsSelector(s string) bool { return s == All || strings.ContainsAny(s, "=!( ") }

// Matches reports whether a selector, as kubectl takes it, matches a cluster's labels.
func Matches(selector string, set map[string]string) (bool, error) {
	if selector == All {
		return true, nil
	}
	parsed, err := labels.Parse(selector)
	if err != nil || !IsSelector(selector) || parsed.Empty() {
		return false, errs.Invalid.Errorf("%q is not a selector", text.Shorten(selector, 80)).
			Hint("write it like region=eu or fleet=edge,region!=us, or as all")
	}
	return parsed.Matches(labels.Set(set)), nil
}

// CheckLabel refuses what no selector could name.
func CheckLabel(key, value string) error {
	_, err := labels.ValidatedSelectorFromSet(labels.Set{key: value})
	if err != nil || value == "" {
		return errs.Invalid.Errorf("%q is not a label", text.Shorten(key+"="+value, 80)).
			Hint("write it like region=eu, in letters, digits and . _ -")
	}
	return nil
}
