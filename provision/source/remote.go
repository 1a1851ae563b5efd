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
	"dodo/store"
	"dodo/store/repo"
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
	login, err := ReadCredentials(f.service.Store, f.Target, f.Tree, spec.Credentials)
	req.Username, req.Password = login.Username, login.Password
	return req, err
}

// Credentials are those for another host.
type Credentials struct{ Username, Password string }

// ReadCredentials reads a secret that holds USER:PASSWORD.
func ReadCredentials(st *store.Store, at target.Target, tree *repo.Tree, secret string) (Credentials, error) {
	pair, err := secretfile.ReadText(st, at, tree, secret)
	if err != nil {
		return Credentials{}, fmt.Errorf("credentials: %w", err)
	}
	username, password, ok := strings.Cut(pair, ":")
	if !ok {
		return Credentials{}, errs.Invalid.Errorf("the secret %s must hold USER:PASSWORD", secret)
	}
	return Credentials{username, password}, nil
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
	if err != nil {
		return nil, ExplainFetch(f.Target, spec.Origin(), Credentials{req.Username, req.Password}, err)
	}
	return apps.OpenChart(archive)
}

// ExplainFetch says why dodo could not get something from another host, without the password. It passes nil on.
func ExplainFetch(at target.Target, what string, login Credentials, err error) error {
	if err == nil {
		return nil
	}
	if forbidden, ok := errors.AsType[*fetch.ForbiddenError](err); ok {
		allow := fmt.Sprintf("ssh dodo env set %s --allow-source %s", at, forbidden.Source)
		return errs.Denied.Errorf("%w: %s", forbidden, allow).Step(allow)
	}
	var hide redact.Redactor
	hide.Add(login.Password)
	// Only its code is passed on, as its text may hold the password.
	code := errs.CodeOf(errs.Unavailable.Default(err))
	return code.Errorf("cannot get %s: %s", what, text.Shorten(hide.Text(err.Error()), 400))
}
