package manifest

import (
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"
)

// YAML writes the objects for a person to read. A Secret has only its keys, and every other text goes through hide.
func (m *Manifest) YAML(hide func(string) string) (string, error) {
	var all strings.Builder
	for _, obj := range m.Objects {
		content := obj.DeepCopy().Object
		for _, field := range []string{"data", "stringData"} {
			values, _ := content[field].(map[string]any)
			for key := range values {
				if obj.GetKind() == "Secret" {
					values[key] = "(hidden)"
				}
			}
		}
		document, err := yaml.Marshal(hideTexts(content, hide))
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&all, "---\n# Source: %s\n%s", strings.Join(strings.Fields(obj.Template), " "), document)
	}
	return all.String(), nil
}

// hideTexts comes before YAML's quotes and line breaks, with which a secret would no longer be found.
func hideTexts(value any, hide func(string) string) any {
	switch value := value.(type) {
	case string:
		return hide(value)
	case []any:
		for i, item := range value {
			value[i] = hideTexts(item, hide)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = hideTexts(item, hide)
		}
	}
	return value
}
