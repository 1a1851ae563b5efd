package envs

import (
	"context"
	"slices"
	"time"

	"dodo/apps/builtin/auth"
	"dodo/deploy/tenancy"
	"dodo/provision/appstatus"
	"dodo/provision/authz"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/hosts"
	"dodo/provision/jobs"
	"dodo/provision/moves"
	"dodo/provision/target"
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
	Domains           []string         `json:"domains"`
	Owner             string           `json:"owner"`
	RepairPaused      bool             `json:"repairPaused"`
	NeedsSecondFactor bool             `json:"needsSecondFactor"`
	RawSockets        bool             `json:"rawSockets,omitempty"`
	Allowed           store.Allowances `json:"allowed,omitzero"`
	Range             string           `json:"range"`
	Quota             store.Quota      `json:"quota"`
	Sources           []string         `json:"sources"`
	Created           time.Time        `json:"created"`
	Portal            string           `json:"portal"`
}

func envView(env store.Env) Env {
	quota, _ := tenancy.QuotaOf(env.Quota) // it was checked when it was set
	return Env{
		Name: env.Name, Domain: env.Domain, Cluster: env.Cluster, Namespace: clusters.EnvNamespace(env).Name(),
		Revision: env.Revision, State: env.State, Domains: env.Domains(), Owner: env.Owner,
		RepairPaused: env.RepairPaused, RawSockets: env.RawSockets, Range: env.Range.String(), Quota: quota,
		Allowed: env.Allowed, Sources: append([]string{}, env.Sources...), Created: env.Created,
		Portal: auth.Issuer(env), NeedsSecondFactor: env.NeedsSecondFactor,
	}
}

// List returns the environments that the actor may see.
func (s *Service) List(actor *authz.Actor) ([]Env, error) {
	list := []Env{}
	err := s.Store.View(func(tx *store.Tx) error {
		for _, name := range actor.VisibleEnvs(tx) {
			env, _ := store.Envs.Get(tx, name)
			list = append(list, envView(env))
		}
		return nil
	})
	return list, err
}

// Status is an environment with what goes on in it.
type Status struct {
	Env
	// Move is its copy in a second cluster, if it has one.
	Move *moves.Status `json:"move,omitempty"`
	// Connections say in which way each domain is connected.
	Connections []Connection `json:"connections"`
	// Hosts are the host names that wait for something that their users must do.
	Hosts []hosts.Status `json:"hosts,omitempty"`
	// Undelegated are the domains that could be delegated to dodo, and are not.
	Undelegated []string `json:"undelegated"`
	// Reserved are those that no registrar has, such as home.test, so that nobody is asked about them.
	Reserved []string `json:"reserved"`
	// CertificateWarnings say that the CA's limits are near, or keep a domain waiting.
	CertificateWarnings []string `json:"certificateWarnings,omitempty"`
	// PortalProblem says why the portal answers only inside the private network, if it does.
	PortalProblem string          `json:"portalProblem,omitempty"`
	Repository    Repository      `json:"repository"`
	Apps          []appstatus.App `json:"apps"`
	// Jobs are the unfinished ones, and a failed one that holds up the environment.
	Jobs []jobs.Job `json:"jobs"`
}

// Connection is how a domain was connected at the last look.
type Connection struct {
	Domain string      `json:"domain"`
	Way    domains.Way `json:"way"`
	// Provider is the DNS host at which dodo writes its records, and Problem why that fails, if it does.
	Provider string `json:"provider,omitempty"`
	Problem  string `json:"problem,omitempty"`
	// Records are the simplest that connect a domain which is not.
	Records []string `json:"records,omitempty"`
}

func (s *Service) connections(env store.Env) (list []Connection, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		for _, domain := range env.Domains() {
			account, _, _ := s.Domains.ProviderOf(tx, domain)
			c := Connection{Domain: domain, Way: s.Domains.Way(tx, domain), Provider: account.Name}
			if c.Way == domains.NotConnected {
				c.Records = s.Domains.AddressRecordsOf(tx, domain)
			}
			list = append(list, c)
		}
		return nil
	})
	for i, c := range list {
		if c.Way == domains.ByProvider {
			state, _ := s.Providers.StateOf(c.Domain)
			list[i].Problem = state.Problem
		}
	}
	return list, err
}

// Repository is how an environment's repository is doing.
type Repository struct {
	// Bytes counts toward the disk quota. It includes the charts that dodo has downloaded for the environment.
	Bytes int64 `json:"bytes"`
	// ImageBytes counts toward the quota for images. It includes the apps' code.
	ImageBytes int64 `json:"imageBytes"`
	// Problem says why it takes no changes, if it does not.
	Problem string `json:"problem,omitempty"`
}

// Status tells how an environment is doing.
func (s *Service) Status(ctx context.Context, actor *authz.Actor, name string) (Status, error) {
	env, err := actor.Env(name, store.Read)
	if err != nil {
		return Status{}, err
	}
	cluster, _, err := store.Clusters.Read(s.Store, env.Cluster)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Env:           envView(env),
		Move:          moves.StatusOf(s.Engine, env),
		Undelegated:   s.Domains.Undelegated(env),
		Reserved:      slices.DeleteFunc(env.Domains(), s.Domains.World.Asks),
		PortalProblem: cluster.Callback.Problem,
		Repository:    s.repositoryStatus(target.OfEnv(env)),
		Jobs:          s.openJobs(env, actor.ViewerRole(target.EnvNamed(name))),
	}
	status.Repository.ImageBytes = s.Images.Used(env)
	status.Connections, err = s.connections(env)
	if err != nil {
		return Status{}, err
	}
	status.Hosts, err = s.Hosts.Describe(env)
	if err != nil {
		return Status{}, err
	}
	status.Hosts = slices.DeleteFunc(status.Hosts, func(host hosts.Status) bool { return !host.NeedsAction() })
	status.CertificateWarnings, err = s.Certificates.Warnings(env)
	if err != nil {
		return Status{}, err
	}
	status.Apps, err = s.Apps.DescribeAll(ctx, target.OfEnv(env))
	return status, err
}

func (s *Service) repositoryStatus(at target.Target) Repository {
	status := Repository{Bytes: s.Changes.DiskOf(at).Used()}
	if !at.HasRepository() {
		return status
	}
	if err := s.Changes.CheckMain(at); err != nil {
		status.Problem = err.Error()
	}
	return status
}

func (s *Service) openJobs(env store.Env, role store.Role) []jobs.Job {
	open := s.Engine.Unfinished(env.ID)
	own, err := s.Engine.Get(env.Job)
	if err == nil && own.State.Ended() && own.State != task.Done && env.State != store.EnvReady {
		open = append(open, own)
	}
	slices.SortFunc(open, func(a, b task.Job) int { return a.Created.Compare(b.Created) })
	views := []jobs.Job{}
	for _, job := range open {
		views = append(views, jobs.View(job, role))
	}
	return views
}
