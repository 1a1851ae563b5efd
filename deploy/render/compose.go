package render

import (
	"errors"
	"fmt"

	"helm.sh/helm/v3/pkg/chart"
	"sigs.k8s.io/yaml"

	"dodo/deploy/compose"
)

// renderCompose gives a compose file's objects as those of a chart, which Helm's record shows with that file.
func renderCompose(in compose.Input) (*Result, error) {
	objects, report, err := compose.Translate(in)
	if refusals, ok := errors.AsType[compose.Refusals](err); ok {
		return nil, &Error{Cause: refusals.Error(), Refusals: refusals}
	}
	ch := &chart.Chart{Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: "compose", Version: "1.0.0"}}
	for _, name := range in.Main {
		ch.Files = append(ch.Files, &chart.File{Name: name, Data: in.Files[name].Data})
	}
	files := map[string]string{"templates/NOTES.txt": in.Notes}
	for i, obj := range objects {
		text, err := yaml.Marshal(obj)
		if err != nil {
			return nil, err
		}
		files[fmt.Sprintf("templates/%04d.yaml", i)] = string(text)
	}
	result, err := collect(ch, files)
	if err != nil {
		return nil, err
	}
	result.Compose = report
	return result, nil
}
