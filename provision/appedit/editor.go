package appedit

import (
	"context"
	"errors"

	"dodo/apps"
	"dodo/provision/appdata"
	"dodo/provision/appspec"
	"dodo/provision/change"
	"dodo/provision/secretfile"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/folder"
	"dodo/store/util/yamldoc"
)

// Service opens apps for editing.
type Service struct {
	Store  *store.Store
	Data   *appdata.Service
	Loader *appspec.Loader
}

// Editor changes one app in a draft.
type Editor struct {
	*appspec.App
	draft   *change.Draft
	service *Service
	// isNew means that websites on the command line replace the chart's.
	isNew bool
	// sentSecrets are the files of a compose file's folder that Apply is to keep as secrets.
	sentSecrets folder.Files
}

func (s *Service) editor(draft *change.Draft, a *appspec.App) *Editor {
	return &Editor{App: a, draft: draft, service: s}
}

// Open returns an editor for an app that has a file. before is the revision that the file has now.
func (s *Service) Open(ctx context.Context, draft *change.Draft, name string, before store.Revision) (*Editor, error) {
	a, err := appspec.Open(ctx, draft.Charts, name, before)
	// A command may replace the chart, and so must get past one that is lost. If it does not, the plan refuses it.
	if errors.Is(err, source.ErrChartLost) {
		a.Chart = &apps.Chart{Digest: before.Digest, Version: before.Version, Inputs: new(apps.Schema)}
	} else if err != nil {
		return nil, err
	}
	return s.editor(draft, a), nil
}

// Apply writes settings into the app's file. Large inputs take seconds, so it ends with ctx.
func (e *Editor) Apply(ctx context.Context, s Settings) error {
	if err := e.unsetValues(s); err != nil {
		return err
	}
	if err := e.setBuild(s.Build); err != nil {
		return err
	}
	if err := e.keepSentSecrets(ctx, s.Image); err != nil {
		return err
	}
	if err := errors.Join(e.setImage(ctx, s.Image), e.setLinks(ctx, s.Image)); err != nil {
		return err
	}
	if err := e.mergeValues(ctx, s.Values); err != nil {
		return err
	}
	// The network comes first, as addresses and ports depend on it.
	steps := []func(Settings) error{
		e.setValues, e.setNetwork, e.setWebsites, e.setPorts, e.setSignIn, e.setClusters, e.setMounts,
		e.setSleep, e.setHook,
	}
	for _, step := range steps {
		if err := step(s); err != nil {
			return err
		}
	}
	if err := e.addSharedVolumes(ctx); err != nil {
		return err
	}
	return e.write()
}

// ownPath is where the app's file is written, even if it was read from the fleet's.
func (e *Editor) ownPath() string { return target.AppPath(e.Target, e.Name) }

func (e *Editor) write() error { return change.WriteDoc(e.draft.Tree, e.ownPath(), e.Doc) }

func (e *Editor) putSecret(name string, value []byte) error {
	return secretfile.Put(e.service.Store, e.Target, e.draft.Tree, name, value)
}

func (e *Editor) setClusters(s Settings) error {
	if s.Clusters != "" {
		if err := e.Doc.Set([]string{"clusters"}, s.Clusters); err != nil {
			return err
		}
	}
	return e.setList("needs", s.Needs)
}

// setList replaces a list in the file, unless none is given. An empty one is left out.
func (e *Editor) setList(key string, given []string) error {
	if given == nil {
		return nil
	}
	if items := withoutNone(given); len(items) > 0 {
		return e.Doc.Set([]string{key}, items)
	}
	e.Doc.Delete(key)
	return nil
}

// SetStopped stops the app, or starts it.
func (e *Editor) SetStopped(stopped bool) error {
	if stopped == e.Stopped {
		return nil
	}
	if err := setStopped(e.Doc, stopped); err != nil {
		return err
	}
	return e.write()
}

func setStopped(doc *yamldoc.Doc, stopped bool) error {
	doc.Delete("stopped")
	if !stopped {
		return nil
	}
	return doc.Set([]string{"stopped"}, true)
}

// TakeBack makes the app's file and chart those of an earlier tree, in which it had a revision. It neither stops nor
// starts the app.
func (e *Editor) TakeBack(ctx context.Context, earlier *repo.Tree, revision store.Revision) error {
	old, err := appspec.Open(ctx, e.draft.ChartsIn(earlier), e.Name, revision)
	if err != nil {
		return err
	}
	tree := e.draft.Tree
	if old.IsOwn() {
		before := tree.Clone()
		tree.Take(earlier, old.Source)
		if other := e.draft.OtherUserOf(old.Source, e.Name); other != "" && len(tree.Changed(before)) > 0 {
			return errs.Conflict.Errorf("this would roll back %s, which the app %s uses too", old.Source, other).
				Hint("change that chart by a push")
		}
	}
	tree.Take(earlier, e.ownPath())
	for _, secret := range old.SentSecrets() {
		tree.Take(earlier, secretfile.Path(secret))
	}
	needsPin := !old.IsOwn() && old.Digest == "" && old.Chart.Digest != e.Chart.Digest
	if !needsPin && old.Stopped == e.Stopped {
		return nil
	}
	if needsPin {
		if err := pin(old); err != nil {
			return err
		}
	}
	if err := setStopped(old.Doc, e.Stopped); err != nil {
		return err
	}
	return change.WriteDoc(tree, e.ownPath(), old.Doc)
}
