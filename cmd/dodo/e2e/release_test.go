package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	bolt "go.etcd.io/bbolt"
)

// release is the commit that dodo stays compatible with. See docs/compatibility.md.
const release = "dbeaee6"

// remake has the release write the golden files again. The build tag of that name sets it.
var remake bool

func currentBinary() string { return filepath.Join(os.Getenv(builtVariable), "dodo") }

// releasedBinary builds the release from git's history. A commit never changes, so later runs use the same file.
var releasedBinary = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(peers(), "dodo-"+release)
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	if err := os.MkdirAll(peers(), 0o755); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(peers(), "source-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(source) }()
	archive := filepath.Join(source, "source.tar")
	if out, err := exec.Command("git", "-C", root(), "archive", "-o", archive, release).CombinedOutput(); err != nil {
		return "", fmt.Errorf("this test builds commit %s, which git cannot find; "+
			"in a shallow clone, run `git fetch --unshallow`: %w: %s", release, err, out)
	}
	for _, args := range [][]string{
		{"tar", "-xf", archive},
		{"go", "build", "-buildvcs=false", "-tags", "faults", "-ldflags", "-w -X main.version=" + release, "./cmd/dodo"},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = source
		if out, err := cmd.CombinedOutput(); err != nil {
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

// record is one value in the store. These tests read the file itself, so that they share no type with dodo.
type record struct{ table, key, value string }

func openStore(ts *testscript.TestScript) *bolt.DB {
	db, err := bolt.Open(ts.MkAbs("data/dodo.db"), 0o600, &bolt.Options{Timeout: patience})
	ts.Check(err)
	return db
}

func readStore(ts *testscript.TestScript) (records []record) {
	db := openStore(ts)
	defer func() { ts.Check(db.Close()) }()
	ts.Check(db.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(table []byte, bucket *bolt.Bucket) error {
			return bucket.ForEach(func(key, value []byte) error {
				records = append(records, record{string(table), string(key), string(value)})
				return nil
			})
		})
	}))
	return records
}

// storedTask is a job or a task, as the release stores it.
type storedTask struct {
	ID, Kind, State string
	Args            json.RawMessage
	Tasks           []storedTask
}

func (t storedTask) ended() bool {
	return t.State == "done" || t.State == "failed" || t.State == "canceled"
}

func (t storedTask) steps() (steps []storedTask) {
	if t.Kind != "" {
		return []storedTask{t}
	}
	for _, child := range t.Tasks {
		steps = append(steps, child.steps()...)
	}
	return steps
}

func storedJobs(ts *testscript.TestScript) (jobs []storedTask) {
	for _, r := range readStore(ts) {
		if r.table == "jobs" {
			var job storedTask
			ts.Check(json.Unmarshal([]byte(r.value), &job))
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// unfinished KIND... prints the job and the kind of each step that a stopped dodo has left to do.
// It fails unless those kinds are among them.
func listUnfinished(ts *testscript.TestScript, _ bool, kinds []string) {
	left := map[string]bool{}
	for _, job := range storedJobs(ts) {
		for _, step := range job.steps() {
			if !job.ended() && !step.ended() {
				left[step.Kind] = true
				_, _ = fmt.Fprintln(ts.Stdout(), job.ID, step.Kind)
			}
		}
	}
	for _, kind := range kinds {
		if !left[kind] {
			ts.Fatalf("no unfinished job has a step of kind %s left to do", kind)
		}
	}
}

var storedTime = regexp.MustCompile(`"2\d{3}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)"`)

// rejuvenate FILE moves the times in the store forward by the age of the time in FILE. A fixture's jobs, sessions
// and invitations are then as young as when it was made. Zones keep their true age, as their signatures do.
func rejuvenate(ts *testscript.TestScript, _ bool, args []string) {
	made, err := time.Parse(time.RFC3339, strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	age := time.Since(made)
	move := func(quoted string) string {
		at, err := time.Parse(`"`+time.RFC3339+`"`, quoted)
		ts.Check(err)
		return `"` + at.Add(age).Format(time.RFC3339Nano) + `"`
	}
	records := readStore(ts)
	db := openStore(ts)
	defer func() { ts.Check(db.Close()) }()
	ts.Check(db.Update(func(tx *bolt.Tx) error {
		for _, r := range records {
			if r.table == "zones" {
				continue
			}
			moved := storedTime.ReplaceAllStringFunc(r.value, move)
			if err := tx.Bucket([]byte(r.table)).Put([]byte(r.key), []byte(moved)); err != nil {
				return err
			}
		}
		return nil
	}))
}
