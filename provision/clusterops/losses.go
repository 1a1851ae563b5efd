package clusterops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"dodo/deploy/helm"
	"dodo/deploy/kube"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// recognise is the bootstrap's first step. After a restore, or in another cluster under an old name, it finds out
// what is no longer there.
func (s *Service) recognise(ctx context.Context, run *task.Run, c *clusters.Cluster) error {
	identity, err := c.Kube.Identity(ctx)
	if err != nil {
		return err
	}
	var record store.Cluster
	err = s.Store.View(func(tx *store.Tx) error {
		record, _ = store.Clusters.Get(tx, c.Name)
		return checkUnique(tx, c.Name, identity)
	})
	if err != nil {
		return err
	}
	var lost losses
	if record.Restored || record.Identity != "" && record.Identity != identity {
		lost, err = s.findLosses(ctx, c)
		if err != nil {
			return err
		}
		run.Note(fmt.Sprintf("%s and %s must be rebuilt",
			text.Count(len(lost.envs), "environment"), text.Count(len(lost.apps), "app")))
	}
	return s.Store.Update(func(tx *store.Tx) error {
		lost.record(tx)
		store.Clusters.Edit(tx, c.Name, func(record *store.Cluster) { record.Identity = identity })
		return nil
	})
}

// losses are what a cluster should have, and has not.
type losses struct {
	envs []string
	apps []target.AppRef
}

func (s *Service) findLosses(ctx context.Context, c *clusters.Cluster) (lost losses, err error) {
	present, err := c.Kube.EnvNamespaces(ctx)
	if err != nil {
		return lost, err
	}
	lost.apps, err = s.lostApps(target.Infra{ClusterName: c.Name}, func(app store.App) (bool, error) {
		_, err := c.Helm.Deployed(ctx, kube.System, app.Name)
		if errors.Is(err, helm.ErrNotDeployed) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return lost, err
	}
	all, err := target.AllEnvs(s.Store)
	if err != nil {
		return lost, err
	}
	for _, env := range all {
		if env.Cluster != c.Name || env.State == store.EnvDeleting {
			continue
		}
		hasNamespace := slices.Contains(present, clusters.EnvNamespace(env))
		if !hasNamespace {
			lost.envs = append(lost.envs, env.Name)
		}
		more, err := s.lostApps(target.OfEnv(env), func(app store.App) (bool, error) {
			if !hasNamespace || !app.IsStateful() {
				return hasNamespace, nil
			}
			return c.Volumes.HasAny(ctx, clusters.EnvNamespace(env), app.Name)
		})
		if err != nil {
			return lost, err
		}
		lost.apps = append(lost.apps, more...)
	}
	return lost, nil
}

func (s *Service) lostApps(at target.Target, isThere func(store.App) (bool, error)) (lost []target.AppRef, err error) {
	records, err := target.ReadApps(s.Store, at)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		there, err := isThere(record)
		if err != nil {
			return nil, err
		}
		if !there {
			lost = append(lost, target.RefToApp(at, record.Name))
		}
	}
	return lost, nil
}

func (l losses) record(tx *store.Tx) {
	for _, name := range l.envs {
		store.Envs.Edit(tx, name, func(env *store.Env) { env.Isolation, env.Certificate, env.Lost = nil, nil, true })
		store.Kept.DeleteAll(tx, store.Key(name, ""))
	}
	for _, ref := range l.apps {
		store.Apps.Edit(tx, ref.Key(), func(app *store.App) {
			// No backup has an infrastructure app's data, so it does not wait for one.
			waitsForData := app.IsStateful() && !ref.IsInfra()
			app.LoseRelease()
			if waitsForData {
				app.LoseData()
			}
		})
	}
}
