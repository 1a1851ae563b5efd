package target

import (
	"cmp"
	"path"
	"slices"

	"dodo/apps"
	"dodo/deploy/selector"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// InfraRepository is the name of the repository that all clusters share, and the scope of its jobs.
	InfraRepository = "infra"
	// IngressApp is the infrastructure app that serves a cluster's websites. The bootstrap installs it.
	IngressApp = "traefik"

	// infraApps starts the key of every infrastructure app.
	infraApps = InfraRepository + ":"
	// infraRevision is the setting that holds the infra repository's Revision.
	infraRevision = "infra-revision"
)

// Infra is the infrastructure of one cluster or, with no ClusterName, of the fleet: all clusters, by selectors.
type Infra struct {
	ClusterName string
	// Commit is its Revision. Steps leave it empty, as each names its own.
	Commit string
}

// Fleet is the target whose files are for every cluster that their selectors match.
var Fleet = Infra{}

// LoadInfra returns the infrastructure of a cluster or, with none, of the fleet.
func LoadInfra(tx *store.Tx, cluster string) Infra {
	commit, _ := store.Settings.Get(tx, infraRevision)
	return Infra{ClusterName: cluster, Commit: commit}
}

// FindInfra returns the infrastructure that a command names.
func FindInfra(tx *store.Tx, name string) (Infra, error) {
	if name == InfraRepository {
		return LoadInfra(tx, ""), nil
	}
	if selector.IsSelector(name) {
		_, err := selector.Matches(name, nil)
		return LoadInfra(tx, ""), err
	}
	_, err := FindCluster(tx, name)
	return LoadInfra(tx, name), err
}

func (i Infra) Repository() string     { return InfraRepository }
func (i Infra) Scope() string          { return InfraRepository }
func (i Infra) Revision() string       { return i.Commit }
func (i Infra) Cluster() string        { return i.ClusterName }
func (i Infra) Domains() []string      { return nil }
func (i Infra) Kind() apps.Kind        { return apps.Infra }
func (i Infra) Ref() Ref               { return Ref{Cluster: i.ClusterName} }
func (i Infra) Claims() []task.Claim   { return nil }
func (i Infra) RepositoryApps() string { return infraApps }
func (i Infra) String() string         { return cmp.Or(i.ClusterName, "the fleet") }
func (i Infra) HistoryCommand() string { return "ssh dodo infra history" }
func (i Infra) HasNamespace() bool     { return true }
func (i Infra) HasRepository() bool    { return i.Commit != "" }

func (i Infra) Command(verb string) string {
	return "ssh dodo infra " + verb + " " + cmp.Or(i.ClusterName, selector.All)
}

func (i Infra) CatalogCommand(app string) string { return "ssh dodo infra catalog " + app }

func (i Infra) AppDir() string {
	if i.ClusterName == "" {
		return "apps/"
	}
	return path.Join("clusters", i.ClusterName, "apps") + "/"
}

// AppFile is the cluster's own file or, if it has none, the fleet's.
func (i Infra) AppFile(tree *repo.Tree, app string) string {
	own, shared := AppPath(i, app), AppPath(Fleet, app)
	if !tree.Has(own) && tree.Has(shared) {
		return shared
	}
	return own
}

func (i Infra) Reload(tx *store.Tx) (Target, error) { return LoadInfra(tx, i.ClusterName), nil }

func (i Infra) SetRevision(tx *store.Tx, commit string) {
	store.Settings.Put(tx, infraRevision, commit)
	store.InfraPending.DeleteAll(tx, "")
}

func (i Infra) SetPending(st *store.Store, pending store.Pending) error {
	stale := false
	err := st.View(func(tx *store.Tx) error {
		stale = len(store.InfraPending.Keys(tx, "")) > 0
		return nil
	})
	if err != nil || !stale && pending.App == "" {
		return err
	}
	return st.Update(func(tx *store.Tx) error {
		store.InfraPending.DeleteAll(tx, "")
		if pending.App != "" && i.ClusterName != "" {
			store.InfraPending.Put(tx, i.ClusterName, pending)
		}
		return nil
	})
}

// FindCluster returns the record of a registered cluster.
func FindCluster(tx *store.Tx, name string) (store.Cluster, error) {
	record, ok := store.Clusters.Get(tx, name)
	if !ok {
		suggestion := text.Suggest(name, store.Clusters.Keys(tx, ""))
		return record, errs.NotFound.Errorf("there is no cluster %q%s", text.Shorten(name, 60), suggestion).
			Hint("list them with: ssh dodo cluster list")
	}
	return record, nil
}

// MatchingClusters lists the clusters that a name or selector means, but for those that are being removed.
func MatchingClusters(tx *store.Tx, nameOrSelector string) []store.Cluster {
	return slices.DeleteFunc(store.Clusters.List(tx, ""), func(record store.Cluster) bool {
		selected, _ := selector.Matches(nameOrSelector, record.Labels) // a name is no selector
		return record.Leaving || !selected && record.Name != nameOrSelector
	})
}

// EnvsOn lists the environments of a cluster.
func EnvsOn(tx *store.Tx, cluster string) (envs []store.Env) {
	for _, name := range store.EnvNamesOn(tx, cluster) {
		env, _ := store.Envs.Get(tx, name)
		envs = append(envs, env)
	}
	return envs
}

// ClusterClaim is held by the jobs that set a cluster up and remove it.
func ClusterClaim(name string) task.Claim { return task.Claim{Key: "cluster/" + name, Supersede: true} }
