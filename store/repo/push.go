package repo

import (
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"dodo/store"
	"dodo/store/util/errs"
)

// RefUpdate is one ref that a push moves. Old is empty for a new ref, and New
// for a deleted one.
type RefUpdate struct{ Name, Old, New string }

// Push is what a client asks for.
type Push struct {
	Refs []RefUpdate
	// Detach and Preview are the push options of those names; OtherOption is any other.
	Detach, Preview, OtherOption bool
	// Remote reaches the client as "remote:" lines.
	Remote io.Writer

	// objects are the repository's, and those that git holds in the folder quarantine.
	objects    *objects
	quarantine string
	// shallow are the commits at which the client's history is cut off, and that the repository lacked.
	shallow []string
}

// Main returns the push's update of main, if it has one.
func (p *Push) Main() (RefUpdate, bool) {
	for _, ref := range p.Refs {
		if ref.Name == Main {
			return ref, true
		}
	}
	return RefUpdate{}, false
}

// Size is how many bytes the push has brought.
func (p *Push) Size() int64 {
	if p.quarantine == "" {
		return 0
	}
	return store.FolderSize(p.quarantine)
}

// ErrShallow is why a push from a shallow clone is not stored.
var ErrShallow error = errs.Invalid.
	Errorf("this clone is shallow, and its history stops at a commit that dodo does not have").
	Hint("fetch the rest from where you cloned it, then push again: git fetch --unshallow")

// IsShallow reports whether the push brings a commit without its history, which git would not store.
func (p *Push) IsShallow() bool {
	return slices.ContainsFunc(p.shallow, func(commit string) bool {
		return !p.objects.lacks(plumbing.NewHash(commit))
	})
}

// IsCommit reports whether a pushed object is a commit, as against a tag, tree or file.
func (p *Push) IsCommit(object string) (is bool, err error) {
	hash := plumbing.NewHash(object)
	err = p.objects.with(hash, func(s *filesystem.Storage) error {
		o, err := s.EncodedObject(plumbing.AnyObject, hash)
		is = err == nil && o.Type() == plumbing.CommitObject
		return err
	})
	return is, err
}

// Tree returns the tree of a pushed commit that is to follow head, while the push is being checked.
func (p *Push) Tree(commit string, head *Tree) (*Tree, error) {
	return readTree(p.objects, commit, head.nextLimit())
}

// At is Repo.At for a commit that was on main, and that the push may have brought back.
func (p *Push) At(commit string) (*Tree, error) { return readTree(p.objects, commit, unlimited) }

// Continues reports whether the commit earlier is in the history of later.
func (p *Push) Continues(later, earlier string) (bool, error) {
	return p.objects.continues(later, earlier)
}

// dropsCommits reports whether the push takes a ref away from what it led to.
func (p *Push) dropsCommits() bool {
	return slices.ContainsFunc(p.Refs, func(ref RefUpdate) bool {
		if ref.Old == "" || ref.Name == Main {
			return false
		}
		continues, _ := p.Continues(ref.New, ref.Old) // a tag or a deletion continues nothing
		return !continues
	})
}
