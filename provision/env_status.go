package provision

import (
	"context"
	"fmt"
	"slices"
	"time"

	"dodo/apps/builtin/auth"
	"dodo/deploy/kube"
	"dodo/deploy/tenancy"
	"dodo/provision/task"
	"dodo/store"
)

// Env is an environment as its users see it.
type Env struct {
	Name      string         `json:"name"`
	Domain    string         `json:"domain"`
	Cluster   string         `json:"cluster"`
	Namespace string         `json:"namespace"`
	Revision  string         `json:"revision"`
	State     store.EnvState `json:"state"`
	// Domains are all of them, Domain first.
	Domains      []string    `json:"domains"`
	Owner        string      `json:"owner"`
	RepairPaused bool        `json:"repairPaused"`
	Range        string      `json:"range"`
	Quota        store.Quota `json:"quota"`
	Sources      []string    `json:"sources"`
	Created      time.Time   `json:"created"`
	Portal       string      `json:"portal"`
}

func envView(env store.Env) Env {
	quota, _ := tenancy.QuotaOf(env.Quota) // it was checked when it was set
	return Env{
		Portal: auth.Issuer(env), Domains: env.Domains(), Quota: quota, Sources: append([]string{}, env.Sources...),
		Name: env.Name, Domain: env.Domain, Cluster: env.Cluster, Namespace: siteOf(env).space().Name(),
		Revision: env.Revision, State: env.State, Owner: env.Owner, RepairPaused: env.RepairPaused, Range: env.Range.String(), Created: env.Created,
	}
}

// Envs lists the environments that the actor may see.
func (a *Actor) Envs() ([]Env, error) {
	list := []Env{}
	err := a.store.View(func(tx *store.Tx) error {
		for _, name := range a.visibleEnvs(tx) {
			env, _ := store.Envs.Get(tx, name)
			list = append(list, envView(env))
		}
		return nil
	})
	return list, err
}

// EnvStatus is an environment with what goes on in it.
type EnvStatus struct {
	Env
	// Undelegated are the domains whose delegation is outstanding.
	Undelegated []string `json:"undelegated"`
	// Reserved are those that no registrar has, such as home.test, so that nobody is asked about them.
	Reserved []string `json:"reserved"`
	// PortalProblem says why the portal answers only inside the private network, if it does.
	PortalProblem string     `json:"portalProblem,omitempty"`
	Repository    Repository `json:"repository"`
	Apps          []App      `json:"apps"`
	// Jobs are the unfinished ones, and a failed one that holds up the environment.
	Jobs []Job `json:"jobs"`
}

// EnvStatus tells how an environment is doing.
func (a *Actor) EnvStatus(ctx context.Context, name string) (EnvStatus, error) {
	env, err := a.env(name, store.Read)
	if err != nil {
		return EnvStatus{}, err
	}
	status := EnvStatus{Env: envView(env), Undelegated: a.outstanding(env), Jobs: []Job{}}
	status.Repository = a.repositoryStatus(env)
	status.Reserved = slices.DeleteFunc(env.Domains(), a.config.Resolver.Asks)
	cluster, _, _ := store.Clusters.Read(a.store, env.Cluster) // appViews reports a failing store
	status.PortalProblem = cluster.Callback.Problem
	jobs := a.engine.Unfinished(env.ID)
	if own, err := a.engine.Get(env.Job); err == nil && own.State.Ended() && own.State != task.Done && env.State != store.EnvReady {
		jobs = append(jobs, own)
	}
	slices.SortFunc(jobs, func(a, b task.Job) int { return a.Created.Compare(b.Created) })
	show := a.jobViewer(env.Name)
	for _, job := range jobs {
		status.Jobs = append(status.Jobs, show(job))
	}
	status.Apps, err = a.appViews(ctx, env)
	return status, err
}

// Pod is how one pod is doing.
type Pod = kube.Pod

// notYet explains why an environment lacks something that its creation makes.
func notYet(env store.Env, what string) error {
	return fmt.Errorf("%s has no %s, as its state is %s; see why with: ssh dodo job status %s", env.Name, what, env.State, env.Job)
}
