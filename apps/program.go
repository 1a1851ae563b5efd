package apps

import (
	"regexp"
	"strings"
)

var imageVersion = regexp.MustCompile(`(:[^/@]*)?(@.*)?$`)

// Program names what an app runs, whatever its version. Data that one program wrote is not another's.
func (s Spec) Program(c *Chart) string {
	switch {
	case s.IsOwn() && c.Compose != nil:
		return "your compose file"
	case s.IsOwn():
		return "your chart " + c.Name
	case s.Build != nil:
		return "your own code"
	case s.RunsImage():
		image := strings.TrimPrefix(strings.TrimPrefix(s.ImageName(), "docker.io/"), "library/")
		return "the image " + imageVersion.ReplaceAllString(image, "")
	}
	return s.Origin()
}

// Value spells the value at a key: the app's own, or else its chart's default.
func (s Spec) Value(c *Chart, key string) string {
	path, err := ParseKey(key)
	if err != nil {
		return ""
	}
	if value := valueAt(map[string]any(s.Values), path); value != nil {
		return spell(value)
	}
	return spell(valueAt(c.defaultValues(), path))
}
