package clusterops

import (
	"context"
	"fmt"
	"time"

	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/provision/appedit"
	"dodo/provision/audit"
	"dodo/provision/background"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// k3sPause is how often dodo looks for the Traefik that k3s installs some time after its API server is up.
const k3sPause = 2 * time.Second

// traefikRestart is how long k3s may take to start its Traefik with new settings.
const traefikRestart = 2 * time.Minute

// chooseIngress takes the cluster's own Traefik, or commits dodo's.
func (s *Service) chooseIngress(ctx context.Context, run *task.Run, c *clusters.Cluster) error {
	controller, err := s.findOrCommitIngress(ctx, run, c)
	if err != nil {
		return err
	}
	c.Ingress.UseController(controller)
	return s.editCluster(c.Name, func(record *store.Cluster) {
		record.IngressClass, record.IngressNamespace = controller.Class, controller.Namespace
		record.IngressForeign = controller.Foreign
	})
}

func (s *Service) findOrCommitIngress(
	ctx context.Context, run *task.Run, c *clusters.Cluster,
) (ingress.Controller, error) {
	at := target.Infra{ClusterName: c.Name}
	controller, found, err := c.Ingress.FindController(ctx)
	if err != nil {
		return controller, err
	}
	_, isOurs, err := store.Apps.Read(s.Store, at.Ref().AppKey(target.IngressApp))
	if err != nil {
		return controller, err
	}
	others, err := s.otherServers(ctx, c)
	if err != nil {
		return controller, err
	}
	record, _, err := store.Clusters.Read(s.Store, c.Name)
	if err != nil {
		return controller, err
	}
	proxies := record.Agent.SourceList()
	isComing, err := c.K3s.InstallsTraefik(ctx)
	if err != nil {
		return controller, err
	}
	switch {
	case found && controller.Foreign:
		return controller, useForeignIngress(ctx, run, c, controller, proxies)
	case !found && isComing:
		return controller, task.Wait("k3s has not installed its Traefik yet", background.After(k3sPause))
	case found && !isOurs && len(others) > 0:
		run.Note("using the one that another dodo installed")
		return controller, nil
	}
	return ingress.OwnController, s.commitIngress(ctx, at, proxies)
}

func useForeignIngress(
	ctx context.Context, run *task.Run, c *clusters.Cluster, controller ingress.Controller, proxies string,
) error {
	using := "using the one in " + controller.Namespace
	run.Note(using)
	if err := c.Ingress.AddRedirect(ctx); err != nil {
		return err
	}
	asked, err := c.K3s.ConfigureTraefik(ctx, proxies)
	if kube.IsRefused(err) {
		// Apps work without the settings, and the doctor names them.
		run.Note(using + ", whose settings the cluster does not let dodo change")
		return nil
	}
	if asked {
		run.Note(using + ", which k3s now restarts with the settings that apps need")
	}
	return err
}

// commitIngress needs no plan and no job, as the bootstrap has a step that installs it.
func (s *Service) commitIngress(ctx context.Context, at target.Infra, proxies string) error {
	ws, err := s.Changes.Open(ctx, at)
	if err != nil {
		return err
	}
	defer ws.Unlock()
	draft, commit := ws.Draft(change.Options{}), ws.Head.Commit
	message, err := s.editIngress(ctx, draft, proxies)
	if err != nil {
		return err
	}
	if message != "" {
		commit, err = ws.Repo.Commit(draft.Tree, s.Changes.Author(audit.SystemUser), message)
		if err != nil {
			return err
		}
	}
	a, err := s.Loader.Load(ctx, at, target.IngressApp, store.Revision{Commit: commit})
	if err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		record, _ := store.Apps.Get(tx, a.Ref().Key())
		record.Name, record.Desired = a.Name, a.Revision
		store.Apps.Put(tx, a.Ref().Key(), record)
		if commit != ws.Head.Commit {
			change.RecordCommit(tx, at, commit, store.Outcome{User: audit.SystemUser})
		}
		return nil
	})
}

// editIngress gives a cluster its Traefik, which trusts some proxies. It returns a commit's message, if it has changed.
func (s *Service) editIngress(ctx context.Context, draft *change.Draft, proxies string) (message string, err error) {
	var settings appedit.Settings
	if proxies != "" {
		settings.SetString = []string{"trustedProxies=" + proxies}
	}
	path := draft.Target.AppFile(draft.Tree, target.IngressApp)
	if !draft.Tree.Has(path) {
		settings.Source = target.IngressApp
		_, err := s.Editors.Add(ctx, draft, target.IngressApp, settings)
		return fmt.Sprintf("Install %s on %s", target.IngressApp, draft.Target), err
	}
	if proxies == "" {
		return "", nil
	}
	before := draft.Tree.Hash(path)
	app, err := s.Editors.Open(ctx, draft, target.IngressApp, store.Revision{})
	if err != nil {
		return "", err
	}
	// An earlier chart has no such input.
	if err := app.ChangeChart(ctx, appedit.Settings{Version: source.Latest}); err != nil {
		return "", err
	}
	if err := app.Apply(ctx, settings); err != nil || draft.Tree.Hash(path) == before {
		return "", err
	}
	return fmt.Sprintf("Have %s on %s trust its agent", target.IngressApp, draft.Target), nil
}

func (s *Service) startIngress(ctx context.Context, run *task.Run, at target.Ref) error {
	ref := target.AppRef{Ref: at, App: target.IngressApp}
	record, isOurs, err := store.Apps.Read(s.Store, ref.Key())
	if err != nil {
		return err
	}
	cluster, _, err := store.Clusters.Read(s.Store, at.Cluster)
	if err != nil {
		return err
	}
	switch {
	case !isOurs || cluster.IngressForeign:
		run.Note("not needed")
		return nil
	case record.Applied.Hash == record.Desired.Hash:
		run.Note("it is there already")
		return nil
	}
	// On a slow line, Traefik's image may take longer than an app is given.
	run.Bounded = true
	return s.Releases.Install(ctx, run, ref.At(record.Desired))
}
