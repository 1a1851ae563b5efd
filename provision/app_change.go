package provision

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// The states of an AppChange.
const (
	ChangePending = "pending"
	ChangeFailed  = "failed"
)

// AppChange is what git wants of an app that has a release, and is not in force.
type AppChange struct {
	State string `json:"state"`
	// Job is the one to follow or to retry, and Revision its commit.
	Job      string `json:"job"`
	Revision string `json:"revision"`
	Summary  string `json:"summary"`
	Error    string `json:"error,omitempty"`
}

// changeOf returns nil if there is no such change. busy has the unfinished jobs.
func changeOf(record store.App, busy map[string]task.State) *AppChange {
	if record.Applied.Hash == "" || !isBehind(record) {
		return nil
	}
	change := &AppChange{
		State: ChangePending, Job: record.JobOfChange(), Revision: record.Desired.Commit,
		Summary: summarizeChange(record.Applied, record.Desired),
	}
	if record.Error != "" && busy[change.Job] == "" {
		change.State, change.Error = ChangeFailed, text.FirstLine(record.Error)
	}
	return change
}

func summarizeChange(from, to store.Revision) string {
	if to.Hash == "" {
		return "remove the app"
	}
	var parts []string
	differs := func(what, before, after string) {
		if before != after {
			parts = append(parts, what+" "+cmp.Or(after, none))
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

// DropChange gives up the change to an app that has failed: it commits the file, chart and secrets that run.
func (a *Actor) DropChange(ctx context.Context, env, name string, opts Options) (Job, error) {
	return a.changeApp(ctx, env, name, opts, func(ws *workspace, e editor) (string, error) {
		record := ws.known[name]
		if err := a.checkDroppable(ws.site, record); err != nil {
			return "", err
		}
		running, err := treeOf(ws.repo, record.Applied)
		if err != nil {
			return "", err
		}
		old, err := a.finder(ws, running).open(ctx, name, record.Applied)
		if err != nil {
			return "", err
		}
		e.Stopped = record.Applied.Stopped
		if err := e.takeBack(ws, running, old); err != nil {
			return "", err
		}
		if err := a.giveUp(ws, e.tree, name); err != nil {
			return "", err
		}
		for _, secret := range record.Applied.Secrets {
			path := secretPath(secret)
			others := slices.DeleteFunc(usersOf(secret, slices.Collect(maps.Values(ws.known))), func(user string) bool { return user == name })
			switch {
			case e.tree.Hash(path) == running.Hash(path):
			case len(others) > 0 && e.tree.Has(path):
				opts.notef("the secret %s keeps its new value, as %s uses it too", secret, others[0])
			default:
				e.tree.Take(running, path)
				opts.notef("the secret %s goes back to the value that %s runs with", secret, name)
			}
		}
		return "Discard the failed change to " + name, nil
	})
}

func (s *Service) checkDroppable(at site, record store.App) error {
	switch name := record.Name; {
	case isBehind(record) && s.isClaimed(at, name):
		return fmt.Errorf("a change to %s is still under way; end it first with: ssh dodo job cancel %s", name, record.JobOfChange())
	case record.Error == "":
		return fmt.Errorf("%s has no failed change; go back to what ran before with: %s %[1]s", name, at.command("rollback"))
	case record.Applied.Hash == "":
		return fmt.Errorf("%s has never run, so there is nothing to go back to; remove it with: %s %[1]s", name, at.command("remove"))
	case record.Refilled:
		return fmt.Errorf("%s has restored data, which the release from commit %s did not run on; mend it with: %s %[1]s",
			name, repo.Short(record.Applied.Commit), at.command("update"))
	}
	return nil
}

// markFailedApps notes which apps a job has left short of their desired revision, and which it has brought there.
func markFailedApps(tx *store.Tx, job task.Job) {
	for group := range job.All() {
		for _, step := range group.Tasks {
			ref, ok := installStep.Args(step)
			if !ok {
				ref, ok = uninstallStep.Args(step)
			}
			m, amends := amendStep.Args(step)
			if amends {
				ref = m.appRef
			} else if !ok {
				continue
			}
			failure := ""
			if group.State != task.Done {
				failure = cmp.Or(group.Error, job.Error)
			}
			store.Apps.Edit(tx, ref.key(), func(record *store.App) { record.JobEnded(job.ID, failure) })
		}
	}
}
