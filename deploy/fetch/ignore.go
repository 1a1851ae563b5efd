package fetch

import (
	"io/fs"
	"path"
	"strings"

	"helm.sh/helm/v3/pkg/ignore"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Ignored returns a test for the files that a .helmignore leaves out of a chart.
func Ignored(helmignore []byte) (func(name string) bool, error) {
	source, err := text.Decode(helmignore)
	if err != nil {
		return nil, errs.Invalid.Errorf(".helmignore: %w", err)
	}
	rules, err := ignore.Parse(strings.NewReader(source))
	if err != nil {
		return nil, errs.Invalid.Errorf(".helmignore: %w", err)
	}
	rules.AddDefaults()
	return func(name string) bool {
		for isDir := false; name != "."; name, isDir = path.Dir(name), true {
			if rules.Ignore(name, entry{isDir: isDir}) {
				return true
			}
		}
		return false
	}, nil
}

// entry answers the one question that Helm's rules ask of a file.
type entry struct {
	fs.FileInfo
	isDir bool
}

func (e entry) IsDir() bool { return e.isDir }
