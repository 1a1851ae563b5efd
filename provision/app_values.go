package provision

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

func underValues(path []string) []string { return append([]string{"values"}, path...) }

// set changes one value. One that the chart treats as a secret is stored as one.
func (e editor) set(path []string, value any) error {
	key := apps.SpellKey(path)
	if e.chart.Generate[key] != "" {
		return e.setGenerated(key, value)
	}
	e.Doc.Delete("secrets", key)
	if value == nil && e.Source == apps.ImageChart {
		e.Doc.Delete(underValues(path)...)
		return nil
	}
	return withoutPlaces(e.Doc.Set(underValues(path), value))
}

func (e editor) setGenerated(key string, value any) error {
	if value == nil {
		return nil
	}
	secret, isText := value.(string)
	if !isText {
		return fmt.Errorf("%s is a secret, and YAML would not read it as text; put it in quotes", key)
	}
	e.Doc.Delete("secrets", key)
	return e.service.putSecret(e.site.env, e.tree, apps.GeneratedName(e.name, key), []byte(secret))
}

func (e editor) setSecret(path []string, name string) error {
	e.Doc.Delete(underValues(path)...)
	return e.Doc.Set([]string{"secrets", apps.SpellKey(path)}, name)
}

// unsetValues takes keys out of the file, with all below them, so that the chart's defaults count again.
func (e editor) unsetValues(s AppSettings) error {
	setter := e.chart.Setter()
	// In this order a key comes before any that holds it.
	for _, typed := range slices.Backward(slices.Compact(slices.Sorted(slices.Values(s.Unset)))) {
		if strings.Contains(typed, "=") {
			return errors.New("an --unset has an = in it; give the KEY alone")
		}
		path, err := apps.ParseKey(typed)
		if err != nil {
			return err
		}
		if name, ok := strings.CutPrefix(typed, "env."); ok && e.Source == apps.ImageChart && len(path) > 2 {
			path = []string{"env", name} // a variable's name may have dots
		}
		key := apps.SpellKey(path)
		found := e.Doc.Delete(underValues(path)...)
		for filled := range e.Secrets {
			if filled == key || strings.HasPrefix(filled, key+".") || strings.HasPrefix(filled, key+"[") {
				e.Doc.Delete("secrets", filled)
				found = true
			}
		}
		if found {
			continue
		}
		if apps.Has(map[string]any(e.Values), path) {
			return fmt.Errorf("%s is no key of its own in %s, but an item of a list or part of a YAML merge (<<); "+
				"unset all that holds it, or edit the file in git", key, e.site.appPath(e.name))
		}
		if !setter.Knows(path) && e.chart.Generate[key] == "" {
			hint := text.Suggest(path[len(path)-1], apps.KeysAt(e.Values, path[:len(path)-1]))
			return fmt.Errorf("neither %s nor its chart sets %q%s; its values are in %s",
				e.name, text.Shorten(key, 60), hint, e.site.appPath(e.name))
		}
		s.notef("%s has the chart's default already", key)
	}
	return nil
}

func (e editor) setValues(s AppSettings) error {
	setter := e.chart.Setter()
	for i, assignment := range slices.Concat(s.Set, s.SetString) {
		path, raw, err := splitAssignment(assignment)
		if err != nil {
			return err
		}
		var value any = raw
		if i < len(s.Set) && e.chart.Generate[apps.SpellKey(path)] == "" {
			value = setter.Value(path, raw)
		}
		if note := setter.Note(path, value); note != "" {
			s.notef("%s", note)
		}
		if e.plainIsFloat() {
			value = apps.AsSet(value)
		}
		if err := e.set(path, value); err != nil {
			return err
		}
	}
	for _, assignment := range s.SetSecret {
		path, secret, err := splitAssignment(assignment)
		if err != nil {
			return err
		}
		if e.Source == apps.ImageChart && len(path) == 1 {
			path = []string{"env", path[0]}
		}
		if err := e.setSecret(path, secret); err != nil {
			return err
		}
	}
	return nil
}

func splitAssignment(assignment string) (path []string, raw string, err error) {
	key, raw, ok := strings.Cut(assignment, "=")
	if !ok {
		return nil, "", errors.New("a --set has no = in it; write it as KEY=VALUE")
	}
	path, err = apps.ParseKey(key)
	return path, raw, err
}

// mergeValues does for all leaves of --values at once what set does for one.
func (e editor) mergeValues(ctx context.Context, s AppSettings) error {
	if s.Values == nil {
		return nil
	}
	given, err := yamldoc.Parse("the values on standard input", s.Values)
	if err != nil {
		return fmt.Errorf("%v", err) // with its place, which is the user's own file
	}
	var values yamldoc.Values
	if err := given.Decode(&values); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(e.chart.Generate)) {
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
		s.notef("as under helm -f, a number of a million or more, such as the one in %s, may be printed as 1e+06 and "+
			"keeps about 16 digits; to keep it whole, put it in quotes or give it with --set", apps.SpellKey(large))
	}
	return e.Doc.Merge(ctx, "values", values)
}

// prepareLeaves turns the leaves of --values into what the file is to hold, beside what it has now.
// It returns the path of one that has a large number, if any has.
func (e editor) prepareLeaves(values, now map[string]any) (large []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		below, _ := values[key].(map[string]any)
		switch {
		case len(below) > 0:
			nowBelow, _ := now[key].(map[string]any)
			if path := e.prepareLeaves(below, nowBelow); path != nil {
				large = append([]string{key}, path...)
			}
		case values[key] == nil && e.Source == apps.ImageChart:
			values[key] = yamldoc.Removed{}
		// A number that is sent again keeps its type, and so the app its output.
		case e.HasHelmNumbers(e.chart) && !reflect.DeepEqual(values[key], now[key]):
			var hasLarge bool
			values[key], hasLarge = apps.AsValuesFile(values[key])
			if hasLarge {
				large = []string{key}
			}
		}
		if len(below) == 0 && e.keepsIntegers && e.HasHelmNumbers(e.chart) {
			values[key] = apps.MarkFloats(values[key])
		}
	}
	return large
}
