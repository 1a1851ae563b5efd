package repo

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Entry is one commit of main's history.
type Entry struct {
	Commit, Author, Subject string
	Time                    time.Time
}

// Log yields the commits that lead to head, newest first.
func (r *Repo) Log(head string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		tip, err := r.objects().commit(plumbing.NewHash(head))
		if err != nil {
			yield(Entry{}, err)
			return
		}
		stopped := false
		err = object.NewCommitIterCTime(tip, nil, nil).ForEach(func(c *object.Commit) error {
			commit := Entry{c.Hash.String(), c.Author.Name, text.FirstLine(c.Message), c.Committer.When.UTC()}
			stopped = !yield(commit, nil)
			if stopped {
				return plumbing.ErrObjectNotFound // any error ends the walk
			}
			return nil
		})
		if err != nil && !stopped {
			yield(Entry{}, readError("a commit of main", err))
		}
	}
}

// Continues reports whether the commit earlier is in the history of later.
func (r *Repo) Continues(later, earlier string) (bool, error) {
	return r.objects().continues(later, earlier)
}

// MainContinues returns main's commit, which must be readable, and whether earlier is in its history.
func (r *Repo) MainContinues(earlier string) (main string, continues bool, err error) {
	if err := r.checkFolder(); err != nil {
		return "", false, err
	}
	main, err = r.Head()
	if err != nil {
		return "", false, err
	}
	if main == "" {
		return "", false, DamageError{"it has no main"}
	}
	o := r.objects()
	if _, err := o.commit(plumbing.NewHash(main)); err != nil {
		return "", false, err
	}
	continues, err = o.continues(main, earlier)
	return main, continues, err
}

var (
	hashForm     = regexp.MustCompile(`^[0-9a-f]{4,40}$`)
	relativeForm = regexp.MustCompile(`^(?:head|main)(?:~(\d{1,6})|([~^]*))$`)
)

// Resolve finds a commit of main, given as the start of its hash or as HEAD~N.
func (r *Repo) Resolve(head, revision string) (found string, err error) {
	spelled := strings.ToLower(revision)
	if m := relativeForm.FindStringSubmatch(spelled); m != nil {
		back, _ := strconv.Atoi(m[1]) // empty if it counts by signs
		return r.ancestor(head, back+len(m[2]))
	}
	if !hashForm.MatchString(spelled) {
		return "", errs.Invalid.Errorf("%q is not a revision, which is the start of a commit's hash or HEAD~N",
			text.Shorten(revision, 50))
	}
	for entry, err := range r.Log(head) {
		switch {
		case err != nil:
			return "", err
		case !strings.HasPrefix(entry.Commit, spelled):
		case found != "":
			return "", errs.Invalid.Errorf("several commits start with %s", spelled)
		default:
			found = entry.Commit
		}
	}
	if found == "" {
		return "", errs.NotFound.Errorf("main has no commit %s", spelled)
	}
	return found, nil
}

func (r *Repo) ancestor(head string, back int) (string, error) {
	o := r.objects()
	c, err := o.commit(plumbing.NewHash(head))
	if err != nil {
		return "", err
	}
	for i := range back {
		if c.NumParents() == 0 {
			return "", errs.NotFound.Errorf("main goes back only %s", text.Count(i, "commit"))
		}
		c, err = o.commit(c.ParentHashes[0])
		if err != nil {
			return "", err
		}
	}
	return c.Hash.String(), nil
}
