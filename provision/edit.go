package provision

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/yamldoc"
)

// Options are what every command that changes an environment's files takes.
type Options struct {
	Timeout time.Duration
	// DryRun, if it is set, is shown the change, which is then not made.
	DryRun func(DryRun)
	// Note, if it is set, is told what the user may not expect of the change.
	Note func(string)
}

func (o Options) notef(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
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
	ws, err := a.lockEnv(ctx, name, store.Write)
	if err != nil {
		return job, err
	}
	defer ws.unlock()
	if err := a.checkOpen(ws, opts); err != nil {
		return job, err
	}
	ws.staged = new(stagedCharts)
	tree := ws.head.Clone()
	message, err := fn(ws, tree)
	if err != nil {
		return job, withoutPlaces(err)
	}
	c, err := a.checkChange(ctx, ws, tree, 0)
	if err != nil {
		return job, withoutPlaces(err)
	}
	if opts.DryRun != nil {
		opts.DryRun(dryRun(ws, c, message))
		return job, nil
	}
	if err := ws.staged.keep(a.store); err != nil {
		return job, err
	}
	defer a.tidy(ws.site.env)
	if c.commit = tree.Commit; len(tree.Changed(ws.head)) > 0 {
		if ws.purge || ws.spool != "" || ws.givesUp {
			if err := a.setPending(ws, store.Pending{App: ws.again, StagedBackup: ws.spool, Purge: ws.purge, GivesUp: ws.givesUp}); err != nil {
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

// checkChange is all that a tree must pass before it goes on main, whether a
// command has made it or a push, which has brought that many bytes.
func (a *Actor) checkChange(ctx context.Context, ws *workspace, tree *repo.Tree, pushed int64) (change, error) {
	if err := checkAppFolders(ws, tree); err != nil {
		return change{}, err
	}
	c, err := a.plan(ctx, ws, tree, planOptions{})
	if err != nil {
		return c, err
	}
	// These come after the plan, which may have added secrets.
	if err := tree.CheckLimits(ws.head); err != nil {
		return c, err
	}
	disk := a.diskOf(ws.site.env)
	return c, disk.checkRoom(pushed, tree.UnsavedSize(ws.head)+disk.newChartBytes(ws.staged))
}

var appFolders = regexp.MustCompile(`^(apps|clusters(/[^/]+(/apps)?)?)$`)

// checkAppFolders refuses a link in the place of a folder of apps, which would read as the removal of them all.
func checkAppFolders(ws *workspace, tree *repo.Tree) error {
	for _, path := range tree.Changed(ws.head) {
		if tree.IsLink(path) && appFolders.MatchString(path) && (path == "apps" || ws.site.isInfra()) {
			_, err := tree.Read(path)
			return err
		}
	}
	return nil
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
