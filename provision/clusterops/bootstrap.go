package clusterops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"dodo/deploy/selector"
	"dodo/provision/audit"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

const (
	recogniseStep     task.Kind[target.Ref] = "cluster.recognise"
	prepareStep       task.Kind[target.Ref] = "cluster.prepare"
	accountStep       task.Kind[target.Ref] = "cluster.account"
	chooseIngressStep task.Kind[target.Ref] = "cluster.choose-ingress"
	startIngressStep  task.Kind[target.Ref] = "cluster.start-ingress"
	checkPolicyStep   task.Kind[target.Ref] = "cluster.check-policy"
	checkCallbackStep task.Kind[target.Ref] = "cluster.check-door"
	checkRelayStep    task.Kind[target.Ref] = "cluster.check-relay"
	activateStep      task.Kind[target.Ref] = "cluster.activate"
)

func bootstrapTasks(record store.Cluster) *task.Task {
	name, ref := record.Name, target.Ref{Cluster: record.Name}
	root := task.Sequence("Bootstrap cluster "+name,
		recogniseStep.Step("Recognise the cluster", ref),
		prepareStep.Step("Create dodo-system and what all environments share", ref),
		accountStep.Step("Switch to a service account of dodo's own", ref),
		task.Sequence("Set up the ingress",
			chooseIngressStep.Step("Look for Traefik", ref),
			startIngressStep.Step("Install Traefik", ref),
		),
		checkPolicyStep.Step("Check that tenant isolation is enforced", ref),
	)
	if record.Agent != nil {
		root.Tasks = append(root.Tasks, checkRelayStep.Step("Check that visitors are relayed to it", ref))
	}
	root.Tasks = append(root.Tasks, checkCallbackTask(name), activateStep.Step("Activate", ref))
	return root.Claiming(target.ClusterClaim(name))
}

func checkCallbackTask(name string) *task.Task {
	return checkCallbackStep.Step("Check that the ingress reaches dodo", target.Ref{Cluster: name})
}

// BootstrapDue starts a bootstrap where one is due, as after an upgrade of dodo.
func (s *Service) BootstrapDue() error {
	return s.Store.Update(func(tx *store.Tx) error {
		for _, record := range target.MatchingClusters(tx, selector.All) {
			if record.Bootstrap < clusters.BootstrapVersion && !s.isBeingBootstrapped(record) {
				record.Job = s.Jobs.SubmitOwn(tx, target.Fleet, bootstrapTasks(record)).ID
				store.Clusters.Put(tx, record.Name, record)
			}
		}
		return nil
	})
}

// isBeingBootstrapped reports whether a restart has resumed a bootstrap that is not past the steps that are needed now.
func (s *Service) isBeingBootstrapped(record store.Cluster) bool {
	job, _ := s.Engine.Get(record.Job) // one that is gone has no tasks
	isBootstrap := len(job.Tasks) > 0 && job.Tasks[0].Kind == string(recogniseStep)
	if !isBootstrap || record.Restored || !s.Engine.Claimed(target.ClusterClaim(record.Name).Key) {
		return false
	}
	hasSwitchedAccount := slices.ContainsFunc(job.Tasks, func(t *task.Task) bool {
		return t.Kind == string(accountStep) && t.State == task.Done
	})
	return !record.Borrowed || !hasSwitchedAccount
}

func prepare(ctx context.Context, _ *task.Run, c *clusters.Cluster) error {
	if err := c.Tenancy.Prepare(ctx); err != nil {
		return err
	}
	return c.K3s.AllowGrowth(ctx)
}

func checkPolicy(ctx context.Context, _ *task.Run, c *clusters.Cluster) error {
	return c.Tenancy.CheckAdmissionPolicy(ctx)
}

// switchAccount gives up the credentials that dodo was given.
func (s *Service) switchAccount(ctx context.Context, run *task.Run, c *clusters.Cluster) error {
	record, _, err := store.Clusters.Read(s.Store, c.Name)
	if err != nil || !record.Borrowed {
		return err
	}
	others, err := s.otherServers(ctx, c)
	if err != nil {
		return err
	}
	if record.TakeOver {
		for _, other := range others {
			if err := c.Accounts.LockOut(ctx, other, nil); err != nil {
				return err
			}
		}
	}
	kubeconfig, token, err := c.Accounts.Create(ctx, s.Clusters.ServerID)
	if err != nil {
		return err
	}
	if len(others) > 0 && !record.TakeOver {
		run.Note("another dodo uses this cluster too; `cluster add --force` locks it out")
	}
	err = s.Store.Update(func(tx *store.Tx) error {
		tx.Seal(clusters.KubeconfigName(c.Name), kubeconfig)
		store.Clusters.Edit(tx, c.Name, func(record *store.Cluster) { record.Borrowed, record.TakeOver = false, false })
		return nil
	})
	if err != nil {
		return err
	}
	if err := c.Kube.UseKubeconfig(kubeconfig, c.Kube.Tunnel()); err != nil {
		return err
	}
	return c.Accounts.DropTokens(ctx, s.Clusters.ServerID, token)
}

// otherServers lists the other dodos that have an account in a cluster.
func (s *Service) otherServers(ctx context.Context, c *clusters.Cluster) ([]string, error) {
	ids, err := c.Accounts.Servers(ctx)
	return slices.DeleteFunc(ids, func(id string) bool { return id == s.Clusters.ServerID }), err
}

// checkCallback does not fail for want of a callback endpoint, as all else works without one.
func (s *Service) checkCallback(ctx context.Context, run *task.Run, c *clusters.Cluster) error {
	callback, err := s.Clusters.UpdateCallback(ctx, c, true)
	if err != nil {
		return err
	}
	run.Note(cmp.Or(callback.Problem, "it does, at "+callback.Addr.String()))
	return nil
}

// checkRelay does not fail either. It waits for a Traefik that has been given the agent's addresses, and restarts.
func (s *Service) checkRelay(ctx context.Context, run *task.Run, c *clusters.Cluster) error {
	// The probe goes to dodo by that way.
	if _, err := s.Clusters.UpdateCallback(ctx, c, true); err != nil {
		return err
	}
	byK3s, err := c.K3s.InstallsTraefik(ctx)
	if err != nil {
		return err
	}
	var patience time.Duration
	if byK3s || !c.Ingress.Controller().Foreign {
		patience = traefikRestart
	}
	run.Await("", false)
	status, err := s.Relay.AwaitTrust(ctx, c, patience)
	run.Note(status.String())
	return err
}

func (s *Service) activate(ctx context.Context, _ *task.Run, c *clusters.Cluster) error {
	if err := s.Clusters.UpdateNetwork(ctx, c); err != nil {
		return err
	}
	if err := s.installMissingApps(ctx, c.Name); err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		store.Clusters.Edit(tx, c.Name, func(record *store.Cluster) {
			record.Bootstrap, record.Restored = clusters.BootstrapVersion, false
		})
		s.startEnvs(tx, c.Name)
		tx.AfterCommit(c.SetReady)
		return nil
	})
}

// installMissingApps starts a job for whatever infrastructure apps a cluster lacks.
func (s *Service) installMissingApps(ctx context.Context, cluster string) error {
	ws, err := s.Changes.Open(ctx, target.Fleet)
	if err != nil {
		return err
	}
	defer ws.Unlock()
	planned, err := s.Changes.PlanAccepted(ctx, ws, ws.Head.Clone(), plan.CatchUp{Cluster: cluster})
	if err != nil || len(planned.Clusters) == 0 {
		return err
	}
	commit, err := s.Changes.CommitGenerated(ws, planned.Tree, audit.SystemUser)
	if err != nil {
		return err
	}
	title := "Install the infrastructure apps of " + cluster
	return s.Changes.AcceptOwn(change.Change{Plan: planned, Commit: commit, Title: title}, strings.ToLower(title))
}
