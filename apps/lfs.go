package apps

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// lfsPointer is the text that git stores in place of a file that Git LFS tracks.
var lfsPointer = regexp.MustCompile(
	`\Aversion https://git-lfs\.github\.com/spec/v1\r?\n(ext-.*\n)*oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*\z`)

// maxPointerSize is from the specification of Git LFS.
const maxPointerSize = 1024

// checkNotPointer refuses a file that is only a Git LFS pointer.
func checkNotPointer(what string, data []byte) error {
	if len(data) > maxPointerSize || !lfsPointer.Match(data) {
		return nil
	}
	return errs.Invalid.Errorf("%s is a Git LFS pointer, not the file itself", what).
		Hint("run `git lfs pull` before you pack the chart, and keep it out of Git LFS in dodo's repository")
}

// CheckNoPointers refuses a chart that has a Git LFS pointer among its files, or those of its subcharts.
func (c *Chart) CheckNoPointers() error {
	budget := int64(2 * MaxUnpackedSize) // the chart, and as much again for the archives in it
	return findPointer(c.Archive, "", &budget)
}

func findPointer(archive []byte, prefix string, budget *int64) error {
	if len(prefix) > maxEntryName {
		return nil
	}
	files, _ := unpackWithin(archive, budget, func(string) bool { return true }) // Helm reports a broken subchart
	for _, name := range slices.Sorted(maps.Keys(files)) {
		err := checkNotPointer(fmt.Sprintf("the chart's file %q", text.Shorten(prefix+name, 200)), files[name])
		if err != nil {
			return err
		}
		if path.Ext(name) != ".tgz" || path.Base(path.Dir(name)) != "charts" {
			continue
		}
		if err := findPointer(files[name], prefix+name+"/", budget); err != nil {
			return err
		}
	}
	return nil
}
