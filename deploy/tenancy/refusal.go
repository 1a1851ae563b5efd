package tenancy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/errs"
)

// Refusal is one object that an environment may not have.
type Refusal struct {
	Object store.Object
	Cause  error
}

func (r Refusal) Error() string { return fmt.Sprintf("%s is refused: %v", r.Object, r.Cause) }
func (r Refusal) Unwrap() error { return kube.RefusedError{Err: r.Cause} }

// checkEach joins the refusals of all objects.
func checkEach(list []*unstructured.Unstructured, check func(*unstructured.Unstructured) error) error {
	var refusals []error
	for _, obj := range list {
		if err := check(obj); err != nil {
			refusals = append(refusals, Refusal{Object: object.Identify(obj), Cause: err})
		}
	}
	return errors.Join(refusals...)
}

// RefusalsIn returns those that an error of a check joins, the first for each object.
func RefusalsIn(err error) (list []Refusal) {
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		if refusal, ok := errors.AsType[Refusal](err); ok {
			return []Refusal{refusal}
		}
		return nil
	}
	for _, part := range joined.Unwrap() {
		for _, refusal := range RefusalsIn(part) {
			if !slices.ContainsFunc(list, func(other Refusal) bool { return other.Object == refusal.Object }) {
				list = append(list, refusal)
			}
		}
	}
	return list
}

// Source returns the object of a release that was refused, with its template.
func (r Refusal) Source(m *manifest.Manifest) manifest.Object {
	for _, obj := range m.Objects {
		if object.Identify(obj.Unstructured) == r.Object {
			return obj
		}
	}
	return manifest.Object{}
}

// Group makes one line of all refusals that have one cause and come from one subchart.
func Group(m *manifest.Manifest, refusals []Refusal) error {
	type key struct{ cause, subchart string }
	var firsts []Refusal
	names := map[key][]string{}
	keyOf := func(r Refusal) key { return key{r.Cause.Error(), r.Source(m).Subchart()} }
	for _, r := range refusals {
		if names[keyOf(r)] == nil {
			firsts = append(firsts, r)
		}
		names[keyOf(r)] = append(names[keyOf(r)], r.Object.String())
	}
	var lines []error
	for _, r := range firsts {
		k := keyOf(r)
		subject, verb := listSome(names[k]), "is"
		if k.subchart != "" {
			subject += ", of the subchart " + k.subchart + ","
		}
		if len(names[k]) > 1 {
			verb = "are"
		}
		err := errs.CodeOf(r.Cause).Errorf("%s %s refused: %w", strings.TrimSpace(subject), verb, r.Cause)
		lines = append(lines, kube.RefusedError{Err: err})
	}
	return errors.Join(lines...)
}
