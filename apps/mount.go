package apps

import (
	"io/fs"
	"path"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// VolumeChart is the chart of a shared volume. That is an app with no pods, and one claim of its own name.
const VolumeChart = "volume"

// Mount puts a shared volume, or a folder in it, into an app's containers.
type Mount struct {
	Volume   string `yaml:"volume"`
	Folder   string `yaml:"folder,omitempty"`
	Path     string `yaml:"path"`
	ReadOnly bool   `yaml:"readOnly,omitempty"`
}

// ParseMount reads VOLUME[/FOLDER]:PATH[:ro].
func ParseMount(typed string) (m Mount, err error) {
	typed, m.ReadOnly = strings.CutSuffix(strings.TrimSuffix(typed, ":rw"), ":ro")
	source, target, _ := strings.Cut(typed, ":")
	m.Volume, m.Folder, _ = strings.Cut(strings.TrimSuffix(source, "/"), "/")
	m.Path = path.Clean(target)
	return m, m.Check()
}

// Check refuses what is no mount.
func (m Mount) Check() error {
	badPath := !path.IsAbs(m.Path) || m.Path == "/" || strings.Contains(m.Path, ":")
	if !nameForm.MatchString(m.Volume) || m.Folder != "" && !fs.ValidPath(m.Folder) || badPath {
		return errs.Invalid.Errorf("%q is no mount", text.Shorten(path.Join(m.Volume, m.Folder)+":"+m.Path, 80)).
			Hint("give a shared volume and a path, like media:/media or media/films:/films:ro")
	}
	return nil
}
