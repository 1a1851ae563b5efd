package appstatus

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/deploy/selector"
	"dodo/deploy/workload"
	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/hosts"
	"dodo/provision/jobs"
	"dodo/provision/redact"
	"dodo/provision/sleep"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// Service describes apps.
type Service struct {
	Store    *store.Store
	Engine   *task.Engine
	Catalog  *apps.Catalog
	Clusters *clusters.Registry
	Loader   *appspec.Loader
	Hosts    *hosts.Service
	Sleep    *sleep.Service
}

// Describe returns the views of some of a target's apps. The caller has checked who may see them.
func (s *Service) Describe(ctx context.Context, at target.Target, records ...store.App) []App {
	health, blind := s.health(ctx, at, records)
	busy := map[string]task.State{}
	for _, job := range s.Engine.Unfinished(at.Scope()) {
		busy[job.ID] = job.State
	}
	views := []App{}
	for i, record := range records {
		view := recorded(at, record)
		view.Pods = append([]Pod{}, health[i].Pods...)
		view.Update = s.newerVersion(at, record.InForce())
		view.Hosts = s.hostsOf(at, record)
		if view.SleepAfter != "" {
			view.SleepProblem = s.Sleep.Problem(target.RefToApp(at, record.Name))
		}
		view.Change = changeOf(record, busy)
		job := cmp.Or(busy[record.Job], busy[record.ChangeJob])
		view.State, view.Problem = stateOf(at, record, job, health[i], blind)
		view.Processes = processesOf(record.InForce(), view.Pods)
		if s.Engine.Claimed(at.Ref().BuildClaim(record.Name)) && (view.State == Running || view.State == Pending) {
			view.State, view.Problem = Building, ""
		}
		if view.Problem != "" {
			view.Problem = s.Loader.PodRedactor(ctx, at, record).Text(view.Problem)
		}
		views = append(views, view)
	}
	return views
}

// DescribeAll is Describe for all of a target's apps.
func (s *Service) DescribeAll(ctx context.Context, at target.Target) ([]App, error) {
	records, err := target.ReadApps(s.Store, at)
	if err != nil {
		return nil, err
	}
	return s.Describe(ctx, at, records...), nil
}

// health has one entry for each record. The error says why the cluster shows nothing, if it does.
func (s *Service) health(ctx context.Context, at target.Target, records []store.App) ([]workload.Health, error) {
	health := make([]workload.Health, len(records))
	c := s.Clusters.Get(at.Cluster())
	if c == nil || len(records) == 0 {
		return health, nil
	}
	return health, c.Kube.BestEffort(ctx, func(ctx context.Context) (err error) {
		for i, record := range records {
			health[i], err = c.Workloads.Health(ctx, clusters.Namespace(at), record.Name, record.Release)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Service) hostsOf(at target.Target, record store.App) []hosts.Status {
	env, isEnv := at.(target.Env)
	names := record.InForce().Hosts()
	if !isEnv || len(names) == 0 {
		return nil
	}
	list, _ := s.Hosts.Describe(env.Record, names...) // the record was read a moment ago
	return list
}

func (s *Service) newerVersion(at target.Target, running store.Revision) string {
	offered, err := s.Catalog.Find(at.Kind(), running.Source)
	if err != nil || running.Source == apps.ImageChart || !offered.IsNewerThan(running.Version) {
		return ""
	}
	return offered.Version
}

// List returns an environment's apps.
func (s *Service) List(ctx context.Context, actor *authz.Actor, envName string) ([]App, error) {
	env, err := actor.Env(envName, store.Read)
	if err != nil {
		return nil, err
	}
	return s.DescribeAll(ctx, target.OfEnv(env))
}

// ListInfra returns the apps of the clusters that a name or selector means.
func (s *Service) ListInfra(ctx context.Context, actor *authz.Actor, which string) ([]App, error) {
	var matching []store.Cluster
	err := s.Store.View(func(tx *store.Tx) error {
		matching = target.MatchingClusters(tx, which)
		_, err := actor.TargetIn(tx, target.InfraOf(which), store.Admin)
		return err
	})
	if err != nil {
		return nil, err
	}
	each, failures := make([][]App, len(matching)), make([]error, len(matching))
	background.Parallel(len(matching), func(i int) {
		each[i], failures[i] = s.DescribeAll(ctx, target.Infra{ClusterName: matching[i].Name})
	})
	return slices.Concat(each...), errors.Join(failures...)
}

// ChangedBy lists the apps whose latest change is a job's.
func (s *Service) ChangedBy(ctx context.Context, actor *authz.Actor, job jobs.Job) ([]App, error) {
	if job.Env == target.InfraRepository {
		list, err := s.ListInfra(ctx, actor, selector.All)
		return slices.DeleteFunc(list, func(app App) bool { return app.Job != job.ID }), err
	}
	env, _, err := store.Envs.Read(s.Store, job.Env)
	if err != nil {
		return nil, err
	}
	at := target.OfEnv(env)
	records, err := target.ReadApps(s.Store, at)
	if err != nil {
		return nil, err
	}
	changed := slices.DeleteFunc(records, func(record store.App) bool {
		if record.Job != job.ID {
			return true
		}
		_, err := actor.ForApp(record.Name).Env(job.Env, store.Read)
		return err != nil
	})
	return s.Describe(ctx, at, changed...), nil
}

// Get returns one app.
func (s *Service) Get(ctx context.Context, actor *authz.Actor, in target.Name, name string) (App, error) {
	at, record, err := actor.ForApp(name).App(in, name, store.Read)
	if err != nil {
		return App{}, err
	}
	return s.Describe(ctx, at, record)[0], nil
}

// Notes returns what an app's chart has to tell those who may write to it.
func (s *Service) Notes(
	ctx context.Context, actor *authz.Actor, in target.Name, name string,
) (notes string, err error) {
	at, record, err := actor.App(in, name, store.Write)
	if err != nil {
		return "", err
	}
	c := s.Clusters.Get(at.Cluster())
	if c == nil || !record.Applied.HasNotes {
		return "", nil
	}
	err = c.Kube.BestEffort(ctx, func(ctx context.Context) (err error) {
		notes, err = c.Helm.Notes(ctx, clusters.Namespace(at), name)
		return err
	})
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(s.Loader.Redactor(ctx, at, record).Text(notes)), nil
}

// Use is what it takes to use an app.
type Use struct {
	// Ports, Host and Code are as in its Status. Inside are its addresses for the environment's other apps.
	Ports       []Port
	Host, Notes string
	Code        *Code
	Inside      []string
}

// HowToUse leaves out what only the cluster knows, if that cannot be asked.
func (s *Service) HowToUse(ctx context.Context, actor *authz.Actor, in target.Name, name string) (Use, error) {
	at, record, err := actor.App(in, name, store.Write)
	if err != nil {
		return Use{}, err
	}
	app := recorded(at, record)
	use := Use{Ports: app.Ports, Host: app.Host, Code: s.codeOf(at, record)}
	use.Notes, _ = s.Notes(ctx, actor, in, name)
	if c := s.Clusters.Get(at.Cluster()); c != nil {
		_ = c.Kube.BestEffort(ctx, func(ctx context.Context) (err error) {
			use.Inside, err = c.Workloads.Addresses(ctx, clusters.Namespace(at), name)
			return err
		})
	}
	return use, nil
}

// Status is an app with what has lately happened to it.
type Status struct {
	App
	Events []Event `json:"events"`
	// Failures are the latest crash of each pod, and the CronJobs whose latest run has failed.
	Failures []Failure `json:"failures"`
	// Code is set for an app that is built from code.
	Code *Code `json:"code,omitempty"`
	// Notes are its chart's, which readers do not see.
	Notes string `json:"notes,omitempty"`
}

// Status tells how one app is doing.
func (s *Service) Status(ctx context.Context, actor *authz.Actor, in target.Name, name string) (Status, error) {
	at, record, err := actor.ForApp(name).App(in, name, store.Read)
	if err != nil {
		return Status{}, err
	}
	status := Status{App: s.Describe(ctx, at, record)[0], Events: []Event{}, Failures: []Failure{}}
	status.Code = s.codeOf(at, record)
	c, role := s.Clusters.Get(at.Cluster()), actor.ForApp(name).ViewerRole(in)
	if c == nil {
		return status, nil
	}
	hide := s.Loader.PodRedactor(ctx, at, record)
	_ = c.Kube.BestEffort(ctx, func(ctx context.Context) error { // Problem says so if the cluster cannot be asked
		events, err := c.Workloads.Events(ctx, clusters.Namespace(at), name, record.Release)
		for _, event := range events {
			event.Message = redact.ForRole(role, hide.Text(event.Message))
			status.Events = append(status.Events, event)
		}
		if err != nil {
			return err
		}
		failures, err := c.Workloads.Failures(ctx, clusters.Namespace(at), name, record.Release)
		status.Failures = append(status.Failures, failures...)
		return err
	})
	status.Notes, _ = s.Notes(ctx, actor, in, name) // a reader gets none
	return status, nil
}

// Code says where an app's code comes from.
type Code struct {
	Repository string `json:"repository"`
	Branch     string `json:"branch"`
	// Webhook is the address that another host tells of pushes, signed with the secret of that name.
	Webhook       string `json:"webhook,omitempty"`
	WebhookSecret string `json:"webhookSecret,omitempty"`
}

// codeOf reads the app's latest file, as the settings of a build are part of no release.
func (s *Service) codeOf(at target.Target, record store.App) *Code {
	env, isEnv := at.(target.Env)
	if !isEnv || !record.Desired.Built {
		return nil
	}
	tree, err := s.Loader.Repos.Get(at.Repository()).At(at.Revision())
	if err != nil {
		return nil
	}
	file, err := appspec.ReadFile(tree, target.AppPath(at, record.Name))
	if err != nil || file.Build == nil {
		return nil
	}
	code := &Code{
		Repository: "dodo:" + store.Key(at.Repository(), apps.OwnerOf(record.Name)), Branch: file.Build.Branch,
	}
	if file.Build.Git != "" {
		code.Repository, code.Webhook = file.Build.Git, "https://"+env.Record.Portal()+store.WebhookPath+record.Name
		code.WebhookSecret = apps.GeneratedName(record.Name, apps.WebhookKey)
	}
	return code
}
