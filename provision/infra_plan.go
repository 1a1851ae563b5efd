package provision

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/deploy/selector"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/yamldoc"
)

func selectorOf(tree *repo.Tree, name string) (string, error) {
	path := site{}.appPath(name)
	data, err := tree.Read(path)
	if err != nil {
		return "", err
	}
	file, err := apps.Parse(path, data)
	if err != nil {
		return "", err
	}
	if _, err := selector.Matches(file.Clusters, nil); file.Clusters == "" {
		return "", file.Doc.Errorf(nil, "clusters is missing; add a line such as `clusters: all` or `clusters: region=eu`")
	} else if err != nil {
		return "", file.Doc.Errorf([]string{"clusters"}, "%v", err)
	}
	return file.Clusters, nil
}

// planInfra plans each cluster as a site of its own, into c.parts.
func (s *Service) planInfra(ctx context.Context, ws *workspace, c *change, changed []string, opts planOptions) []error {
	var records []store.Cluster
	var pending map[string]store.Pending
	known := map[string]map[string]store.App{}
	err := s.store.View(func(tx *store.Tx) error {
		records = slices.DeleteFunc(store.Clusters.List(tx, ""), func(r store.Cluster) bool { return r.Leaving || ws.cluster != nil && r.Name == ws.cluster.Name })
		if ws.cluster != nil && !ws.cluster.Leaving {
			records = append(records, *ws.cluster)
		}
		pending = maps.Collect(store.InfraPending.Scan(tx, ""))
		for _, record := range records {
			known[record.Name] = knownApps(tx, siteRef{Cluster: record.Name})
		}
		return nil
	})
	fleet, errs := appNames(site{}.appDir(), c.tree)
	errs = append(append(errs, err), checkClusterFolders(c.tree, changed, known)...)
	selectors := map[string]string{}
	for _, name := range fleet {
		if selectors[name], err = selectorOf(c.tree, name); err != nil {
			errs = append(errs, err)
		}
	}
	parts, failures := make([]change, len(records)), make([][]error, len(records))
	for i, record := range records {
		sub := *ws
		sub.site.cluster, sub.site.env.Cluster, sub.known = record.Name, record.Name, known[record.Name]
		// A command for one cluster is not for another, nor one for a selector for a cluster with a file of its own.
		if ws.site.cluster != record.Name && (ws.site.cluster != "" || c.tree.Has(sub.site.appPath(ws.again))) {
			sub.again, sub.purge = "", false
		}
		if p, ok := pending[record.Name]; ok && opts.accepted {
			sub.again, sub.purge, sub.givesUp = p.App, p.Purge, p.GivesUp
		}
		// An app of which only the data is left has no record.
		if _, ok := sub.known[sub.again]; !ok && sub.again != "" && sub.purge {
			sub.known[sub.again] = store.App{Name: sub.again}
		}
		parts[i], failures[i] = s.planCluster(ctx, &sub, record, c.tree, selectors, opts)
	}
	for i, part := range parts {
		maps.Copy(c.objects, part.objects)
		if errs = append(errs, failures[i]...); len(part.install)+len(part.amend)+len(part.remove) > 0 {
			c.parts = append(c.parts, part)
		}
	}
	// A file that no cluster matches yet must be sound when one does.
	unused := slices.DeleteFunc(fleet, func(name string) bool {
		return selectors[name] == "" || c.objects[name] != nil || !slices.Contains(changed, site{}.appPath(name))
	})
	alone := workspace{site: siteOf(ws.site.env), known: map[string]store.App{}, staged: ws.staged}
	alone.site.cluster = ""
	_, more := s.loadAll(ctx, &alone, c.tree, unused, opts)
	return append(errs, more...)
}

func checkClusterFolders(tree *repo.Tree, changed []string, clusters map[string]map[string]store.App) (errs []error) {
	for _, path := range changed {
		if parts := strings.Split(path, "/"); parts[0] == "clusters" && len(parts) > 2 && tree.Has(path) && strings.Contains(path, ".y") {
			if clusters[parts[1]] == nil {
				errs = append(errs, &yamldoc.Error{File: path, Line: 1, Cause: fmt.Sprintf("there is no cluster %q; add it first, with `cluster add`", parts[1])})
			} else if parts[2] != "apps" {
				errs = append(errs, &yamldoc.Error{File: path, Line: 1, Cause: fmt.Sprintf("dodo would ignore this file; an app's file is named clusters/%s/apps/NAME.yaml", parts[1])})
			}
		}
	}
	return errs
}

func (s *Service) planCluster(ctx context.Context, ws *workspace, record store.Cluster, tree *repo.Tree, selectors map[string]string, opts planOptions) (change, []error) {
	names, errs := appNames(ws.site.appDir(), tree)
	for _, name := range slices.Sorted(maps.Keys(selectors)) {
		if selected, _ := selector.Matches(selectors[name], record.Labels); selected && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	c := change{site: ws.site, tree: tree, objects: map[string][]string{}}
	c.again, c.purge, c.givesUp = ws.again, ws.purge, ws.givesUp
	_, failures := s.planApps(ctx, ws, &c, names, names, opts)
	if errs = append(errs, failures...); slices.ContainsFunc(errs, func(err error) bool { return err != nil }) {
		return c, errs
	}
	c.needs = map[string][]string{}
	for name, app := range ws.known {
		c.needs[name] = app.Desired.Needs
	}
	for _, target := range c.install {
		c.needs[target.App] = target.Revision.Needs
	}
	for _, name := range names {
		for _, needed := range c.needs[name] {
			if !slices.Contains(names, needed) {
				errs = append(errs, fmt.Errorf("%s needs %s, which cluster %s would not have; keep or install that one, or remove %[1]s first", name, needed, record.Name))
			}
		}
		if depth(c.needs, name, nil) < 0 {
			return c, append(errs, fmt.Errorf("%s needs itself, by way of %s; remove one of these needs", name, strings.Join(c.needs[name], " or ")))
		}
	}
	for _, name := range c.remove {
		errs = append(errs, s.checkRemovable(record, ws.known[name]))
	}
	return c, errs
}

func (s *Service) checkRemovable(cluster store.Cluster, app store.App) error {
	if app.Name == ingressApp && !cluster.IngressForeign {
		return fmt.Errorf("%s serves every website of cluster %s, and cannot be removed", app.Name, cluster.Name)
	}
	if !app.Applied.GivesStorage {
		return nil
	}
	return s.store.View(func(tx *store.Tx) error {
		for _, env := range envsOn(tx, cluster.Name) {
			all := store.Key(env.Name, "")
			if slices.ContainsFunc(store.Apps.List(tx, all), store.App.IsStateful) || slices.ContainsFunc(store.Kept.List(tx, all), func(left store.KeptData) bool { return left.Volumes }) {
				return fmt.Errorf("%s may hold the volumes of the environment %s, which would go with it; back up and purge its apps first", app.Name, env.Name)
			}
		}
		return nil
	})
}

// depth is the length of the longest chain of needs from an app, or -1 if that has a loop.
func depth(needs map[string][]string, name string, above []string) (deepest int) {
	if slices.Contains(above, name) {
		return -1
	}
	for _, needed := range needs[name] {
		below := depth(needs, needed, append(above, name))
		if below < 0 {
			return -1
		}
		deepest = max(deepest, below+1)
	}
	return deepest
}

// infraTasks has one for each cluster, so that one that is down holds up no other.
func (c change) infraTasks(tx *store.Tx) (tasks []*task.Task) {
	for _, part := range c.parts {
		tasks = append(tasks, task.Together("Infrastructure apps of "+part.site.cluster, part.ordered(tx)...))
	}
	if len(tasks) == 1 && c.first == nil {
		return tasks[0].Tasks
	}
	return tasks
}

// ordered puts the tasks of apps that need one another in a row, and leaves the rest side by side.
func (c change) ordered(tx *store.Tx) (tasks []*task.Task) {
	names := slices.Clone(c.remove)
	for _, target := range c.install {
		names = append(names, target.App)
	}
	for _, m := range c.amend {
		names = append(names, m.App)
	}
	type ranked struct {
		rank int
		task *task.Task
	}
	var row []ranked
	for i, t := range c.tasks(tx) {
		rank := depth(c.needs, names[i], nil)
		if i < len(c.remove) {
			rank = -1 - rank
		} else if outside := slices.DeleteFunc(slices.Clone(c.needs[names[i]]), func(n string) bool { return slices.Contains(names, n) }); len(outside) > 0 {
			t.Tasks = slices.Insert(t.Tasks, 0, awaitNeedsStep.Step("Wait for "+strings.Join(outside, " and "), needsArgs{c.site.ref(), outside}))
		}
		if len(c.needs[names[i]]) > 0 || slices.ContainsFunc(names, func(other string) bool { return slices.Contains(c.needs[other], names[i]) }) {
			row = append(row, ranked{rank, t})
		} else {
			tasks = append(tasks, t)
		}
	}
	slices.SortStableFunc(row, func(a, b ranked) int { return a.rank - b.rank })
	inOrder := task.Sequence("In the order of their needs")
	for _, r := range row {
		inOrder.Tasks = append(inOrder.Tasks, r.task)
	}
	if len(row) > 1 {
		return append(tasks, inOrder)
	}
	return append(tasks, inOrder.Tasks...)
}

const awaitNeedsStep task.Kind[needsArgs] = "infra.await-needs"

type needsArgs struct {
	siteRef
	Apps []string `json:"apps"`
}

// awaitNeeds waits for apps that another job installs.
func (s *Service) awaitNeeds(_ context.Context, _ *task.Run, args needsArgs) error {
	wake := s.infraApplied.after(time.Minute)
	for _, name := range args.Apps {
		record, _, err := store.Apps.Read(s.store, args.appKey(name))
		switch {
		case err != nil:
			return err
		case record.Applied.Hash != "":
		case s.engine.Claimed(args.appClaim(name)):
			return task.Wait(fmt.Sprintf("%s is not ready yet; job %s installs it", name, record.Job), wake)
		default:
			return fmt.Errorf("%s is not installed; see why with: ssh dodo infra status %s %[1]s", name, args.Cluster)
		}
	}
	return nil
}

// checkKind refuses what only the other kind of app can have.
func (a *app) checkKind() error {
	given := map[string]bool{"clusters": a.Clusters != "", "needs": a.Needs != nil}
	cause := "%s is for infrastructure apps; remove this line"
	if a.site.isInfra() {
		given = map[string]bool{
			"websites": len(a.WebsitesWith(a.chart)) > 0, "ports": len(a.PortsWith(a.chart)) > 0, "network": a.Network != "", "auth": a.Auth != "",
			"groups": a.Groups != nil, "oidc": a.OIDC != nil, "clusters": a.Clusters != "" && a.path != site{}.appPath(a.name),
		}
		cause = "an infrastructure app has no %s in this folder; remove it"
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if given[key] {
			return a.Doc.Errorf([]string{key}, cause, key)
		}
	}
	return nil
}
