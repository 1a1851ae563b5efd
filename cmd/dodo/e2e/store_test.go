package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	bolt "go.etcd.io/bbolt"
)

// record is one value in the store. These tests read the file itself, so that they share no type with dodo.
type record struct{ table, key, value string }

func openStore(ts *testscript.TestScript) *bolt.DB {
	db, err := bolt.Open(ts.MkAbs("data/dodo.db"), 0o600, &bolt.Options{Timeout: waitTimeout})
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

func hasEnded(state string) bool { return state == "done" || state == "failed" || state == "canceled" }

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
			if !hasEnded(job.State) && !hasEnded(step.State) {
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
