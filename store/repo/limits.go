package repo

import (
	"math"
	"path"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// maxEntries is far above the largest public charts, and stops a tree that
	// names itself a million times over.
	maxEntries = 20000
	// maxPath keeps folders nested thousands deep from filling memory with their names.
	maxPath = 1024
)

// extent is how many files and folders a tree has, and the length of its longest path.
type extent struct{ entries, path int }

// unlimited is for a commit that has been on main, which must load whatever it holds.
var unlimited = extent{math.MaxInt, math.MaxInt}

func (t *Tree) extent() (e extent) {
	seen := map[string]bool{}
	for name := range t.files {
		e.path = max(e.path, len(name))
		for ; name != "." && !seen[name]; name = path.Dir(name) {
			seen[name] = true
		}
	}
	e.entries = len(seen)
	return e
}

// nextLimit bounds the commit after t. If t is over a limit, that may be as far over, but no farther.
func (t *Tree) nextLimit() extent {
	e := t.extent()
	return extent{max(e.entries, maxEntries), max(e.path, maxPath)}
}

func (limit extent) check(entries int, path string) error {
	if entries > limit.entries {
		return errs.Limit.Errorf("the commit holds more than %d files and folders", maxEntries).
			Hint("keep only configuration on main, and leave out of a chart what it does not need")
	}
	if len(path) > limit.path {
		return errs.Limit.Errorf("the path %q is longer than the limit of %d bytes", text.Shorten(path, 60), maxPath).
			Hint("shorten it")
	}
	return nil
}

// CheckLimits refuses a tree that may not follow head on main.
func (t *Tree) CheckLimits(head *Tree) error {
	limit, entries := head.nextLimit(), t.extent().entries
	for name := range t.files {
		if err := limit.check(entries, name); err != nil {
			return err
		}
	}
	return nil
}
