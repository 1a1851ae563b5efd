// Package plan checks a tree of files, whether a command or a push has made it, and works out what it asks of the
// cluster: which apps to install, amend and remove, and the tasks that do that. It changes nothing.
package plan

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"dodo/apps/builtin/dns"
	"dodo/deploy/render"
	"dodo/provision/appdata"
	"dodo/provision/appspec"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/release"
	"dodo/provision/secretfile"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/guard"
)

// maxReported is as many mistakes as anybody reads at once.
const maxReported = 10

// Planner makes plans.
type Planner struct {
	Store    *store.Store
	Engine   *task.Engine
	Renderer *render.Pool
	Clusters *clusters.Registry
	Domains  *domains.Service
	Sources  *source.Service
	Loader   *appspec.Loader
	Data     *appdata.Service
	Ports    release.PortRange
}

// Input is a tree that is to follow a snapshot's head.
type Input struct {
	target.Snapshot
	// Tree gains any secrets that its apps need generated.
	Tree   *repo.Tree
	Intent Intent
	// Role is that of whoever makes the change, and Charts what their sources have given. Charts may be nil.
	Role   store.Role
	Charts *source.Session
	// Accepted is for a commit that is on main already, so that nothing refuses it.
	Accepted bool
	// DryRun means that there is time to have the API server judge every object of a new app.
	DryRun bool
}

// Plan is what a commit asks of a target.
type Plan struct {
	Target target.Target
	Tree   *repo.Tree
	Intent Intent

	Install []target.AppRef
	Amend   []release.Amendment
	Remove  []string
	// Rebuild are releases that a cluster has lost, and that come back while a failed change goes on waiting.
	Rebuild []target.AppRef
	// Summaries are those of each app to install.
	Summaries map[string]Summary

	// Zone is set if the zone file has changed.
	Zone         *dns.File
	RepairPaused bool

	// Clusters are the plans of those that have work to do, in the infra repository.
	Clusters []Plan
	// needs are those of a cluster's apps.
	needs map[string][]string
}

// planning is the making of one plan.
type planning struct {
	*Planner
	Input
	changed []string
	plan    Plan
}

func (p *Planner) begin(in Input, changed []string) *planning {
	empty := Plan{Target: in.Target, Tree: in.Tree, Intent: in.Intent, Summaries: map[string]Summary{}}
	return &planning{Planner: p, Input: in, changed: changed, plan: empty}
}

// Plan checks a tree, and finds what it changes.
func (p *Planner) Plan(ctx context.Context, in Input) (Plan, error) {
	run := p.begin(in, in.Tree.Changed(in.Head))
	mistakes := secretfile.CheckFiles(p.Store, in.Target, in.Tree, run.changed)
	if slices.Contains(run.changed, domains.ZonePath) {
		zone, err := p.Domains.CheckZoneFile(in.Target, in.Tree, in.Accepted || is[RollBack](in.Intent))
		run.plan.Zone, mistakes = zone, append(mistakes, err)
	}
	switch at := in.Target.(type) {
	case target.Env:
		mistakes = append(mistakes, run.planEnv(ctx, at.Record)...)
	case target.Infra:
		mistakes = append(mistakes, run.planInfra(ctx, at)...)
	}
	if in.Accepted {
		return run.plan, nil
	}
	return run.plan, report(mistakes)
}

// report joins the first mistakes, each once, as several clusters may find the same.
func report(mistakes []error) error {
	var distinct []error
	seen := map[string]bool{}
	for _, err := range mistakes {
		if err != nil && !seen[err.Error()] && len(distinct) < maxReported {
			seen[err.Error()] = true
			distinct = append(distinct, errs.Invalid.Default(err))
		}
	}
	return errors.Join(distinct...)
}

// Prefetch gets from their sources the charts that a pushed tree will need, while the repository is not locked.
func (p *Planner) Prefetch(ctx context.Context, at target.Target, head, tree *repo.Tree, charts *source.Session) {
	var group errgroup.Group
	group.SetLimit(parallelApps)
	for _, path := range tree.Changed(head) {
		ref, isApp := target.AppOfFile(at, path)
		if !isApp {
			continue
		}
		group.Go(func() error {
			defer guard.Catch(new(error))
			file, err := appspec.ReadFile(tree, path)
			if err != nil {
				return err
			}
			record, err := target.ReadApp(p.Store, ref, head)
			if err != nil {
				return err
			}
			p.Sources.Finder(at, tree, charts).PrefetchFor(ctx, file, record.Desired)
			return nil
		})
	}
	_ = group.Wait() // the plan meets the same errors, and reports them
}
