package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"dodo/deploy/helm"
	"dodo/deploy/kube"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// recognise is the bootstrap's first step. After a restore, or in another cluster
// under an old name, it finds out what is no longer there.
func (s *Service) recognise(ctx context.Context, run *task.Run, c *cluster) error {
	identity, err := c.Kube.Identity(ctx)
	if err != nil {
		return err
	}
	var record store.Cluster
	if err := s.store.View(func(tx *store.Tx) error {
		record, _ = store.Clusters.Get(tx, c.name)
		return checkUnique(tx, c.name, identity)
	}); err != nil {
		return err
	}
	var lost losses
	if record.Restored || record.Identity != "" && record.Identity != identity {
		if lost, err = s.survey(ctx, c); err != nil {
			return err
		}
		run.Note(fmt.Sprintf("%s and %s must be rebuilt", text.Count(len(lost.envs), "environment"), text.Count(len(lost.apps), "app")))
	}
	return s.store.Update(func(tx *store.Tx) error {
		lost.record(tx)
		store.Clusters.Edit(tx, c.name, func(record *store.Cluster) { record.Identity = identity })
		return nil
	})
}

// losses are environments by name, and apps by key.
type losses struct{ envs, apps []string }

func (s *Service) survey(ctx context.Context, c *cluster) (lost losses, err error) {
	present, err := c.Kube.EnvNamespaces(ctx)
	if err != nil {
		return lost, err
	}
	sites := []site{infraSite(c.name)}
	for _, env := range s.allEnvs() {
		if env.Cluster == c.name && env.State != store.EnvDeleting {
			sites = append(sites, siteOf(env))
		}
	}
	for _, at := range sites {
		gone := !at.isInfra() && !slices.Contains(present, at.space())
		if gone {
			lost.envs = append(lost.envs, at.env.Name)
		}
		records, err := s.appRecords(at)
		for i := 0; i < len(records) && err == nil; i++ {
			isThere := !gone
			if at.isInfra() {
				_, err = c.Helm.Deployed(ctx, kube.System, records[i].Name)
				if isThere = err == nil; errors.Is(err, helm.ErrNotDeployed) {
					err = nil
				}
			} else if isThere && records[i].IsStateful() {
				isThere, err = c.Volumes.HasAny(ctx, at.space(), records[i].Name)
			}
			if !isThere {
				lost.apps = append(lost.apps, at.ref().appKey(records[i].Name))
			}
		}
		if err != nil {
			return lost, err
		}
	}
	return lost, nil
}

func (l losses) record(tx *store.Tx) {
	for _, name := range l.envs {
		store.Envs.Edit(tx, name, func(env *store.Env) { env.Isolation, env.Certificate, env.Lost = nil, nil, true })
		store.Kept.DeleteAll(tx, store.Key(name, ""))
	}
	for _, key := range l.apps {
		store.Apps.Edit(tx, key, func(app *store.App) {
			hadData := app.IsStateful() && !strings.HasPrefix(key, infraApps)
			app.LoseRelease()
			app.Held = app.Held || hadData
		})
	}
}

// settleEnvs starts on a cluster the environments that have none yet, and those that it has lost.
func (s *Service) settleEnvs(tx *store.Tx, cluster string) {
	for _, env := range store.Envs.List(tx, "") {
		switch {
		case env.State == store.EnvDeleting:
		case env.Cluster == "" || env.Cluster == cluster && env.Lost:
			store.Envs.Edit(tx, env.Name, func(env *store.Env) { env.Lost = false })
			s.moveIn(tx, env, cluster)
		case env.Cluster == cluster:
			s.refill(tx, env)
		}
	}
}

// refill restores the apps that wait for their data, where a backup has brought it.
func (s *Service) refill(tx *store.Tx, env store.Env) {
	at := siteOf(env)
	for _, record := range store.Apps.List(tx, at.ref().appKey("")) {
		// The settings of a restore that failed do not go with the data that a backup then copied.
		if record.StagedBackup == "" || record.Unfilled {
			continue
		}
		store.Apps.Edit(tx, at.ref().appKey(record.Name), func(record *store.App) { record.StagedBackup = "" })
		// Its life starts now.
		_ = os.Chtimes(s.spoolPath(record.StagedBackup), time.Time{}, time.Now())
		if record.Held && record.Desired.Hash != "" {
			c := change{
				site: at, commit: env.Revision, title: fmt.Sprintf("Restore %s in %s", record.Name, env.Name),
				intent: intent{again: record.Name, spool: record.StagedBackup},
			}
			c.reinstall(record)
			s.submitChange(tx, systemUser, c)
		}
	}
}

// reinstall adds an app that its cluster does not have.
func (c *change) reinstall(record store.App) {
	if record.Lost.Hash != "" {
		c.rebuild = append(c.rebuild, appRef{c.site.ref(), record.Name, record.Lost})
	} else {
		c.install = append(c.install, appRef{c.site.ref(), record.Name, record.Desired})
	}
}

func heldError(env string, record store.App) error {
	cause, how := "its data is not in this cluster", "empty"
	if record.Partial {
		cause, how = "a restore has replaced only part of its data", "as it is"
	}
	return fmt.Errorf("%s; bring it with `ssh dodo app restore %s %s < FILE`, or start it %s with `ssh dodo app start %[2]s %[3]s`", cause, env, record.Name, how)
}

type placement struct {
	envRef
	Cluster string `json:"cluster"`
}

// moveIn queues the jobs that start an environment on its first cluster. The
// apps get a job of their own, so that a stuck one does not hold the environment.
func (s *Service) moveIn(tx *store.Tx, env store.Env, cluster string) {
	ref := refTo(env)
	s.submitAs(tx, systemUser, env, task.Sequence(fmt.Sprintf("Start environment %s on cluster %s", env.Name, cluster),
		placeStep.Step("Assign the cluster", placement{ref, cluster}),
		wallsStep.Step("Create the namespace and its walls", ref),
		issueStep.Step("Issue certificates", ref),
		deliverStep.Step("Give the ingress its certificate", ref),
	).Claiming(task.Claim{Key: envClaim(env)}, wallsClaim(env)), 0)

	c := change{site: siteOf(env), commit: env.Revision, title: "Start the apps of " + env.Name}
	for _, record := range store.Apps.List(tx, c.site.ref().appKey("")) {
		if record.Desired.Hash != "" && !record.Held && !record.Unfilled {
			c.reinstall(record)
		}
	}
	if len(c.install)+len(c.rebuild) > 0 {
		s.submitChange(tx, systemUser, c)
	}
	s.refill(tx, env)
}

func (s *Service) place(_ context.Context, _ *task.Run, args placement) error {
	env, err := s.loadEnv(args.envRef)
	if err != nil || env.Cluster != "" {
		return err
	}
	return s.store.Update(func(tx *store.Tx) error {
		if _, err := s.chooseCluster(tx, args.Cluster); err != nil {
			return err
		}
		store.Envs.Edit(tx, env.Name, func(env *store.Env) { env.Cluster = args.Cluster })
		return s.publishDomains(tx, env.Domains()...)
	})
}
