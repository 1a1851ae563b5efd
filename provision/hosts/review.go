package hosts

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"dodo/provision/background"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// review brings an environment's records of names in line with its apps, and starts the jobs that they need. It
// returns the pause after which a job that has failed is due again, or 0.
func (s *Service) review(name string) (time.Duration, error) {
	env, _, err := store.Envs.Read(s.Store, name)
	if err != nil || env.State != store.EnvReady {
		s.envSlots.Delete(name)
		return 0, err
	}
	list, err := s.reconcile(env)
	if err != nil || len(list) == 0 && env.HostsDelivered == "" {
		return 0, err
	}
	for _, host := range list {
		// An order or a command has found a fault that the name's own watch knows nothing of.
		key := hostKey{env.Name, host.Name}
		if _, isResting := s.resting.Load(key); isResting && host.Problem != "" {
			s.looks.Add(key)
		}
	}
	return s.startJobs(env, list)
}

// reconcile returns the environment's records as they now are. It writes only if one has to change.
func (s *Service) reconcile(env store.Env) (list []store.Host, err error) {
	isCurrent := false
	err = s.Store.View(func(tx *store.Tx) error {
		list = store.Hosts.List(tx, store.Key(env.Name, ""))
		isCurrent = reflect.DeepEqual(list, s.wantedRecords(tx, env, list))
		return nil
	})
	if err != nil || isCurrent {
		return list, err
	}
	err = s.Store.Update(func(tx *store.Tx) error {
		list = s.reconcileIn(tx, env)
		return nil
	})
	return list, err
}

func (s *Service) reconcileIn(tx *store.Tx, was store.Env) []store.Host {
	env, _ := store.Envs.Get(tx, was.Name)
	if env.ID != was.ID || env.State != store.EnvReady {
		return nil
	}
	before := store.Hosts.List(tx, store.Key(env.Name, ""))
	now, old := s.wantedRecords(tx, env, before), byName(before)
	for _, host := range now {
		earlier, isKnown := old[host.Name]
		delete(old, host.Name)
		if reflect.DeepEqual(earlier, host) {
			continue
		}
		store.Hosts.Put(tx, store.Key(env.Name, host.Name), host)
		if earlier.Proved && !host.Proved {
			store.Proofs.Delete(tx, store.DomainKey(host.Name))
		}
		if !isKnown || earlier.Leaving {
			tx.AfterCommit(func() { s.looks.Add(hostKey{env.Name, host.Name}) })
		}
	}
	for _, host := range old {
		forget(tx, env, host)
	}
	return now
}

func byName(list []store.Host) map[string]store.Host {
	hosts := map[string]store.Host{}
	for _, host := range list {
		hosts[host.Name] = host
	}
	return hosts
}

// wantedRecords returns what an environment's records should be, in order.
func (s *Service) wantedRecords(tx *store.Tx, env store.Env, before []store.Host) (now []store.Host) {
	old := byName(before)
	for _, wanted := range domains.WantedHosts(tx, env) {
		host, isKnown := old[wanted.Name]
		delete(old, wanted.Name)
		if !host.Added && !s.needsRecord(tx, env, wanted.Name) {
			continue
		}
		if !isKnown {
			host = store.Host{Name: wanted.Name, Since: time.Now().UTC()}
		}
		host.Apps = wanted.Apps
		if env.DomainOf(host.Name) != "" {
			// Its domain may have been added since it was proved.
			host.Proved, host.Unrouted = false, nil
		} else if host.Leaving {
			host.Unrouted = routesOf(host)
		}
		host.Leaving = false
		now = append(now, host)
	}
	isBusy := func(app string) bool { return target.IsBusy(s.Engine, target.OfEnv(env), app) }
	for _, host := range old {
		if host.Proved {
			host.Leaving = host.Leaving || !slices.ContainsFunc(host.Apps, isBusy)
			now = append(now, host)
		}
	}
	slices.SortFunc(now, func(a, b store.Host) int { return strings.Compare(a.Name, b.Name) })
	return now
}

// needsRecord reports whether a name needs more than its domain gives it.
func (s *Service) needsRecord(tx *store.Tx, env store.Env, name string) bool {
	if !domains.IsPlain(env, name) {
		return true
	}
	return s.Certificates.Directory != "" && !s.Domains.Way(tx, env.DomainOf(name)).WritesDNS()
}

// routesOf is what Unrouted holds for a name that has just been proved.
func routesOf(host store.Host) []string {
	if len(host.Apps) == 0 {
		return []string{""}
	}
	return slices.Clone(host.Apps)
}

// prepareTimeout bounds the look for proofs in an app's own job, which must not wait for a name server.
const prepareTimeout = 3 * time.Second

// Prepare comes before an app's routes are applied. A name whose record is there already thus serves by the end of the
// app's own job.
func (s *Service) Prepare(ctx context.Context, run *task.Run, env store.Env, names []string) error {
	var needy []string
	err := s.Store.View(func(tx *store.Tx) error {
		needy = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.needsRecord(tx, env, name) })
		return nil
	})
	if err != nil || len(needy) == 0 {
		return err
	}
	list, err := s.reconcile(env)
	if err != nil {
		return err
	}
	list = slices.DeleteFunc(list, func(host store.Host) bool {
		return host.Proved || env.DomainOf(host.Name) != "" || !slices.Contains(needy, host.Name)
	})
	bounded, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	background.Parallel(len(list), func(i int) {
		if free, err := s.takeSlots(bounded, env.Name); err == nil {
			defer free()
			_, _ = s.prove(bounded, env, list[i]) // its next look tries again
		}
	})
	if !s.Certificates.NeedsDelivery(env) {
		return nil
	}
	return s.Certificates.Deliver(ctx, run, env)
}
