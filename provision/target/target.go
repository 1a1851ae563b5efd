// Package target says where apps go: into an environment, or into a cluster as its infrastructure. Each target has a
// git repository, and both kinds take one path from a file there to a Helm release.
package target

import (
	"dodo/apps"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// Target is an Env or an Infra, as it was when it was read from the store.
type Target interface {
	// Repository is the name of its git repository, and the subject of its jobs.
	Repository() string
	// Scope tells its repository from every other, earlier or later. Jobs, keys and kept charts go by it.
	Scope() string
	// Revision is the last commit that was turned into a job.
	Revision() string
	// Cluster is where its apps run, if that is one cluster.
	Cluster() string
	// Domains are those in which its apps can have websites.
	Domains() []string
	// Kind is the part of the catalogue that it takes apps from.
	Kind() apps.Kind

	// Ref names it in a stored step.
	Ref() Ref
	// Claims are held by each job that changes its apps.
	Claims() []task.Claim
	// RepositoryApps starts the key of each app that shares its repository, and so its secrets.
	RepositoryApps() string

	// AppDir is the folder of its app files, with a final slash.
	AppDir() string
	// AppFile is the file that describes an app in a tree.
	AppFile(tree *repo.Tree, app string) string

	// These word it, and the commands for it, in messages. Command spells one for its apps.
	String() string
	Command(verb string) string
	CatalogCommand(app string) string
	HistoryCommand() string

	// HasRepository is false before its first commit, and while it is being deleted.
	HasRepository() bool
	// HasNamespace is false until its apps have a place in its cluster.
	HasNamespace() bool
	// Reload returns it as it is in tx, or why it takes no changes now.
	Reload(tx *store.Tx) (Target, error)
	// SetRevision records that a commit has been turned into a job.
	SetRevision(tx *store.Tx, commit string)
	// SetPending records what the next commit is to do to an app's data, as a crash may part that from its job.
	SetPending(st *store.Store, pending store.Pending) error
}

// Name is a target as a command names it.
type Name struct {
	// Text is an environment's name or, with Infra, a cluster's, a selector, or InfraRepository for the whole.
	Text  string
	Infra bool
}

// EnvNamed names an environment.
func EnvNamed(name string) Name { return Name{Text: name} }

// InfraOf names the infrastructure of a cluster, or of those that a selector matches.
func InfraOf(clusters string) Name { return Name{Text: clusters, Infra: true} }

// AllInfra names the infra repository as a whole.
var AllInfra = InfraOf(InfraRepository)

// AppPath is where a target's own file for an app belongs.
func AppPath(at Target, app string) string { return at.AppDir() + app + ".yaml" }

// Repositories returns one target for each repository: all environments, and the infrastructure as a whole.
func Repositories(tx *store.Tx) (all []Target) {
	for _, env := range store.Envs.Scan(tx, "") {
		all = append(all, Env{env})
	}
	return append(all, LoadInfra(tx, ""))
}
