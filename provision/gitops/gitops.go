// Package gitops has the commands on a config repository as a whole: git's fetch and push, its history, rolling it
// back, syncing the cluster to it, and ending a hold on its main.
package gitops

import (
	"dodo/deploy/render"
	"dodo/provision/appdata"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
)

// Service has the commands.
type Service struct {
	Store      *store.Store
	Repos      *repo.Repos
	Renderer   *render.Pool
	Background *background.Group
	Jobs       *jobs.Service
	Data       *appdata.Service
	Changes    *change.Service
}

// findRepository returns a target that has had its first commit.
func findRepository(actor *authz.Actor, name target.Name, need store.Role) (target.Target, error) {
	at, err := actor.Target(name, need)
	if err != nil {
		return nil, err
	}
	if env, ok := at.(target.Env); ok && at.Revision() == "" {
		return nil, target.NotYet(env.Record, "repository")
	}
	return at, nil
}
