package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/deploy"
	"dodo/deploy/selector"
	"dodo/store"
	"dodo/store/repo"
)

// NewCluster asks to register a cluster, or to renew its credentials.
type NewCluster struct {
	ClusterSettings
	Candidate
	// With are catalogue apps for it, and Set their inputs, as APP.KEY=VALUE.
	With, Set []string
}

// AddCluster checks a cluster, registers it, and starts its bootstrap.
func (a *Actor) AddCluster(ctx context.Context, req NewCluster) (job Job, err error) {
	if err := cmp.Or(a.store.View(a.needAdmin), checkClusterName(req.Name)); err != nil {
		return job, err
	}
	for _, name := range req.With {
		chart, err := a.catalog.Find(apps.Infra, name)
		if err != nil {
			return job, err
		}
		req.NoStorage = req.NoStorage || chart.GivesStorage()
	}
	check, kubeconfig, err := a.checkCandidate(ctx, req.Candidate)
	if err = cmp.Or(err, check.Err()); err != nil {
		return job, err
	}
	if a.cluster(req.Name) == nil {
		return a.registerCluster(ctx, req, check, kubeconfig)
	}
	// A registered cluster keeps its address and token until dodo's account is seen to work at the new one.
	trial, err := deploy.Connect(req.Name, kubeconfig, nil)
	if err != nil {
		return job, err
	}
	defer trial.Kube.Close()
	kubeconfig, token, err := tryAccount(ctx, trial, a.id)
	if err != nil {
		return job, fmt.Errorf("dodo cannot work as its own account at %s, so %s stays as it was: %s",
			check.Server, req.Name, requestFailure(err))
	}
	job, err = a.registerCluster(ctx, req, check, kubeconfig)
	if err != nil {
		trial.Accounts.DropToken(ctx, token)
	}
	return job, err
}

func tryAccount(ctx context.Context, c *deploy.Cluster, server string) (kubeconfig []byte, token string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := c.Tenancy.Prepare(ctx); err != nil {
		return nil, "", err
	}
	return c.Accounts.Create(ctx, server)
}

func (a *Actor) registerCluster(ctx context.Context, req NewCluster, check Check, kubeconfig []byte) (Job, error) {
	return a.Infra().edit(ctx, InfraName, req.Options, func(ws *workspace, tree *repo.Tree) (string, error) {
		record, _, err := store.Clusters.Read(a.store, req.Name)
		if record.Name = req.Name; err == nil {
			err = a.store.View(func(tx *store.Tx) error { return checkUnique(tx, req.Name, check.identity) })
		}
		if record.Leaving && err == nil {
			err = fmt.Errorf("%s is being removed; finish that first: ssh dodo cluster remove %[1]s --force", req.Name)
		}
		if err = cmp.Or(err, req.apply(&record)); err != nil {
			return "", err
		}
		ws.cluster, ws.behindOn, ws.first = &record, req.Name, bootstrapTree(req.Name)
		ws.also = func(tx *store.Tx) error {
			tx.Seal(kubeconfigName(req.Name), kubeconfig)
			err := a.storeSettings(tx, record, func(r *store.Cluster) {
				if r.Borrowed, r.TakeOver = true, req.Force; r.Identity != check.identity {
					r.Bootstrap, r.Restored = 0, r.Identity != ""
				}
				r.Identity = check.identity
			})
			return errors.Join(err, a.reconnect(tx, req.Name))
		}
		return "Add cluster " + req.Name, a.addWith(ctx, ws, tree, req)
	})
}

func checkClusterName(name string) error {
	if name == selector.All {
		return errors.New("all stands for every cluster; choose another name")
	}
	return apps.CheckName("cluster", name)
}

func (a *Actor) addWith(ctx context.Context, ws *workspace, tree *repo.Tree, req NewCluster) error {
	inputs := map[string][]string{}
	for _, typed := range req.Set {
		app, assignment, _ := strings.Cut(typed, ".")
		if inputs[app] = append(inputs[app], assignment); !slices.Contains(req.With, app) {
			return errors.New("a --set names no app of --with; write it like --with longhorn --set longhorn.replicas=1")
		}
	}
	own := *ws
	own.site.cluster = req.Name
	for _, name := range req.With {
		if !tree.Has(own.site.appPath(name)) {
			if _, err := a.addApp(ctx, &own, tree, name, AppSettings{Source: name, Set: inputs[name]}); err != nil {
				return err
			}
			continue
		}
		current, err := a.finder(&own, tree).open(ctx, name, store.Revision{})
		if err == nil {
			err = editor{app: current, service: a.Service, tree: tree}.apply(AppSettings{Set: inputs[name]})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
