package plan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"dodo/deploy/selector"
	"dodo/provision/appspec"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/yamldoc"
)

// SelectorOf returns the clusters that one of the fleet's apps is for.
func SelectorOf(tree *repo.Tree, name string) (string, error) {
	file, err := appspec.ReadFile(tree, target.AppPath(target.Fleet, name))
	if err != nil {
		return "", err
	}
	if file.Clusters == "" {
		return "", file.Doc.Wrap(nil, errs.Invalid.Errorf("clusters is missing").
			Hint("add a line such as `clusters: all` or `clusters: region=eu`"))
	}
	if _, err := selector.Matches(file.Clusters, nil); err != nil {
		return "", file.Doc.Wrap([]string{"clusters"}, err)
	}
	return file.Clusters, nil
}

// clusterInput is a cluster with what its own plan starts from.
type clusterInput struct {
	record store.Cluster
	input  Input
}

// planInfra plans each cluster as a target of its own.
func (p *planning) planInfra(ctx context.Context, at target.Infra) []error {
	all, err := p.clusterInputs(at)
	shared, mistakes := target.AppNames(target.Fleet, p.Tree)
	mistakes = slices.Concat(mistakes, []error{err}, p.checkClusterFolders(all))
	selectors := map[string]string{}
	for _, name := range shared {
		selectors[name], err = SelectorOf(p.Tree, name)
		mistakes = append(mistakes, err)
	}
	for _, c := range all {
		part := p.begin(c.input, p.changed)
		mistakes = append(mistakes, part.planCluster(ctx, c.record, selectors)...)
		maps.Copy(p.plan.Summaries, part.plan.Summaries)
		if len(part.plan.Install)+len(part.plan.Amend)+len(part.plan.Remove) > 0 {
			p.plan.Clusters = append(p.plan.Clusters, part.plan)
		}
	}
	// A file that no cluster matches yet must be sound when one does.
	unused := slices.DeleteFunc(shared, func(name string) bool {
		isChanged := slices.Contains(p.changed, target.AppPath(target.Fleet, name))
		return selectors[name] == "" || p.plan.Summaries[name].Objects != nil || !isChanged
	})
	alone := p.Input
	alone.Target, alone.Apps, alone.Intent = target.Infra{Commit: at.Commit}, nil, nil
	for _, c := range p.begin(alone, p.changed).load(ctx, unused) {
		mistakes = append(mistakes, c.err)
	}
	return mistakes
}

func (p *planning) clusterInputs(at target.Infra) (all []clusterInput, err error) {
	err = p.Store.View(func(tx *store.Tx) error {
		for _, record := range p.plannedClusters(tx) {
			in := p.Input
			in.Target = target.Infra{ClusterName: record.Name, Commit: at.Commit}
			in.Apps, in.Intent = target.AppsByName(tx, in.Target), p.intentFor(tx, in.Target)
			// An app of which only the data is left has no record.
			if purge, ok := in.Intent.(Purge); ok && in.Apps[purge.App].Name == "" {
				in.Apps[purge.App] = store.App{Name: purge.App}
			}
			all = append(all, clusterInput{record, in})
		}
		return nil
	})
	return all, err
}

// plannedClusters lists the clusters as they are about to be.
func (p *planning) plannedClusters(tx *store.Tx) []store.Cluster {
	var changed store.Cluster
	switch intent := p.Intent.(type) {
	case AddCluster:
		changed = intent.Record
	case ChangeCluster:
		changed = intent.Record
	}
	records := slices.DeleteFunc(store.Clusters.List(tx, ""), func(r store.Cluster) bool {
		return r.Leaving || r.Name == changed.Name
	})
	if changed.Name != "" && !changed.Leaving {
		records = append(records, changed)
	}
	return records
}

// intentFor returns what the command wants of one cluster.
func (p *planning) intentFor(tx *store.Tx, cluster target.Target) Intent {
	if pending, ok := store.InfraPending.Get(tx, cluster.Cluster()); ok && p.Accepted {
		return IntentOf(pending)
	}
	if p.Intent == nil || p.Intent.app() == "" || p.Target.Cluster() == cluster.Cluster() {
		return p.Intent
	}
	// A command for one cluster is not for another, nor one for a selector for a cluster with a file of its own.
	if p.Target.Cluster() != "" || p.Tree.Has(target.AppPath(cluster, p.Intent.app())) {
		return nil
	}
	return p.Intent
}

func (p *planning) checkClusterFolders(all []clusterInput) (mistakes []error) {
	for _, path := range p.changed {
		parts := strings.Split(path, "/")
		if parts[0] != "clusters" || len(parts) < 3 || !p.Tree.Has(path) || !strings.Contains(path, ".y") {
			continue
		}
		name := parts[1]
		if !slices.ContainsFunc(all, func(c clusterInput) bool { return c.record.Name == name }) {
			cause := errs.NotFound.Errorf("there is no cluster %q", name).Hint("add it first, with `cluster add`")
			mistakes = append(mistakes, yamldoc.InFile(path, cause))
		} else if parts[2] != "apps" {
			mistakes = append(mistakes, target.IgnoredFile(target.Infra{ClusterName: name}, path))
		}
	}
	return mistakes
}

func (p *planning) planCluster(ctx context.Context, record store.Cluster, selectors map[string]string) []error {
	names, mistakes := target.AppNames(p.Target, p.Tree)
	for _, name := range slices.Sorted(maps.Keys(selectors)) {
		if selected, _ := selector.Matches(selectors[name], record.Labels); selected && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	_, failures := p.planApps(ctx, names, names)
	mistakes = append(mistakes, failures...)
	if errors.Join(mistakes...) != nil {
		return mistakes
	}
	mistakes = p.checkNeeds(names)
	for _, name := range p.plan.Remove {
		mistakes = append(mistakes, p.checkRemovable(record, p.Apps[name]))
	}
	return mistakes
}

func (p *planning) checkRemovable(cluster store.Cluster, app store.App) error {
	if app.Name == target.IngressApp && !cluster.IngressForeign {
		return errs.Conflict.
			Errorf("%s serves every website of cluster %s, and cannot be removed", app.Name, cluster.Name)
	}
	if !app.Applied.GivesStorage {
		return nil
	}
	return p.Store.View(func(tx *store.Tx) error {
		for _, env := range target.EnvsOn(tx, cluster.Name) {
			if mayHaveVolumes(tx, env) {
				return errs.Conflict.
					Errorf("%s may hold the volumes of the environment %s, which would go with it", app.Name, env.Name).
					Hint("back up and purge its apps first")
			}
		}
		return nil
	})
}

func mayHaveVolumes(tx *store.Tx, env store.Env) bool {
	all := store.Key(env.Name, "")
	return slices.ContainsFunc(store.Apps.List(tx, all), store.App.IsStateful) ||
		slices.ContainsFunc(store.Kept.List(tx, all), func(kept store.KeptData) bool { return kept.Volumes })
}
