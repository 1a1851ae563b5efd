package source

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"dodo/apps"
	"dodo/deploy/fetch"
	"dodo/provision/redact"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// remoteSource is a chart repository or an OCI registry.
type remoteSource struct{}

func (remoteSource) Matches(spec apps.Spec) bool { return spec.IsRemote() }

func (remoteSource) Resolve(ctx context.Context, f Finder, spec apps.Spec) (Resolved, error) {
	req, err := f.fetchRequest(spec)
	if err != nil {
		return Resolved{}, err
	}
	chart, err := f.session.once(fmt.Sprintf("%#v", req), func() (*apps.Chart, error) {
		return f.download(ctx, spec, req)
	})
	return Resolved{Chart: chart, KeepFor: f.Target.Scope()}, err
}

func (f Finder) fetchRequest(spec apps.Spec) (fetch.Request, error) {
	req := fetch.Request{
		Source: spec.Source, Repo: spec.Repo, Version: spec.Version, MaxSize: apps.MaxChartSize, Rule: f.addressRule(),
	}
	if err := fetch.CheckURL(spec.Origin()); err != nil {
		return req, err
	}
	if fetch.IsOCI(spec.Origin()) {
		req.Source, req.Repo = spec.Origin(), ""
	} else if spec.Repo == "" {
		return req, errs.Invalid.Errorf("give the chart's name as the source, and the repository's address with --repo")
	}
	if spec.Credentials == "" {
		return req, nil
	}
	pair, err := secretfile.ReadText(f.service.Store, f.Target, f.Tree, spec.Credentials)
	if err != nil {
		return req, fmt.Errorf("credentials: %w", err)
	}
	username, password, ok := strings.Cut(pair, ":")
	if !ok {
		return req, errs.Invalid.Errorf("the secret %s must hold USER:PASSWORD", spec.Credentials)
	}
	req.Username, req.Password = username, password
	return req, nil
}

// addressRule keeps a tenant from reaching private addresses through dodo. Server admins may.
func (f Finder) addressRule() fetch.Rule {
	env, ok := f.Target.(target.Env)
	if !ok {
		return fetch.Rule{Anywhere: true}
	}
	return fetch.Rule{Anywhere: f.session != nil && f.session.ServerAdmin, Allowed: env.Record.Sources}
}

func (f Finder) download(ctx context.Context, spec apps.Spec, req fetch.Request) (*apps.Chart, error) {
	archive, err := fetch.Chart(ctx, req)
	if forbidden, ok := errors.AsType[*fetch.ForbiddenError](err); ok {
		allow := fmt.Sprintf("ssh dodo env set %s --allow-source %s", f.Target, forbidden.Source)
		return nil, errs.Denied.Errorf("%w: %s", err, allow).Step(allow)
	}
	if err != nil {
		var hide redact.Redactor
		hide.Add(req.Password)
		// Only its code is passed on, as its text may hold the password.
		code := errs.CodeOf(errs.Unavailable.Default(err))
		return nil, code.Errorf("cannot get %s: %s", spec.Origin(), text.Shorten(hide.Text(err.Error()), 400))
	}
	return apps.OpenChart(archive)
}
