package hosts

import (
	"context"
	"slices"
	"time"

	"dodo/apps"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// checkTimeout bounds a command's look at names. Those that it does not reach keep their last finding.
const checkTimeout = 20 * time.Second

// List returns all host names of an environment, or with no name, of all that the actor may see.
func (s *Service) List(actor *authz.Actor, envName string) (list []Status, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		envs, err := actor.ReadableEnvs(tx, envName)
		for _, env := range envs {
			list = append(list, s.describe(tx, env, allRecords(tx, env), s.detours(tx, env))...)
		}
		return err
	})
	return list, err
}

// Check looks at some of an environment's names now, or with none at all of them, and returns how they stand. The
// caller has checked who may see them.
func (s *Service) Check(ctx context.Context, env store.Env, names ...string) ([]Status, error) {
	list, err := s.reconcile(env)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	defer s.reviews.Add(env.Name)
	background.Parallel(len(list), func(i int) {
		if len(names) == 0 || slices.Contains(names, list[i].Name) {
			background.LogError(ctx, s.look(ctx, hostKey{env.Name, list[i].Name}))
		}
	})
	return s.Describe(env, names...)
}

// Add asks for a name that no website has, so that a chart's own Ingress can use it once it is proved.
func (s *Service) Add(ctx context.Context, actor *authz.Actor, envName, typed string) (Status, error) {
	var found store.Env
	var name string
	err := actor.UpdateEnv(envName, store.Write, func(tx *store.Tx, env store.Env) (err error) {
		if err := target.CheckChangeable(env); err != nil {
			return err
		}
		found = env
		name, err = apps.PlaceHost(typed, env.Domains(), false)
		if err != nil {
			return err
		}
		if err := s.checkNew(tx, env, name); err != nil {
			return err
		}
		key := store.Key(env.Name, name)
		host, isKnown := store.Hosts.Get(tx, key)
		if !isKnown {
			host = store.Host{Name: name, Since: time.Now().UTC()}
		}
		host.Added = true
		store.Hosts.Put(tx, key, host)
		return nil
	})
	if err != nil {
		return Status{}, err
	}
	defer s.looks.Add(hostKey{found.Name, name})
	list, err := s.Check(ctx, found, name)
	if err != nil {
		return Status{}, err
	}
	if len(list) == 0 {
		return Status{}, target.ErrEnvGone
	}
	return list[0], nil
}

func (s *Service) checkNew(tx *store.Tx, env store.Env, name string) error {
	if env.DomainOf(name) != "" || store.IsWildcard(name) {
		return errs.Invalid.Errorf("%s is a wildcard, or is in a domain of %s and needs no proof", name, env.Name).
			Hint("give it to an app with --host")
	}
	if err := s.Domains.CheckHostFree(tx, env, name); err != nil {
		return err
	}
	return domains.CheckHostCount(tx, env, []string{name})
}

// Remove gives up a name that Add has asked for.
func (s *Service) Remove(actor *authz.Actor, envName, typed string) (name string, err error) {
	err = actor.UpdateEnv(envName, store.Write, func(tx *store.Tx, env store.Env) error {
		name, err = apps.PlaceHost(typed, env.Domains(), false)
		if err != nil {
			return err
		}
		for _, wanted := range domains.WantedHosts(tx, env) {
			if wanted.Name == name && len(wanted.Apps) > 0 {
				return errs.Conflict.Errorf("the app %s uses %s", wanted.Apps[0], name).
					Hint("take it away with: ssh dodo app update %s %s --remove-host %s",
						env.Name, wanted.Apps[0], name)
			}
		}
		key := store.Key(env.Name, name)
		if host, _ := store.Hosts.Get(tx, key); !host.Added {
			return errs.NotFound.Errorf("%s has not added the name %s", env.Name, name).
				Hint("see its names with: ssh dodo host list %s", env.Name)
		}
		store.Hosts.Edit(tx, key, func(host *store.Host) { host.Added = false })
		s.reconcileIn(tx, env)
		tx.AfterCommit(func() { s.reviews.Add(env.Name) })
		return nil
	})
	return name, err
}
