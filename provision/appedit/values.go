package appedit

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/store/util/errs"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

func underValues(path []string) []string { return append([]string{"values"}, path...) }

// hasVariables reports whether the app's values have its variables, under env.
func (e *Editor) hasVariables() bool { return e.Source == apps.ImageChart || e.Chart.Compose != nil }

// set changes one value. One that the chart treats as a secret is stored as one.
func (e *Editor) set(path []string, value any) error {
	key := apps.SpellKey(path)
	if e.Chart.Generate[key] != "" {
		return e.setGenerated(key, value)
	}
	e.Doc.Delete("secrets", key)
	if value == nil && e.hasVariables() {
		e.Doc.Delete(underValues(path)...)
		return nil
	}
	return yamldoc.WithoutPlaces(e.Doc.Set(underValues(path), value))
}

func (e *Editor) setGenerated(key string, value any) error {
	if value == nil {
		return nil
	}
	secret, isText := value.(string)
	if !isText {
		return errs.Invalid.Errorf("%s is a secret, and YAML would not read it as text", key).Hint("put it in quotes")
	}
	e.Doc.Delete("secrets", key)
	return e.putSecret(apps.GeneratedName(e.Name, key), []byte(secret))
}

// setFromSecret has a secret fill a value.
func (e *Editor) setFromSecret(path []string, name string) error {
	e.Doc.Delete(underValues(path)...)
	return e.Doc.Set([]string{"secrets", apps.SpellKey(path)}, name)
}

// unsetValues takes keys out of the file, with all below them, so that the chart's defaults count again.
func (e *Editor) unsetValues(s Settings) error {
	setter := e.Chart.Setter()
	// In this order a key comes before any that holds it.
	for _, typed := range slices.Backward(slices.Compact(slices.Sorted(slices.Values(s.Unset)))) {
		path, err := e.parseUnset(typed)
		if err != nil {
			return err
		}
		key := apps.SpellKey(path)
		switch {
		case e.unset(path):
		case apps.Has(map[string]any(e.Values), path):
			return errs.Invalid.
				Errorf("%s is no key of its own in %s, but an item of a list or part of a YAML merge (<<)",
					key, e.ownPath()).
				Hint("unset all that holds it, or edit the file in git")
		case !setter.Knows(path) && e.Chart.Generate[key] == "":
			suggestion := text.Suggest(path[len(path)-1], apps.KeysAt(e.Values, path[:len(path)-1]))
			return errs.NotFound.
				Errorf("neither %s nor its chart sets %q%s", e.Name, text.Shorten(key, 60), suggestion).
				Hint("its values are in %s", e.ownPath())
		default:
			e.draft.Notef("%s has the chart's default already", key)
		}
	}
	return nil
}

func (e *Editor) parseUnset(typed string) ([]string, error) {
	if strings.Contains(typed, "=") {
		return nil, errs.Invalid.Errorf("an --unset has an = in it").Hint("give the KEY alone")
	}
	path, err := apps.ParseKey(typed)
	if err != nil {
		return nil, err
	}
	if name, ok := strings.CutPrefix(typed, "env."); ok && e.hasVariables() && len(path) > 2 {
		return []string{"env", name}, nil // a variable's name may have dots
	}
	return path, nil
}

// unset reports whether the file had a value or a secret at a path, or below it.
func (e *Editor) unset(path []string) bool {
	key := apps.SpellKey(path)
	found := e.Doc.Delete(underValues(path)...)
	for filled := range e.Secrets {
		if filled == key || strings.HasPrefix(filled, key+".") || strings.HasPrefix(filled, key+"[") {
			e.Doc.Delete("secrets", filled)
			found = true
		}
	}
	return found
}

func (e *Editor) setValues(s Settings) error {
	setter := e.Chart.Setter()
	for i, assignment := range slices.Concat(s.Set, s.SetString) {
		path, raw, err := splitAssignment(assignment)
		if err != nil {
			return err
		}
		var value any = raw
		if isTyped := i < len(s.Set); isTyped && e.Chart.Generate[apps.SpellKey(path)] == "" {
			value = setter.Value(path, raw)
		}
		if note := setter.Note(path, value); note != "" {
			e.draft.Notef("%s", note)
		}
		if e.PlainIsFloat() {
			value = apps.AsSet(value)
		}
		if err := e.set(path, value); err != nil {
			return err
		}
	}
	return e.setSecrets(s.SetSecret)
}

func (e *Editor) setSecrets(assignments []string) error {
	for _, assignment := range assignments {
		path, secret, err := splitAssignment(assignment)
		if err != nil {
			return err
		}
		if e.hasVariables() && len(path) == 1 {
			path = []string{"env", path[0]}
		}
		if err := e.setFromSecret(path, secret); err != nil {
			return err
		}
	}
	return nil
}

func splitAssignment(assignment string) (path []string, raw string, err error) {
	key, raw, ok := strings.Cut(assignment, "=")
	if !ok {
		return nil, "", errs.Invalid.Errorf("a --set has no = in it").Hint("write it as KEY=VALUE")
	}
	path, err = apps.ParseKey(key)
	return path, raw, err
}

// mergeValues does for all leaves of a values file at once what set does for one.
func (e *Editor) mergeValues(ctx context.Context, file []byte) error {
	if file == nil {
		return nil
	}
	given, err := yamldoc.Parse("the values on standard input", file)
	if err != nil {
		// As mere text it keeps its place, which is in the user's own file.
		return errs.Invalid.Errorf("%v", err).Step(errs.HintOf(err))
	}
	var values yamldoc.Values
	if err := given.Decode(&values); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(e.Chart.Generate)) {
		path, _ := apps.ParseKey(key) // a bad key has no value
		if err := e.setGenerated(key, apps.Take(values, path)); err != nil {
			return err
		}
	}
	for key := range e.Secrets {
		if path, _ := apps.ParseKey(key); apps.IsLeaf(values, path) {
			e.Doc.Delete("secrets", key)
		}
	}
	if large := e.prepareLeaves(values, e.Values); large != nil {
		e.draft.Notef("as under helm -f, a number of a million or more, such as the one in %s, "+
			"may be printed as 1e+06 and keeps about 16 digits; "+
			"to keep it whole, put it in quotes or give it with --set", apps.SpellKey(large))
	}
	return e.Doc.Merge(ctx, "values", values)
}

// prepareLeaves turns the leaves of a values file into what the app's file is to hold, beside what it has now. It
// returns the path of one that has a large number, if any has.
func (e *Editor) prepareLeaves(values, now map[string]any) (large []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if below, _ := values[key].(map[string]any); len(below) > 0 {
			nowBelow, _ := now[key].(map[string]any)
			if path := e.prepareLeaves(below, nowBelow); path != nil {
				large = append([]string{key}, path...)
			}
			continue
		}
		var hasLarge bool
		values[key], hasLarge = e.prepareLeaf(values[key], now[key])
		if hasLarge {
			large = []string{key}
		}
	}
	return large
}

func (e *Editor) prepareLeaf(value, now any) (_ any, hasLarge bool) {
	switch {
	case value == nil && e.hasVariables():
		value = yamldoc.Removed{}
	// A number that is sent again keeps its type, and so the app its output.
	case e.HasHelmNumbers(e.Chart) && !reflect.DeepEqual(value, now):
		value, hasLarge = apps.AsValuesFile(value)
	}
	if e.KeepsIntegers && e.HasHelmNumbers(e.Chart) {
		value = apps.MarkFloats(value)
	}
	return value, hasLarge
}

// keepNumberTypes is for a file from a backup or from kept data, where a plain number may have meant the other type.
func (e *Editor) keepNumberTypes(ctx context.Context, wasFloat bool) error {
	if !e.HasHelmNumbers(e.Chart) || wasFloat == e.PlainIsFloat() {
		return nil
	}
	mark := apps.MarkIntegers
	if wasFloat {
		mark = apps.MarkFloats
	}
	// The file is read anew, as a loaded app has its secrets among its values.
	data, err := e.Doc.Bytes()
	if err != nil {
		return err
	}
	file, err := apps.Parse(e.ownPath(), data)
	if err != nil {
		return err
	}
	values := map[string]any(file.Values)
	marked, _ := mark(values).(map[string]any)
	if reflect.DeepEqual(marked, values) {
		return nil
	}
	e.Values = marked
	return e.Doc.Merge(ctx, "values", marked)
}
