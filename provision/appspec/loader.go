package appspec

import (
	"context"
	"slices"

	"dodo/provision/images"
	"dodo/provision/redact"
	"dodo/provision/secretfile"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
)

// Loader reads apps as they were accepted.
type Loader struct {
	Store   *store.Store
	Repos   *repo.Repos
	Sources *source.Service
	Images  *images.Service
}

// TreeOf returns the files that a revision was made from, with the secrets that it has been given since.
func (l *Loader) TreeOf(at target.Target, revision store.Revision) (*repo.Tree, error) {
	r := l.Repos.Get(at.Repository())
	tree, err := r.At(revision.Commit)
	if err != nil {
		return nil, err
	}
	for secret, commit := range revision.SecretCommits {
		later, err := r.At(commit)
		if err != nil {
			return nil, err
		}
		tree.Take(later, secretfile.Path(secret))
	}
	return tree, nil
}

// OpenRevision returns one revision's file and chart. Its Values hold no secrets.
func (l *Loader) OpenRevision(ctx context.Context, at target.Target, name string, r store.Revision) (*App, error) {
	tree, err := l.TreeOf(at, r)
	if err != nil {
		return nil, err
	}
	return Open(ctx, l.Sources.Finder(at, tree, nil), name, r)
}

// Load returns one revision of an app, complete.
func (l *Loader) Load(ctx context.Context, at target.Target, name string, r store.Revision) (*App, error) {
	tree, err := l.TreeOf(at, r)
	if err != nil {
		return nil, err
	}
	a, err := Open(ctx, l.Sources.Finder(at, tree, nil), name, r)
	if err != nil {
		return nil, err
	}
	// What was recorded has the last word: a release can be stopped or started apart from its file.
	if r.SpecHash != "" {
		a.Stopped = r.Stopped
	}
	if err := l.Complete(a, tree); err != nil {
		return nil, err
	}
	return a, nil
}

// ClientSecret returns that of an app's OpenID Connect client, in one of its revisions.
func (l *Loader) ClientSecret(env store.Env, app string, revision store.Revision) (string, error) {
	tree, err := l.TreeOf(target.OfEnv(env), revision)
	if err != nil {
		return "", err
	}
	return secretfile.ReadText(l.Store, target.OfEnv(env), tree, ClientSecretName(app))
}

// Redactor hides the secrets of an app as it runs now.
func (l *Loader) Redactor(ctx context.Context, at target.Target, record store.App) redact.Redactor {
	if len(record.Applied.Secrets) == 0 {
		return nil
	}
	return l.redactorOf(ctx, at, record.Name, record.Applied)
}

// PodRedactor is for pods, which may be of the revision that runs or of one that is being tried.
func (l *Loader) PodRedactor(ctx context.Context, at target.Target, record store.App) redact.Redactor {
	if len(record.Applied.Secrets)+len(record.Desired.Secrets) == 0 {
		return nil
	}
	return slices.Concat(
		l.redactorOf(ctx, at, record.Name, record.Applied), l.redactorOf(ctx, at, record.Name, record.Desired))
}

func (l *Loader) redactorOf(ctx context.Context, at target.Target, name string, r store.Revision) redact.Redactor {
	a, err := l.Load(ctx, at, name, r)
	if err != nil {
		return nil
	}
	return a.Hide
}
