package provision

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"dodo/deploy/selector"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/guard"
	"dodo/store/util/text"
)

// The infra repository is worked on as if it were an environment whose domain is
// the base domain, so that commands, pushes, history and secrets are the same code.

// InfraName is that repository's, and the scope of its jobs.
const InfraName = "infra"

const infraRevision = "infra-revision"

//go:embed infra_readme.md
var infraReadme []byte

// infraEnv has a Cluster if it stands for one cluster's apps, and none for the fleet's.
func (s *Service) infraEnv(tx *store.Tx, cluster string) store.Env {
	revision, _ := store.Settings.Get(tx, infraRevision)
	return store.Env{ID: InfraName, Name: InfraName, Domain: s.config.BaseDomain, Cluster: cluster, State: store.EnvReady, Revision: revision}
}

// latest returns an environment as it is in tx.
func (s *Service) latest(tx *store.Tx, env store.Env) store.Env {
	if env.ID == InfraName {
		return s.infraEnv(tx, env.Cluster)
	}
	now, _ := store.Envs.Get(tx, env.Name)
	return now
}

// Infra turns the actor to infrastructure. Where an operation takes an
// environment, it then takes a cluster, a selector, or InfraName for the whole.
func (a *Actor) Infra() *Actor {
	a.infra = true
	return a
}

func (a *Actor) infraIn(tx *store.Tx, target string) (store.Env, error) {
	if err := a.needAdmin(tx); err != nil {
		return store.Env{}, err
	}
	if a.about(envRef{InfraName, InfraName}); target == InfraName {
		return a.infraEnv(tx, ""), nil
	}
	if selector.IsSelector(target) {
		_, err := selector.Matches(target, nil)
		return a.infraEnv(tx, ""), err
	}
	_, err := findCluster(tx, target)
	return a.infraEnv(tx, target), err
}

// NeedCluster refuses all but the name of one cluster.
func (a *Actor) NeedCluster(name string) error {
	return a.store.View(func(tx *store.Tx) error {
		_, err := findCluster(tx, name)
		return cmp.Or(a.needAdmin(tx), err)
	})
}

func findCluster(tx *store.Tx, name string) (store.Cluster, error) {
	record, ok := store.Clusters.Get(tx, name)
	if !ok {
		return record, fmt.Errorf("there is no cluster %q%s; list them with: ssh dodo cluster list", text.Shorten(name, 60), text.Suggest(name, store.Clusters.Keys(tx, "")))
	}
	return record, nil
}

// matching lists the clusters that a name or selector means.
func matching(tx *store.Tx, target string) []store.Cluster {
	return slices.DeleteFunc(store.Clusters.List(tx, ""), func(record store.Cluster) bool {
		selected, _ := selector.Matches(target, record.Labels) // a name is no selector
		return record.Leaving || !selected && record.Name != target
	})
}

// createInfra gives the repository its first commit.
func (s *Service) createInfra() error {
	if _, ok, err := store.Settings.Read(s.store, infraRevision); ok || err != nil {
		return err
	}
	r := s.repos.Get(InfraName)
	v, err := s.vault(store.Env{ID: InfraName})
	if err = cmp.Or(err, r.Init()); err != nil {
		return err
	}
	tree, err := headTree(r)
	if err != nil {
		return err
	}
	tree.Write("README.md", infraReadme)
	tree.Write(recipientPath, []byte(v.recipient()+"\n"))
	commit, err := r.Commit(tree, s.author(systemUser), "Describe the infra repository")
	if err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Tx) error {
		store.Settings.Put(tx, infraRevision, commit)
		store.Outcomes.Put(tx, store.Key(InfraName, commit), store.Outcome{User: systemUser})
		return nil
	})
}

// fleetApps stands in for the records of the fleet's files, which belong to no one cluster.
func fleetApps(tx *store.Tx, tree *repo.Tree) map[string]store.App {
	known := map[string]store.App{}
	names, _ := appNames(site{}.appDir(), tree) // the tree has been accepted
	for _, name := range names {
		known[name] = store.App{Name: name, Desired: store.Revision{Hash: tree.Commit}}
	}
	for _, record := range store.Apps.Scan(tx, infraApps) {
		if _, ok := known[record.Name]; ok && record.Desired.Clusters != "" && known[record.Name].Error == "" {
			known[record.Name] = record
		}
	}
	return known
}

// checkTarget keeps a command for one cluster, or for some, from changing others.
func (ws *workspace) checkTarget(tree *repo.Tree, name, target string) error {
	if !ws.site.isInfra() || ws.site.fileOf(tree, name) != (site{}).appPath(name) {
		return nil
	}
	selector, err := selectorOf(tree, name)
	if err == nil && selector != target {
		return fmt.Errorf("%s is an app of all clusters that match %s; give that in place of %s, or push a file of its own to clusters/CLUSTER/apps", name, selector, target)
	}
	return err
}

// InfraApps lists the apps of the clusters that a name or selector means.
func (a *Actor) InfraApps(ctx context.Context, target string) (list []App, err error) {
	sites := map[string]store.Env{}
	err = a.Infra().viewEnv(target, store.Admin, func(tx *store.Tx, _ store.Env) error {
		for _, record := range matching(tx, target) {
			sites[record.Name] = a.infraEnv(tx, record.Name)
		}
		return nil
	})
	names := slices.Sorted(maps.Keys(sites))
	each := make([][]App, len(names))
	sideBySide(names, func(i int) { each[i], _ = a.appViews(ctx, sites[names[i]]) }) // the store was read a moment ago
	return slices.Concat(each...), err
}

// sideBySide keeps a cluster that is slow to answer from adding to another's time.
func sideBySide[T any](items []T, fn func(i int)) {
	var all sync.WaitGroup
	for i := range items {
		all.Go(func() {
			defer guard.Catch(new(error))
			fn(i)
		})
	}
	all.Wait()
}

// settleInfra gives a cluster that has become ready whatever apps it lacks.
func (s *Service) settleInfra(ctx context.Context, cluster string) error {
	ws, err := s.openWorkspace(ctx, store.Env{ID: InfraName, Name: InfraName})
	if err != nil {
		return err
	}
	defer ws.unlock()
	ws.behindOn = cluster
	c, err := s.plan(ctx, ws, ws.head.Clone(), planOptions{accepted: true})
	if err != nil || len(c.parts) == 0 {
		return err
	}
	if err := s.commitGenerated(ws, &c, systemUser); err != nil {
		return err
	}
	c.title = "Install the infrastructure apps of " + cluster
	return s.store.Update(func(tx *store.Tx) error {
		job, err := s.accept(tx, systemUser, c)
		auditOwn(tx, ws.site.env, strings.ToLower(c.title), job)
		return err
	})
}
