package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"dodo/store/util/expect"

	"github.com/rogpeppe/go-internal/testscript"
)

// release is the commit that dodo stays compatible with. See docs/compatibility.md.
const release = "dbeaee6"

// remake has the release write the golden files again. The build tag of that name sets it.
var remake bool

func currentBinary() string { return filepath.Join(builtDir(), "dodo") }

// releasedBinary builds the release from git's history. A commit never changes, so later runs use the same file.
var releasedBinary = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(expect.PeersDir(), "dodo-"+release)
	if exists(binary) {
		return binary, nil
	}
	if err := os.MkdirAll(expect.PeersDir(), 0o755); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(expect.PeersDir(), "source-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(source) }()
	archive := filepath.Join(source, "source.tar")
	out, err := exec.Command("git", "-C", repositoryRoot(), "archive", "-o", archive, release).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("this test builds commit %s, which git cannot find; "+
			"in a shallow clone, run `git fetch --unshallow`: %w: %s", release, err, out)
	}
	linkFlags := "-w -X main.version=" + release
	for _, args := range [][]string{
		{"tar", "-xf", archive},
		{"go", "build", "-buildvcs=false", "-tags", "faults", "-ldflags", linkFlags, "./cmd/dodo"},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = source
		out, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("build commit %s: %w: %s", release, err, out)
		}
	}
	return binary, os.Rename(filepath.Join(source, "dodo"), binary)
})

// binary released|current sets $DODO_BINARY, which serve starts.
func chooseBinary(ts *testscript.TestScript, _ bool, args []string) {
	switch strings.Join(args, " ") {
	case "current":
		ts.Setenv("DODO_BINARY", currentBinary())
	case "released":
		binary, err := releasedBinary()
		ts.Check(err)
		ts.Setenv("DODO_BINARY", binary)
	default:
		ts.Fatalf("usage: binary released|current")
	}
}
