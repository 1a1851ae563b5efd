package provision

import (
	"context"
	"reflect"

	"dodo/apps"
	"dodo/store"
)

// apps/numbers.go describes how an app's file types its numbers.

func keepsIntegers(before store.Revision) bool { return before.SpecHash != "" && !before.HelmNumbers }

// plainIsFloat reports whether the chart gets a float64 for a plain whole number in the app's file.
func (a *app) plainIsFloat() bool { return a.HasHelmNumbers(a.chart) && !a.keepsIntegers }

// keepNumberTypes is for a file that comes from a backup or from kept data, where a plain number may have meant the other type.
func (a *app) keepNumberTypes(ctx context.Context, wasFloat bool) error {
	if !a.HasHelmNumbers(a.chart) || wasFloat == a.plainIsFloat() {
		return nil
	}
	mark := apps.MarkIntegers
	if wasFloat {
		mark = apps.MarkFloats
	}
	// The file is read anew, as a loaded app has its secrets among its values.
	data, err := a.Doc.Bytes()
	if err != nil {
		return err
	}
	file, err := apps.Parse(a.site.appPath(a.name), data)
	if err != nil {
		return err
	}
	values := map[string]any(file.Values)
	marked, _ := mark(values).(map[string]any)
	if reflect.DeepEqual(marked, values) {
		return nil
	}
	a.Values = marked
	return a.Doc.Merge(ctx, "values", marked)
}
