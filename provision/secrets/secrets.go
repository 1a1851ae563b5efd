// Package secrets has the commands that set, read, list and remove a repository's secrets. Package secretfile encrypts
// them.
package secrets

import (
	"context"
	"strings"

	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Service has the commands.
type Service struct {
	Store   *store.Store
	Repos   *repo.Repos
	Changes *change.Service
}

// Secret is a secret's name, and the apps that use it.
type Secret struct {
	Name string   `json:"name"`
	Apps []string `json:"apps"`
}

// Request names the secret that a command changes.
type Request struct {
	Target target.Name
	Name   string
	change.Options
}

func noSuchSecret(at target.Target, tree *repo.Tree, name string) *errs.Error {
	suggestion := text.Suggest(name, secretfile.Names(tree))
	return errs.NotFound.Errorf("%s has no secret %q%s", at.Repository(), text.Shorten(name, 100), suggestion)
}

// Set commits a secret, encrypted, and restarts the apps that use it.
func (s *Service) Set(ctx context.Context, actor *authz.Actor, req Request, value []byte) (jobs.Job, error) {
	edit := func(draft *change.Draft) error {
		if err := secretfile.CheckName(req.Name); err != nil {
			return err
		}
		if len(value) == 0 {
			return errs.Invalid.Errorf("standard input is empty").
				Hint("send the value there: ssh dodo secret set %s %s < FILE", req.Target.Text, req.Name)
		}
		draft.Message, draft.Intent = "Set secret "+req.Name, plan.SetSecret{Name: req.Name}
		return secretfile.Put(s.Store, draft.Target, draft.Tree, req.Name, value)
	}
	return s.Changes.Apply(ctx, actor, change.Command{Target: req.Target, Options: req.Options, Edit: edit})
}

// Remove removes a secret that no app uses.
func (s *Service) Remove(ctx context.Context, actor *authz.Actor, req Request) (jobs.Job, error) {
	edit := func(draft *change.Draft) error {
		if !secretfile.Has(draft.Tree, req.Name) {
			return noSuchSecret(draft.Target, draft.Tree, req.Name).
				Hint("see them with: ssh dodo secret list %s", req.Target.Text)
		}
		shared, err := target.ReadSharedApps(s.Store, draft.Target)
		if err != nil {
			return err
		}
		if users := target.UsersOf(req.Name, shared.Installed); len(users) > 0 {
			return errs.Conflict.Errorf("the secret %s is used by %s", req.Name, strings.Join(users, " and ")).
				Hint("change or remove that first")
		}
		draft.Message = "Remove secret " + req.Name
		draft.Tree.Delete(secretfile.Path(req.Name))
		return nil
	}
	return s.Changes.Apply(ctx, actor, change.Command{Target: req.Target, Options: req.Options, Edit: edit})
}

// accepted returns a target's files as they were last accepted.
func (s *Service) accepted(actor *authz.Actor, in target.Name, need store.Role) (target.Target, *repo.Tree, error) {
	at, err := actor.Target(in, need)
	if err != nil {
		return nil, nil, err
	}
	tree, err := s.Repos.Get(at.Repository()).At(at.Revision())
	return at, tree, err
}

// Get returns a secret's value, and records that it was read.
func (s *Service) Get(actor *authz.Actor, in target.Name, name string) ([]byte, error) {
	at, tree, err := s.accepted(actor, in, store.Write)
	if err != nil {
		return nil, err
	}
	if !secretfile.Has(tree, name) {
		return nil, noSuchSecret(at, tree, name).Hint("set it with: ssh dodo secret set %s NAME < FILE", in.Text)
	}
	v, err := secretfile.Open(s.Store, at)
	if err != nil {
		return nil, err
	}
	stored, err := v.Read(tree, name)
	if err != nil {
		return nil, err
	}
	if err := actor.Record(); err != nil {
		return nil, err
	}
	return secretfile.AsGiven(stored), nil
}

// List returns the names of a target's secrets, which its repository shows too.
func (s *Service) List(actor *authz.Actor, in target.Name) (list []Secret, err error) {
	at, tree, err := s.accepted(actor, in, store.Read)
	if err != nil {
		return nil, err
	}
	shared, err := target.ReadSharedApps(s.Store, at)
	if err != nil {
		return nil, err
	}
	for _, name := range secretfile.Names(tree) {
		list = append(list, Secret{name, target.UsersOf(name, shared.Installed)})
	}
	return list, nil
}
