package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// changeApp is edit for one app that exists.
func (a *Actor) changeApp(ctx context.Context, env, name string, opts Options, fn func(*workspace, editor) (string, error)) (Job, error) {
	return a.edit(ctx, env, opts, func(ws *workspace, tree *repo.Tree) (string, error) {
		record := ws.known[name]
		if record.Desired.Hash == "" {
			return "", ws.noSuchApp(name)
		}
		if err := ws.checkTarget(tree, name, env); err != nil {
			return "", err
		}
		// A change that failed is tried again, even if this command alters nothing.
		if record.Error != "" {
			ws.again = name
		}
		current, err := a.finder(ws, tree).openToChange(ctx, name, record.Desired)
		if err != nil {
			return "", err
		}
		return fn(ws, editor{app: current, service: a.Service, tree: tree})
	})
}

// UpdateApp changes an app's file. With no settings at all, it takes the
// latest version of the app's chart.
func (a *Actor) UpdateApp(ctx context.Context, env, name string, settings AppSettings) (Job, error) {
	return a.changeApp(ctx, env, name, settings.Options, func(ws *workspace, e editor) (string, error) {
		if settings.basedOn != "" && settings.basedOn != ws.known[name].Desired.Hash {
			return "", errors.New("nothing was saved, as somebody else has just changed the app; save again when their job has ended")
		}
		if settings.isEmpty() && !e.IsOwn() {
			settings.Version = latest
		}
		if record := ws.known[name]; record.Error != "" && record.HasRelease() && !ws.site.isInfra() {
			settings.notef("this builds on the change of job %s, which failed (%s); drop that with: %s %s",
				record.JobOfChange(), summarizeChange(record.Applied, record.Desired), ws.site.command("discard"), name)
		}
		if err := e.changeChart(ctx, ws, settings); err != nil {
			return "", err
		}
		return "Update " + name, e.apply(settings)
	})
}

// SetStopped stops an app, which keeps all but its pods, or starts it again.
func (a *Actor) SetStopped(ctx context.Context, env, name string, stopped bool, opts Options) (Job, error) {
	return a.changeApp(ctx, env, name, opts, func(ws *workspace, e editor) (message string, err error) {
		ws.amends = true
		if message = "Start " + name; ws.known[name].Held && !stopped {
			ws.again, ws.empty = name, true
		}
		if e.Doc.Delete("stopped"); stopped {
			message, err = "Stop "+name, e.Doc.Set([]string{"stopped"}, true)
		}
		if stopped == e.Stopped {
			return message, err
		}
		return message, errors.Join(err, writeDoc(e.tree, e.site.appPath(name), e.Doc))
	})
}

// RollbackApp brings back an app's file and chart from a commit. With none
// given, that is what ran before; or what runs now, if the last change failed.
func (a *Actor) RollbackApp(ctx context.Context, env, name, revision string, opts Options) (Job, error) {
	return a.changeApp(ctx, env, name, opts, func(ws *workspace, e editor) (string, error) {
		record := ws.known[name]
		target := record.Previous
		if record.Desired.SpecHash != record.Applied.SpecHash || record.Unfilled {
			target = record.Applied
		}
		if revision == "" && target.Commit == "" {
			return "", fmt.Errorf("%s has run no earlier version; give a revision from: ssh dodo env history %s", name, env)
		} else if revision != "" {
			target = store.Revision{}
		}
		earlier, err := ws.revision(cmp.Or(revision, target.Commit))
		if err != nil {
			return "", err
		}
		if !earlier.Has(e.site.appPath(name)) {
			return "", fmt.Errorf("%s had no app %s at %s; choose a revision from: ssh dodo env history %[1]s", env, name, repo.Short(earlier.Commit))
		}
		old, err := a.finder(ws, earlier).open(ctx, name, target)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("Roll back %s to %s", name, repo.Short(earlier.Commit)), errors.Join(e.takeBack(ws, earlier, old), a.giveUp(ws, e.tree, name))
	})
}

// takeBack makes the app's file and chart those of old, but neither stops nor starts it.
func (e editor) takeBack(ws *workspace, earlier *repo.Tree, old *app) (err error) {
	path, edited := e.site.appPath(e.name), old.Stopped != e.Stopped
	if old.IsOwn() {
		before := e.tree.Clone()
		e.tree.Take(earlier, old.Source)
		if other := ws.alsoUsing(old.Source, e.name); other != "" && len(e.tree.Changed(before)) > 0 {
			return fmt.Errorf("this would roll back %s, which the app %s uses too; change that chart by a push", old.Source, other)
		}
	} else if old.Digest == "" && old.chart.Digest != e.chart.Digest {
		edited, err = true, pin(old.Doc, old.Spec, old.chart)
	}
	if e.tree.Take(earlier, path); !edited {
		return nil
	}
	if old.Doc.Delete("stopped"); e.Stopped {
		err = errors.Join(err, old.Doc.Set([]string{"stopped"}, true))
	}
	return errors.Join(err, writeDoc(e.tree, path, old.Doc))
}

func (ws *workspace) noSuchApp(name string) error {
	return noSuchApp(ws.site, name, slices.Collect(maps.Keys(ws.known)))
}

func noSuchApp(at site, name string, others []string) error {
	return fmt.Errorf("%s has no app %q%s; list its apps with: %s", at.name(), text.Shorten(name, 60), text.Suggest(name, others), at.command("list"))
}
