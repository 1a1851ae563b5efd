package clusterops

import (
	"context"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/deploy"
	"dodo/deploy/selector"
	"dodo/provision/appedit"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// Add asks to register a cluster, or to renew its credentials.
type Add struct {
	Settings
	Candidate
	// With are catalogue apps for it, and Set their inputs, as APP.KEY=VALUE.
	With, Set []string
	// agent is set for a cluster that joins by itself, and redeem then spends its invitation.
	agent  *store.Agent
	redeem func(*store.Tx) error
}

// Add checks a cluster, registers it, and starts its bootstrap.
func (s *Service) Add(ctx context.Context, actor *authz.Actor, req Add) (jobs.Job, error) {
	if err := actor.NeedAdmin(); err != nil {
		return jobs.Job{}, err
	}
	givesStorage, err := s.checkRequest(req.Name, req.With)
	if err != nil {
		return jobs.Job{}, err
	}
	req.NoStorage = req.NoStorage || givesStorage
	found, err := s.inspectCandidate(ctx, req.Candidate)
	if err != nil {
		return jobs.Job{}, err
	}
	if err := found.check.Err(); err != nil {
		return jobs.Job{}, err
	}
	if s.Clusters.Get(req.Name) == nil {
		return s.register(ctx, actor, req, found)
	}
	return s.renew(ctx, actor, req, found)
}

// checkRequest checks a new cluster's name and apps, and reports whether one of those gives it storage.
func (s *Service) checkRequest(name string, with []string) (givesStorage bool, err error) {
	if name == selector.All {
		return false, errs.Invalid.Errorf("all stands for every cluster").Hint("choose another name")
	}
	if err := apps.CheckName("cluster", name); err != nil {
		return false, err
	}
	for _, app := range with {
		chart, err := s.Catalog.Find(apps.Infra, app)
		if err != nil {
			return false, err
		}
		givesStorage = givesStorage || chart.GivesStorage()
	}
	return givesStorage, nil
}

// renew leaves a registered cluster its address and token until dodo's account is seen to work at the new one.
func (s *Service) renew(ctx context.Context, actor *authz.Actor, req Add, found inspection) (jobs.Job, error) {
	trial, err := deploy.Connect(req.Name, found.kubeconfig, nil, nil)
	if err != nil {
		return jobs.Job{}, err
	}
	defer trial.Kube.Close()
	kubeconfig, token, err := createAccount(ctx, trial, s.Clusters.ServerID)
	if err != nil {
		return jobs.Job{}, errs.Unavailable.Errorf(
			"dodo cannot work as its own account at %s, so %s stays as it was: %s",
			found.check.Server, req.Name, requestFailure(err))
	}
	found.kubeconfig = kubeconfig
	job, err := s.register(ctx, actor, req, found)
	if err != nil {
		trial.Accounts.DropToken(ctx, token)
	}
	return job, err
}

func createAccount(ctx context.Context, c *deploy.Cluster, server string) (kubeconfig []byte, token string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := c.Tenancy.Prepare(ctx); err != nil {
		return nil, "", err
	}
	return c.Accounts.Create(ctx, server)
}

func (s *Service) register(ctx context.Context, actor *authz.Actor, req Add, found inspection) (jobs.Job, error) {
	resolve := func(charts source.Finder) {
		for _, name := range req.With {
			if !charts.Tree.Has(target.AppPath(target.Infra{ClusterName: req.Name}, name)) {
				appedit.PrefetchNew(ctx, charts, appedit.Settings{Source: name})
			}
		}
	}
	edit := func(draft *change.Draft) error {
		record, err := s.plannedRecord(req, found.Identity)
		if err != nil {
			return err
		}
		draft.Message, draft.Intent = "Add cluster "+req.Name, plan.AddCluster{Record: record}
		draft.Extra = change.Extra{
			Record:  func(tx *store.Tx) error { return s.recordAdded(tx, record, found, req) },
			Arrange: leadingWith(bootstrapTasks(record)),
			Started: func(tx *store.Tx, job string) {
				store.Clusters.Edit(tx, req.Name, func(record *store.Cluster) { record.Job = job })
			},
		}
		return s.addApps(ctx, draft.For(target.Infra{ClusterName: req.Name}), req)
	}
	cmd := change.Command{Target: target.AllInfra, Options: req.Options, Resolve: resolve, Edit: edit}
	return s.Changes.Apply(ctx, actor, cmd)
}

// plannedRecord returns a cluster as it is about to be.
func (s *Service) plannedRecord(req Add, identity string) (record store.Cluster, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		record, _ = store.Clusters.Get(tx, req.Name)
		return checkUnique(tx, req.Name, identity)
	})
	if err != nil {
		return record, err
	}
	if record.Leaving {
		return record, errs.Conflict.Errorf("%s is being removed", req.Name).
			Hint("finish that first: ssh dodo cluster remove %s --force", req.Name)
	}
	record.Name, record.Agent = req.Name, req.agent
	return req.applyTo(record)
}

func (s *Service) recordAdded(tx *store.Tx, planned store.Cluster, found inspection, req Add) error {
	if req.redeem != nil {
		if err := req.redeem(tx); err != nil {
			return err
		}
	}
	tx.Seal(clusters.KubeconfigName(planned.Name), found.kubeconfig)
	s.recordSettings(tx, planned)
	store.Clusters.Edit(tx, planned.Name, func(record *store.Cluster) {
		if record.Identity != found.Identity {
			record.Bootstrap, record.Restored = 0, record.Identity != ""
		}
		record.Identity, record.Borrowed, record.TakeOver = found.Identity, true, req.Force
		record.Agent = planned.Agent
	})
	return s.Clusters.Reconnect(tx, planned.Name)
}

// addApps gives a cluster the apps of --with, or changes the inputs of those that it has.
func (s *Service) addApps(ctx context.Context, draft *change.Draft, req Add) error {
	inputs := map[string][]string{}
	for _, typed := range req.Set {
		app, assignment, _ := strings.Cut(typed, ".")
		if !slices.Contains(req.With, app) {
			return errs.Invalid.Errorf("a --set names no app of --with").
				Hint("write it like --with longhorn --set longhorn.replicas=1")
		}
		inputs[app] = append(inputs[app], assignment)
	}
	for _, name := range req.With {
		if err := s.addApp(ctx, draft, name, inputs[name]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) addApp(ctx context.Context, draft *change.Draft, name string, inputs []string) error {
	if !draft.Tree.Has(target.AppPath(draft.Target, name)) {
		_, err := s.Editors.Add(ctx, draft, name, appedit.Settings{Source: name, Set: inputs})
		return err
	}
	app, err := s.Editors.Open(ctx, draft, name, store.Revision{})
	if err != nil {
		return err
	}
	return app.Apply(ctx, appedit.Settings{Set: inputs})
}
