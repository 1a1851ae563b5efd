package provision

import (
	"context"
	"errors"
	"fmt"
	"time"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/yamldoc"
)

// Options are what every command that changes an environment's files takes.
type Options struct {
	Timeout time.Duration
	// DryRun, if it is set, is shown the change, which is then not made.
	DryRun func(DryRun)
}

// DryRun is a change that has been checked and not made.
type DryRun struct {
	Message string `json:"message"`
	// Files are the changed paths, and Apps the new text of the apps' files.
	Files []string          `json:"files"`
	Apps  map[string]string `json:"apps"`
	// Objects are what each changed app would put in the cluster.
	Objects map[string][]string `json:"objects"`
}

func dryRun(ws *workspace, c change, message string) DryRun {
	d := DryRun{Message: message, Files: append([]string{}, c.tree.Changed(ws.head)...), Apps: map[string]string{}, Objects: c.objects}
	for name := range c.objects {
		file, _ := c.tree.Read(ws.site.fileOf(c.tree, name)) // the plan has read it
		d.Apps[name] = string(file)
	}
	return d
}

// edit is the way of every such command: change the files, check the result as
// a push would be checked, commit, and start the job. fn returns the commit's message.
func (a *Actor) edit(ctx context.Context, name string, opts Options, fn func(*workspace, *repo.Tree) (string, error)) (job Job, err error) {
	ws, err := a.workspace(ctx, name, store.Write)
	if err != nil {
		return job, err
	}
	defer a.tidy(ws.site.env.Name)
	defer ws.unlock()
	tree := ws.head.Clone()
	message, err := fn(ws, tree)
	if err != nil {
		return job, withoutPlaces(err)
	}
	c, err := a.plan(ctx, ws, tree, planOptions{})
	if err != nil {
		return job, withoutPlaces(err)
	}
	if opts.DryRun != nil {
		opts.DryRun(dryRun(ws, c, message))
		return job, nil
	}
	if c.commit = tree.Commit; len(tree.Changed(ws.head)) > 0 {
		if ws.purge || ws.spool != "" || ws.givesUp {
			if err := a.setPending(ws, store.Pending{App: ws.again, Spool: ws.spool, Purge: ws.purge, GivesUp: ws.givesUp}); err != nil {
				return job, err
			}
		}
		if c.commit, err = ws.repo.Commit(tree, a.author(a.user.Name), message); err != nil {
			return job, err
		}
	}
	if c.title, c.timeout = message, opts.Timeout; name != InfraName {
		c.title += " in " + name
	}
	return a.acceptAs(c)
}

// acceptAs starts the job of the actor's commit.
func (a *Actor) acceptAs(c change) (job Job, err error) {
	// The commit is on main, so this must not depend on the actor's rights any more.
	err = a.store.Update(func(tx *store.Tx) error {
		if job, err = a.accept(tx, a.user.Name, c); err == nil {
			a.startedJob(job)
			audit(tx, a.entry(resultStarted))
		}
		return err
	})
	if a.audited = err == nil; store.IsFull(err) && c.commit != c.site.env.Revision {
		a.adoptLater(c.site.env, err)
		err = fmt.Errorf("%w; commit %s is on main, and gets its job once there is room", err, repo.Short(c.commit))
	}
	return job, err
}

// withoutPlaces drops file and line from errors, for someone who typed a
// command and never saw the file.
func withoutPlaces(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, err := range joined.Unwrap() {
			errs = append(errs, withoutPlaces(err))
		}
		return errors.Join(errs...)
	}
	if placed, ok := errors.AsType[*yamldoc.Error](err); ok {
		return errors.New(placed.Cause)
	}
	return err
}

func writeDoc(tree *repo.Tree, path string, doc *yamldoc.Doc) error {
	data, err := doc.Bytes()
	tree.Write(path, data)
	return err
}
