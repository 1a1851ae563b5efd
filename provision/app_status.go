package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/deploy/kube"
	"dodo/deploy/selector"
	"dodo/deploy/workload"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// AppState is how an app is doing.
type AppState string

// The states of an app.
const (
	AppPending  AppState = "pending"  // committed, and not in a cluster yet
	AppStarting AppState = "starting" // in the cluster, and not ready yet
	AppRunning  AppState = "running"
	AppStopped  AppState = "stopped"
	AppFailing  AppState = "failing" // Problem says why
)

// App is an app as its users see it. All but Change describes the release in force.
type App struct {
	Name    string   `json:"name"`
	Source  string   `json:"source"`
	Version string   `json:"version"`
	URLs    []string `json:"urls"`
	State   AppState `json:"state"`
	Ports   []Port   `json:"ports"`
	// Network, Auth, Groups and AuthExempt say who reaches it. Host is the name of a private app's ports.
	Network    string   `json:"network"`
	Host       string   `json:"host,omitempty"`
	Auth       string   `json:"auth"`
	Groups     []string `json:"groups"`
	AuthExempt []string `json:"authExempt"`
	OIDC       *Client  `json:"oidc,omitempty"`
	// Cluster is set for an infrastructure app, and Clusters if a selector has put it there.
	Cluster  string `json:"cluster,omitempty"`
	Clusters string `json:"clusters,omitempty"`
	// Update is a newer version in the catalogue, if there is one.
	Update  string `json:"update,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Revision is the commit that runs, and Job the latest one that changes the app.
	Revision string     `json:"revision"`
	Job      string     `json:"job"`
	Change   *AppChange `json:"change,omitempty"`
	Pods     []Pod      `json:"pods"`
}

// Client is an app's OpenID Connect client. Secret is the name of its secret.
type Client struct {
	Issuer    string   `json:"issuer"`
	ID        string   `json:"clientID"`
	Secret    string   `json:"secret"`
	Callbacks []string `json:"callbacks"`
}

func (view *App) showAccess(env store.Env, access store.Access) {
	view.Network, view.Auth = apps.Public, cmp.Or(string(access.Auth), apps.AuthOff)
	if view.Groups, view.AuthExempt = append([]string{}, access.Groups...), append([]string{}, access.Exempt...); access.Private {
		view.Network, view.Host = apps.Private, view.Name+".p."+env.Domain
	}
	if len(access.Callbacks) > 0 {
		view.OIDC = &Client{auth.Issuer(env), view.Name, clientSecretName(view.Name), access.Callbacks}
	}
}

// Apps lists an environment's apps.
func (a *Actor) Apps(ctx context.Context, name string) ([]App, error) {
	env, err := a.env(name, store.Read)
	if err != nil {
		return nil, err
	}
	return a.appViews(ctx, env)
}

// AppsChangedBy lists the apps whose latest change is a job's.
func (a *Actor) AppsChangedBy(ctx context.Context, job Job) ([]App, error) {
	if job.Env == InfraName {
		list, err := a.InfraApps(ctx, selector.All)
		return slices.DeleteFunc(list, func(app App) bool { return app.Job != job.ID }), err
	}
	env, err := a.env(job.Env, store.Read)
	if err != nil {
		return nil, err
	}
	records, err := a.appRecords(siteOf(env))
	return a.describe(ctx, env, slices.DeleteFunc(records, func(record store.App) bool { return record.Job != job.ID })...), err
}

// App returns one app.
func (a *Actor) App(ctx context.Context, envName, name string) (App, error) {
	env, record, err := a.app(envName, name, store.Read)
	if err != nil {
		return App{}, err
	}
	return a.describe(ctx, env, record)[0], nil
}

// AppNotes returns what an app's chart has to tell those who may write to it.
func (a *Actor) AppNotes(ctx context.Context, envName, name string) (notes string, err error) {
	env, record, err := a.app(envName, name, store.Write)
	if c := a.cluster(env.Cluster); err == nil && c != nil && record.Applied.HasNotes {
		err = c.Kube.BestEffort(ctx, func(ctx context.Context) (err error) {
			notes, err = c.Helm.Notes(ctx, siteOf(env).space(), name)
			return err
		})
		notes = strings.TrimSpace(a.secretsOf(ctx, siteOf(env), record).text(notes))
	}
	return notes, err
}

// Event is something that Kubernetes has said about an app.
type Event = workload.Event

// Failure is a crash, or a failed run of a CronJob.
type Failure = kube.Failure

// AppStatus is an app with what has lately happened to it.
type AppStatus struct {
	App
	Events []Event `json:"events"`
	// Failures are the latest crash of each pod, and the CronJobs whose latest run has failed.
	Failures []Failure `json:"failures"`
	// Notes are its chart's, which readers do not see.
	Notes string `json:"notes,omitempty"`
}

// AppStatus tells how one app is doing.
func (a *Actor) AppStatus(ctx context.Context, envName, name string) (AppStatus, error) {
	env, record, err := a.app(envName, name, store.Read)
	if err != nil {
		return AppStatus{}, err
	}
	status := AppStatus{App: a.describe(ctx, env, record)[0], Events: []Event{}, Failures: []Failure{}}
	c, role := a.cluster(env.Cluster), a.viewerRole(envName)
	if c == nil {
		return status, nil
	}
	hide := a.podSecretsOf(ctx, siteOf(env), record)
	_ = c.Kube.BestEffort(ctx, func(ctx context.Context) error { // Problem says so if the cluster cannot be asked
		events, err := c.Workloads.Events(ctx, siteOf(env).space(), name, record.Release)
		for _, event := range events {
			event.Message = censor(role)(hide.text(event.Message))
			status.Events = append(status.Events, event)
		}
		if err != nil {
			return err
		}
		failures, err := c.Workloads.Failures(ctx, siteOf(env).space(), name, record.Release)
		status.Failures = append(status.Failures, failures...)
		return err
	})
	status.Notes, _ = a.AppNotes(ctx, envName, name) // a reader gets none
	return status, nil
}

func (a *Actor) app(envName, name string, need store.Role) (env store.Env, record store.App, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		if env, err = a.envIn(tx, envName, need); err != nil {
			return err
		}
		var ok bool
		if record, ok = store.Apps.Get(tx, siteOf(env).ref().appKey(name)); ok {
			return nil
		}
		var others []string
		for _, other := range store.Apps.Scan(tx, siteOf(env).ref().appKey("")) {
			others = append(others, other.Name)
		}
		return noSuchApp(siteOf(env), name, others)
	})
	return env, record, err
}

func (s *Service) appRecords(at site) (records []store.App, err error) {
	err = s.store.View(func(tx *store.Tx) error {
		records = store.Apps.List(tx, at.ref().appKey(""))
		return nil
	})
	return records, err
}

func (s *Service) appViews(ctx context.Context, env store.Env) ([]App, error) {
	records, err := s.appRecords(siteOf(env))
	return s.describe(ctx, env, records...), err
}

func (s *Service) describe(ctx context.Context, env store.Env, records ...store.App) []App {
	health := make([]workload.Health, len(records))
	blind := error(nil)
	if c := s.cluster(env.Cluster); c != nil && len(records) > 0 {
		blind = c.Kube.BestEffort(ctx, func(ctx context.Context) (err error) {
			for i := 0; i < len(records) && err == nil; i++ {
				health[i], err = c.Workloads.Health(ctx, siteOf(env).space(), records[i].Name, records[i].Release)
			}
			return err
		})
	}
	busy := map[string]task.State{}
	for _, job := range s.engine.Unfinished(env.ID) {
		busy[job.ID] = job.State
	}
	views := []App{}
	for i, record := range records {
		shown := record.InForce()
		view := App{
			Name: record.Name, Source: shown.Source, Version: shown.Version, URLs: append([]string{}, shown.URLs...),
			Revision: record.Applied.Commit, Job: record.Job, Pods: append([]Pod{}, health[i].Pods...),
		}
		if view.showAccess(env, shown.Access); siteOf(env).isInfra() {
			view.Cluster, view.Clusters, view.Network, view.Auth = env.Cluster, shown.Clusters, "", ""
		}
		if view.Ports = portViews(env, record, shown); shown.Image != "" {
			view.Version = shown.Image
		} else if offered, err := s.catalog.Find(siteOf(env).kind(), shown.Source); err == nil && offered.IsNewerThan(shown.Version) {
			view.Update = offered.Version
		}
		view.State, view.Problem = appState(env, record, cmp.Or(busy[record.Job], busy[record.ChangeJob]), health[i], blind)
		if view.Problem != "" {
			view.Problem = s.podSecretsOf(ctx, siteOf(env), record).text(view.Problem)
		}
		view.Change = changeOf(record, busy)
		views = append(views, view)
	}
	return views
}

// appState weighs what dodo has recorded against what the cluster shows. job is
// the state of the app's unfinished job, and blind why the cluster shows nothing.
func appState(env store.Env, record store.App, job task.State, h workload.Health, blind error) (AppState, string) {
	installed, failure := record.Applied.Hash != "", ""
	if record.Error != "" && job == "" {
		failure = fmt.Sprintf("job %s: %s", record.JobOfChange(), text.FirstLine(record.Error))
	}
	switch {
	case record.Desired.Hash == "" && failure == "":
		return AppStopped, "it is being removed"
	case record.Held && (job == "" || !record.Unfilled):
		return AppStopped, heldError(env.Name, record).Error()
	case env.Cluster == "":
		return AppPending, "there is no cluster yet"
	case failure != "" && (!installed || record.Desired.Hash == ""):
		return AppFailing, cmp.Or(h.Problem, failure)
	case record.Applied.Stopped && job == "":
		return AppStopped, failure
	case blind != nil && installed:
		return AppRunning, "as last seen: " + blind.Error()
	case blind != nil:
		return AppPending, blind.Error()
	case h.Problem != "":
		return AppFailing, h.Problem
	case !installed && (job == task.Queued || job == task.Waiting) && len(h.Pods) == 0:
		return AppPending, ""
	case installed && job == "" && !h.Ready && h.Unready != "":
		return AppStarting, h.Unready
	case !installed || !h.Ready:
		return AppStarting, failure
	}
	return AppRunning, failure
}
