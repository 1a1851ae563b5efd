// Package envs has the life of an environment: the commands and steps that create it, change its settings, show its
// status, and delete it.
package envs

import (
	"net/netip"

	"dodo/apps/builtin/auth"
	"dodo/provision/appstatus"
	"dodo/provision/authz"
	"dodo/provision/certificates"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/dnssync"
	"dodo/provision/domains"
	"dodo/provision/hosts"
	"dodo/provision/images"
	"dodo/provision/jobs"
	"dodo/provision/people"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// Service has the commands and steps.
type Service struct {
	Store        *store.Store
	Engine       *task.Engine
	Repos        *repo.Repos
	Rights       authz.Rechecker
	Jobs         *jobs.Service
	Clusters     *clusters.Registry
	Domains      *domains.Service
	Certificates *certificates.Service
	Providers    *dnssync.Service
	Images       *images.Service
	Hosts        *hosts.Service
	People       *people.Service
	SignIn       *auth.Service
	Changes      *change.Service
	Apps         *appstatus.Service
	// VPNEndpoint is where devices find dodo.
	VPNEndpoint netip.AddrPort
}

// Register says how the package's steps run.
func (s *Service) Register() {
	removeDomainStep.Handle(s.Engine, s.removeDomains)
	for kind, step := range map[task.Kind[target.EnvRef]]target.EnvStep{
		createRepoStep:  s.createRepo,
		publishZoneStep: s.publishZone,
		signInStep:      s.setUpSignIn,
		networkStep:     s.checkNetwork,
		activateStep:    s.activate,
	} {
		target.HandleEnvStep(s.Engine, s.Store, kind, step)
	}
	firstCommitStep.Handle(s.Engine, s.commitFirst)
	s.handleUnlessGone(deleteNamespaceStep, s.deleteNamespace)
	s.handleUnlessGone(deleteZoneStep, s.deleteZone)
	s.handleUnlessGone(deleteRepoStep, s.deleteRepo)
	s.handleUnlessGone(releaseStep, s.release)
	s.Engine.OnEnd(markFailed)
}

// markFailed notes that the job which creates an environment has ended without activating it.
func markFailed(tx *store.Tx, job task.Job) {
	if env, _ := store.Envs.Get(tx, job.Subject); env.Job == job.ID && env.State == store.EnvCreating {
		env.State = store.EnvFailed
		store.Envs.Put(tx, env.Name, env)
	}
}
