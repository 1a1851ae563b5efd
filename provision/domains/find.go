package domains

import (
	"slices"
	"strings"

	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Zone says which zone a command is about.
type Zone struct {
	// Env is empty for the base domain.
	Env string
	// Domain chooses one of an environment's domains; empty is its first.
	Domain string
}

// Chosen narrows the result of FindZone to one domain, if the command names one.
func (z Zone) Chosen(list []string) []string {
	if z.Domain != "" || z.Env == "" {
		return list[:1]
	}
	return list
}

// FindZone checks the actor's rights, and returns the domains that share the zone's file, with the chosen one first.
// env has no name if the zone is the base domain's, and no environment holds that.
func (s *Service) FindZone(actor *authz.Actor, z Zone, need store.Role) (env store.Env, list []string, err error) {
	if z.Env == "" {
		z.Domain = s.Base
		env, err = s.holderOfBase(actor)
	} else {
		env, err = actor.Env(z.Env, need)
	}
	if err != nil {
		return env, nil, err
	}
	list = env.Domains()
	if env.Name == "" {
		list = []string{s.Base}
	}
	if z.Domain == "" {
		return env, list, nil
	}
	chosen, _ := Normalize(z.Domain) // what is no domain is none of these
	i := slices.Index(list, chosen)
	if i < 0 {
		return env, nil, errs.NotFound.Errorf("%s has no domain %q", env.Name, text.Shorten(z.Domain, 80)).
			Hint("it has %s", strings.Join(list, ", "))
	}
	list[0], list[i] = list[i], list[0]
	return env, list, nil
}

func (s *Service) holderOfBase(actor *authz.Actor) (env store.Env, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		env, _ = store.EnvOfDomain(tx, s.Base)
		return actor.NeedAdminIn(tx)
	})
	return env, err
}

// FindToManage returns the chosen domain to one who may change its key or its provider. That of the base domain takes
// a server admin, as all environments under it depend on them.
func (s *Service) FindToManage(actor *authz.Actor, zone Zone) (store.Env, string, error) {
	env, names, err := s.FindZone(actor, zone, store.Admin)
	switch {
	case err != nil:
		return env, "", err
	case names[0] == s.Base:
		return env, names[0], actor.NeedAdmin()
	}
	return env, names[0], target.CheckChangeable(env)
}
