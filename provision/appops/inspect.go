package appops

import (
	"cmp"
	"context"
	"errors"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/source"
	"dodo/store/util/errs"
)

// Inspect names a chart or a compose file: by a source, or as the one that an app has, with more settings for either.
type Inspect struct {
	Request
	Settings appedit.Settings
}

// ReadFile returns what pick takes from it.
func (s *Service) ReadFile(
	ctx context.Context, actor *authz.Actor, req Inspect, pick func(*apps.Chart) (string, error),
) (content string, err error) {
	err = s.inspect(ctx, actor, req, func(draft *change.Draft, name string) error {
		app, err := s.Editors.Open(ctx, draft, name, draft.Apps[name].Desired)
		if err != nil {
			return err
		}
		content, err = pick(app.Chart)
		return err
	})
	return content, err
}

// Render returns the objects as YAML, whether or not its environment may have them, and without what Secrets hold.
func (s *Service) Render(ctx context.Context, actor *authz.Actor, req Inspect) (objects string, err error) {
	err = s.inspect(ctx, actor, req, func(draft *change.Draft, name string) error {
		objects, err = s.Changes.Render(ctx, draft, name)
		return err
	})
	return objects, err
}

// inspect gives look a draft that has the app, and then drops that.
func (s *Service) inspect(
	ctx context.Context, actor *authz.Actor, req Inspect, look func(draft *change.Draft, name string) error,
) error {
	errLooked := errors.New("the draft is not to be committed")
	hasSource := req.Settings.Source != "" || req.Settings.Archive != nil
	if !hasSource && req.App == "" {
		return errs.Usage.Errorf("give a SOURCE, or an installed app with --name")
	}
	req.DryRun = func(change.DryRun) {}
	_, err := s.Changes.Apply(ctx, actor, change.Command{
		Target: req.Target, Options: req.Options,
		Resolve: func(charts source.Finder) {
			if hasSource {
				appedit.PrefetchNew(ctx, charts, req.Settings)
			}
		},
		Edit: func(draft *change.Draft) error {
			name, err := s.Editors.Sketch(ctx, draft, req.App, req.Settings)
			if err == nil {
				err = look(draft, name)
			}
			return cmp.Or(err, errLooked)
		},
	})
	if errors.Is(err, errLooked) {
		return nil
	}
	return err
}
