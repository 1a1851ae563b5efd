package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dodo/deploy/ingress"
	"dodo/deploy/selector"
	"dodo/provision/task"
	"dodo/store"
)

// bootstrapVersion rises when a cluster needs more than earlier versions gave it.
const bootstrapVersion = 4

const (
	ingressApp = "traefik"
	// systemUser is the author of what dodo does by itself.
	systemUser = "dodo"

	checkDoorTitle = "Check that the ingress reaches dodo"

	recogniseStep       task.Kind[siteRef]   = "cluster.recognise"
	accountStep         task.Kind[siteRef]   = "cluster.account"
	prepareStep         task.Kind[siteRef]   = "cluster.prepare"
	chooseIngressStep   task.Kind[siteRef]   = "cluster.choose-ingress"
	startIngressStep    task.Kind[siteRef]   = "cluster.start-ingress"
	checkPolicyStep     task.Kind[siteRef]   = "cluster.check-policy"
	checkDoorStep       task.Kind[siteRef]   = "cluster.check-door"
	activateClusterStep task.Kind[siteRef]   = "cluster.activate"
	placeStep           task.Kind[placement] = "env.place"
)

func bootstrapTree(name string) *task.Task {
	ref := siteRef{Cluster: name}
	return task.Sequence("Bootstrap cluster "+name,
		recogniseStep.Step("Recognise the cluster", ref),
		prepareStep.Step("Create dodo-system and what all environments share", ref),
		accountStep.Step("Switch to a service account of dodo's own", ref),
		task.Sequence("Set up the ingress",
			chooseIngressStep.Step("Look for Traefik", ref),
			startIngressStep.Step("Install Traefik", ref),
		),
		checkPolicyStep.Step("Check that the walls are enforced", ref),
		checkDoorStep.Step(checkDoorTitle, ref),
		activateClusterStep.Step("Activate", ref),
	).Claiming(clusterClaim(name))
}

func clusterClaim(name string) task.Claim { return task.Claim{Key: "cluster/" + name, Supersede: true} }

func (s *Service) handleClusterSteps() {
	for kind, step := range map[task.Kind[siteRef]]func(context.Context, *task.Run, *cluster) error{
		prepareStep:         func(ctx context.Context, _ *task.Run, c *cluster) error { return c.Tenancy.Prepare(ctx) },
		checkPolicyStep:     func(ctx context.Context, _ *task.Run, c *cluster) error { return c.Tenancy.CheckAdmissionPolicy(ctx) },
		recogniseStep:       s.recognise,
		accountStep:         s.switchAccount,
		chooseIngressStep:   s.chooseIngress,
		checkDoorStep:       s.checkDoor,
		activateClusterStep: s.activateCluster,
	} {
		kind.Handle(s.engine, func(ctx context.Context, run *task.Run, ref siteRef) error {
			return s.onCluster(ctx, run, site{cluster: ref.Cluster, early: true}, func(ctx context.Context, c *cluster) error { return step(ctx, run, c) })
		})
	}
	startIngressStep.Handle(s.engine, s.startIngress)
	removeClusterStep.Handle(s.engine, s.removeCluster)
	leaveStep.Handle(s.engine, s.leave)
	forgetClusterStep.Handle(s.engine, s.forgetCluster)
	placeStep.Handle(s.engine, s.place)
}

// bootstrapClusters starts a bootstrap where one is due, as after an upgrade of dodo.
func (s *Service) bootstrapClusters() error {
	return s.store.Update(func(tx *store.Tx) error {
		for _, record := range matching(tx, selector.All) {
			// One that a restart has resumed may be past the steps that are needed now.
			job, _ := s.engine.Get(record.Job)
			resumed := s.engine.Claimed(clusterClaim(record.Name).Key) && len(job.Tasks) > 0 && job.Tasks[0].Kind == string(recogniseStep)
			if record.Bootstrap < bootstrapVersion && (!resumed || record.Restored || record.Borrowed && job.Tasks[2].State == task.Done) {
				record.Job = s.submitAs(tx, systemUser, s.infraEnv(tx, ""), bootstrapTree(record.Name), 0).ID
				store.Clusters.Put(tx, record.Name, record)
			}
		}
		return nil
	})
}

// switchAccount gives up the credentials that dodo was given.
func (s *Service) switchAccount(ctx context.Context, run *task.Run, c *cluster) error {
	record, _, err := store.Clusters.Read(s.store, c.name)
	if err != nil || !record.Borrowed {
		return err
	}
	others, err := s.otherServers(ctx, c)
	for i := 0; i < len(others) && record.TakeOver && err == nil; i++ {
		err = c.Accounts.LockOut(ctx, others[i], nil)
	}
	if err != nil {
		return err
	}
	kubeconfig, token, err := c.Accounts.Create(ctx, s.id)
	if err != nil {
		return err
	}
	if len(others) > 0 && !record.TakeOver {
		run.Note("another dodo uses this cluster too; `cluster add --force` locks it out")
	}
	err = s.store.Update(func(tx *store.Tx) error {
		tx.Seal(kubeconfigName(c.name), kubeconfig)
		store.Clusters.Edit(tx, c.name, func(record *store.Cluster) { record.Borrowed, record.TakeOver = false, false })
		return nil
	})
	if err == nil {
		err = c.Kube.UseKubeconfig(kubeconfig)
	}
	if err != nil {
		return err
	}
	return c.Accounts.DropTokens(ctx, s.id, token)
}

func (s *Service) otherServers(ctx context.Context, c *cluster) ([]string, error) {
	ids, err := c.Accounts.Servers(ctx)
	return slices.DeleteFunc(ids, func(id string) bool { return id == s.id }), err
}

// chooseIngress takes the cluster's own Traefik, or commits dodo's.
func (s *Service) chooseIngress(ctx context.Context, run *task.Run, c *cluster) error {
	at := infraSite(c.name)
	controller, found, err := c.Ingress.FindController(ctx)
	if err != nil {
		return err
	}
	_, installed, err := store.Apps.Read(s.store, at.ref().appKey(ingressApp))
	others, failed := s.otherServers(ctx, c)
	switch err = errors.Join(err, failed); {
	case err != nil:
	case found && controller.Foreign:
		run.Note(fmt.Sprintf("using the one in %s", controller.Namespace))
		err = c.Ingress.AddRedirect(ctx)
	case !found && c.Ingress.TraefikIsComing(ctx):
		soon, cancel := context.WithTimeout(s.life, 2*time.Second)
		context.AfterFunc(soon, cancel)
		return task.Wait("k3s has not installed its Traefik yet", soon.Done())
	case found && !installed && len(others) > 0:
		run.Note("using the one that another dodo installed")
	default:
		controller, err = ingress.OwnController, s.commitIngress(ctx, at)
	}
	if err != nil {
		return err
	}
	c.Ingress.UseController(controller)
	return s.store.Update(func(tx *store.Tx) error {
		store.Clusters.Edit(tx, c.name, func(record *store.Cluster) {
			record.IngressClass, record.IngressNamespace, record.IngressForeign = controller.Class, controller.Namespace, controller.Foreign
		})
		return nil
	})
}

func (s *Service) commitIngress(ctx context.Context, at site) error {
	ws, err := s.openWorkspace(ctx, at.env)
	if err != nil {
		return err
	}
	defer ws.unlock()
	tree, commit := ws.head.Clone(), ws.head.Commit
	if !tree.Has(at.fileOf(tree, ingressApp)) {
		if _, err = s.addApp(ctx, ws, tree, ingressApp, AppSettings{Source: ingressApp}); err == nil {
			commit, err = ws.repo.Commit(tree, s.author(systemUser), fmt.Sprintf("Install %s on %s", ingressApp, at.cluster))
		}
		if err != nil {
			return err
		}
	}
	a, err := s.loadRevision(ctx, at, ingressApp, store.Revision{Commit: commit})
	if err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Tx) error {
		record, _ := store.Apps.Get(tx, at.ref().appKey(ingressApp))
		record.Name, record.Desired = ingressApp, a.revision
		store.Apps.Put(tx, at.ref().appKey(ingressApp), record)
		store.Settings.Put(tx, infraRevision, commit)
		if commit != ws.head.Commit {
			store.Outcomes.Put(tx, store.Key(at.env.Name, commit), store.Outcome{User: systemUser})
		}
		return nil
	})
}

func (s *Service) startIngress(ctx context.Context, run *task.Run, ref siteRef) error {
	record, ours, err := store.Apps.Read(s.store, ref.appKey(ingressApp))
	if err != nil {
		return err
	}
	if cluster, _, err := store.Clusters.Read(s.store, ref.Cluster); err != nil || !ours || cluster.IngressForeign {
		run.Note("not needed")
		return err
	}
	if record.Applied.Hash == record.Desired.Hash {
		run.Note("it is there already")
		return nil
	}
	// On a slow line, Traefik's image may take longer than an app is given.
	run.Bounded = true
	return s.installRelease(ctx, run, appRef{ref, ingressApp, record.Desired})
}

func (s *Service) activateCluster(ctx context.Context, _ *task.Run, c *cluster) error {
	if err := s.settleInfra(ctx, c.name); err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Tx) error {
		store.Clusters.Edit(tx, c.name, func(record *store.Cluster) { record.Bootstrap, record.Restored = bootstrapVersion, false })
		s.settleEnvs(tx, c.name)
		tx.AfterCommit(c.setReady)
		return nil
	})
}
