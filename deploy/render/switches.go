package render

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// Switch is a value that is true or false, and that a template reads.
type Switch struct {
	Path []string
	IsOn bool
	// IsSubchart means that it turns on the template's whole subchart.
	IsSubchart bool
}

var valueReference = regexp.MustCompile(`\.Values((?:\.\w+)+)`)

// switchesOf lists those of a chart's templates, and of its subcharts'. The chart is in the folder dir, has its values
// at path, and is turned on by some conditions.
func switchesOf(
	ch *chart.Chart, all chartutil.Values, dir string, path []string, conditions []Switch,
) map[string][]Switch {
	find := func(key string) (Switch, bool) {
		whole := slices.Concat(path, strings.Split(strings.Trim(key, ". "), "."))
		value, _ := all.PathValue(strings.Join(whole, ".")) // what is not there is no switch
		isOn, isSwitch := value.(bool)
		return Switch{Path: whole, IsOn: isOn}, isSwitch
	}
	switches := map[string][]Switch{}
	for _, template := range ch.Templates {
		var list []Switch
		seen := map[string]bool{}
		for _, m := range valueReference.FindAllSubmatch(template.Data, -1) {
			if found, isSwitch := find(string(m[1])); isSwitch && !seen[string(m[1])] {
				list, seen[string(m[1])] = append(list, found), true
			}
		}
		switches[dir+template.Name] = append(list, conditions...)
	}
	for _, sub := range ch.Dependencies() {
		own := slices.Clone(conditions)
		for _, declared := range ch.Metadata.Dependencies {
			key, _, _ := strings.Cut(declared.Condition, ",")
			if found, isSwitch := find(key); isSwitch && declared.Name == sub.Name() {
				found.IsSubchart = true
				own = slices.Insert(own, 0, found)
			}
		}
		maps.Copy(switches, switchesOf(sub, all, dir+"charts/"+sub.Name()+"/", append(slices.Clip(path), sub.Name()),
			own))
	}
	return switches
}
