package appstatus

import (
	"cmp"
	"strings"

	"dodo/apps"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// The states of a Change.
const (
	ChangePending = "pending"
	ChangeFailed  = "failed"
)

// Change is what git wants of an app that has a release, and is not in force.
type Change struct {
	State string `json:"state"`
	// Job is the one to follow or to retry, and Revision its commit.
	Job      string `json:"job"`
	Revision string `json:"revision"`
	Summary  string `json:"summary"`
	Error    string `json:"error,omitempty"`
}

// changeOf returns nil if there is no such change. busy has the unfinished jobs.
func changeOf(record store.App, busy map[string]task.State) *Change {
	if record.Applied.Hash == "" || !record.IsBehind() {
		return nil
	}
	c := &Change{
		State: ChangePending, Job: record.JobOfChange(), Revision: record.Desired.Commit,
		Summary: SummarizeChange(record.Applied, record.Desired),
	}
	if record.Error != "" && busy[c.Job] == "" {
		c.State, c.Error = ChangeFailed, text.FirstLine(record.Error)
	}
	return c
}

// SummarizeChange says in a few words how two revisions differ.
func SummarizeChange(from, to store.Revision) string {
	if to.Hash == "" {
		return "remove the app"
	}
	var parts []string
	differs := func(what, before, after string) {
		if before != after {
			parts = append(parts, what+" "+cmp.Or(after, "none"))
		}
	}
	list := func(items []string) string { return strings.Join(items, " and ") }
	network := map[bool]string{false: apps.Public, true: apps.Private}
	differs("source", from.Source, to.Source)
	differs("version", cmp.Or(from.Image, from.Version), cmp.Or(to.Image, to.Version))
	differs("address", list(from.URLs), list(to.URLs))
	differs("ports", list(from.Published), list(to.Published))
	differs("network", network[from.Access.Private], network[to.Access.Private])
	differs("sign-in", cmp.Or(string(from.Access.Auth), apps.AuthOff), cmp.Or(string(to.Access.Auth), apps.AuthOff))
	differs("groups", list(from.Access.Groups), list(to.Access.Groups))
	if len(parts) == 0 && from.SpecHash != to.SpecHash {
		parts = append(parts, "other settings")
	}
	if from.Roll != to.Roll {
		parts = append(parts, "new secrets")
	}
	if from.Stopped != to.Stopped {
		parts = append(parts, map[bool]string{false: "start", true: "stop"}[to.Stopped])
	}
	return cmp.Or(strings.Join(parts, ", "), "publish its addresses")
}
