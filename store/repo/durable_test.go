package repo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"dodo/store/util/expect"
)

// These tests lay out what a crash can leave. TestFaults/power has the crashes themselves.

func packed(t *testing.T) (r *Repo, head string) {
	t.Helper()
	r, commits := withCommits(t, "one")
	r.SuspectGarbage()
	expect.Must(t, r.Pack(t.Context(), applied(commits[0])))
	return r, commits[0]
}

func TestAPackWithNoIndexHidesNoOther(t *testing.T) {
	r, head := packed(t)
	expect.Must(t, os.WriteFile(r.path("objects/pack/pack-"+strings.Repeat("0", 39)+"1.pack"), nil, 0o600))
	tree, err := r.At(head)
	expect.Must(t, err)
	expect.Equal(t, "the file is there", tree.Has("note"), true)
}

func TestRepairLetsGoOfThePackOfAPushThatWasCutOff(t *testing.T) {
	r, head := packed(t)
	packs, _ := filepath.Glob(r.path("objects/pack/*.pack"))
	keep := "objects/pack/" + strings.TrimSuffix(filepath.Base(packs[0]), ".pack") + ".keep"
	expect.Must(t, os.WriteFile(r.path(keep), nil, 0o600))
	repaired, err := r.Repair(t.Context(), head)
	expect.Must(t, err)
	expect.Equal(t, "repaired", repaired, []string{keep + " was left over"})
	expect.Must(t, r.Check(t.Context()))
}

func TestPackRunsThoughAnotherProcessHasTheIDOfAnEarlierOne(t *testing.T) {
	r, commits := withCommits(t, "one")
	host, err := os.Hostname()
	expect.Must(t, err)
	expect.Must(t, os.WriteFile(r.path("gc.pid"), fmt.Append(nil, os.Getpid(), " ", host), 0o600))
	r.SuspectGarbage()
	expect.Must(t, r.Pack(t.Context(), applied(commits[0])))
	expect.Equal(t, "the commit is still loose", !r.isMissing("objects/"+commits[0][:2]+"/"+commits[0][2:]), false)
}

func TestACommitReplacesAnObjectThatIsCutShort(t *testing.T) {
	r, commits := withCommits(t, "one")
	object := objectPath(r, plumbing.ComputeHash(plumbing.BlobObject, []byte("two")).String())
	expect.Must(t, os.MkdirAll(filepath.Dir(object), 0o700))
	expect.Must(t, os.WriteFile(object, make([]byte, 10), 0o600))
	tree, err := r.At(commits[0])
	expect.Must(t, err)
	tree.Write("note", []byte("two"))
	tree.Write("twin", []byte("two"))
	_, err = r.Commit(tree, Author{"ana", "ana@example.org"}, "two")
	expect.Must(t, err)
	expect.Must(t, r.Check(t.Context()))
	left, _ := filepath.Glob(r.path("objects/tmp_*"))
	expect.Equal(t, "temporary files", len(left), 0)
}
