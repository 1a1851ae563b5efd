// Package appstatus tells how apps are doing. It weighs what dodo has recorded against what the cluster shows, and
// changes nothing.
package appstatus

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/deploy/kube"
	"dodo/deploy/workload"
	"dodo/provision/appdata"
	"dodo/provision/appspec"
	"dodo/provision/hosts"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// State is how an app is doing.
type State string

// The states of an app.
const (
	Pending  State = "pending"  // committed, and not in a cluster yet
	Building State = "building" // its code is being built, while any release goes on running
	Starting State = "starting" // in the cluster, and not ready yet
	Running  State = "running"
	Sleeping State = "sleeping" // scaled to zero, until its next visitor
	Stopped  State = "stopped"
	Failing  State = "failing" // Problem says why
)

// What the cluster shows of an app.
type (
	Pod = kube.Pod
	// Event is something that Kubernetes has said about it.
	Event = workload.Event
	// Failure is a crash, or a failed run of a CronJob.
	Failure = kube.Failure
)

// App is an app as its users see it. All but Change describes the release in force.
type App struct {
	Name    string   `json:"name"`
	Source  string   `json:"source"`
	Version string   `json:"version"`
	URLs    []string `json:"urls"`
	// Redirects lead further hosts to those URLs. Hosts are the names that need more than their domain gives them.
	Redirects []store.Redirect `json:"redirects,omitempty"`
	Hosts     []hosts.Status   `json:"hosts,omitempty"`
	State     State            `json:"state"`
	Ports     []Port           `json:"ports"`
	// Network, Auth, Groups and AuthExempt say who reaches it. Host is the name of a private app's ports.
	Network    string   `json:"network"`
	Host       string   `json:"host,omitempty"`
	Auth       string   `json:"auth"`
	Groups     []string `json:"groups"`
	AuthExempt []string `json:"authExempt"`
	OIDC       *Client  `json:"oidc,omitempty"`
	// Image and Processes are set for an app that runs one image. Commit is that of its code, if dodo has built it.
	Image     string    `json:"image,omitempty"`
	Commit    string    `json:"commit,omitempty"`
	Processes []Process `json:"processes,omitempty"`
	// Links name the apps in which it has a database.
	Links []string `json:"links,omitempty"`
	// SleepAfter is how long it is idle before it sleeps, and SleepProblem why it cannot.
	SleepAfter   string `json:"sleepAfter,omitempty"`
	SleepProblem string `json:"sleepProblem,omitempty"`
	// Cluster is set for an infrastructure app, and Clusters if a selector has put it there.
	Cluster  string `json:"cluster,omitempty"`
	Clusters string `json:"clusters,omitempty"`
	// Update is a newer version in the catalogue, if there is one.
	Update  string `json:"update,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Revision is the commit that runs, and Job the latest one that changes the app.
	Revision string  `json:"revision"`
	Job      string  `json:"job"`
	Change   *Change `json:"change,omitempty"`
	Pods     []Pod   `json:"pods"`
}

// Process is one kind of an app's pods, with how many of them are ready.
type Process struct {
	store.Process
	Ready int `json:"ready"`
}

// processesOf counts a pod with no process as the web's, as an older image chart has no other.
func processesOf(revision store.Revision, pods []Pod) (list []Process) {
	for _, process := range revision.Processes {
		view := Process{Process: process}
		for _, pod := range pods {
			if pod.Ready && !pod.OfJob && cmp.Or(pod.Process, apps.WebProcess) == process.Name {
				view.Ready++
			}
		}
		list = append(list, view)
	}
	return list
}

// Client is an app's OpenID Connect client. Secret is the name of its secret.
type Client struct {
	Issuer    string   `json:"issuer"`
	ID        string   `json:"clientID"`
	Secret    string   `json:"secret"`
	Callbacks []string `json:"callbacks"`
}

// Port is a published port.
type Port struct {
	Protocol string `json:"protocol"`
	// Target is the app's own port.
	Target  string `json:"target"`
	Port    int    `json:"port"`
	Address string `json:"address"`
}

// CodeSource is shown as the source of an app that is built from code.
const CodeSource = "code"

// recorded returns what the store says of an app.
func recorded(at target.Target, record store.App) App {
	shown := record.InForce()
	view := App{
		Name: record.Name, Source: shown.Source, Version: cmp.Or(shown.Image, shown.Version),
		Revision: record.Applied.Commit, Job: record.Job,
		Image: cmp.Or(shown.KeptImage, shown.Image), Commit: shown.Code, Links: shown.Links,
		URLs:       append([]string{}, shown.URLs...),
		Redirects:  shown.Redirects,
		Groups:     append([]string{}, shown.Access.Groups...),
		AuthExempt: append([]string{}, shown.Access.Exempt...),
		Ports:      []Port{},
	}
	if shown.SleepAfter != 0 {
		view.SleepAfter = text.Duration(shown.SleepAfter)
	}
	if shown.Built {
		view.Source, view.Version = CodeSource, shown.Image
	}
	switch at := at.(type) {
	case target.Env:
		view.showAccess(at.Record, shown.Access)
		view.showPorts(at.Record, shown.Published, record.Ports)
	case target.Infra:
		view.Cluster, view.Clusters = at.ClusterName, shown.Clusters
	}
	return view
}

func (view *App) showAccess(env store.Env, access store.Access) {
	view.Network, view.Auth = apps.Public, cmp.Or(string(access.Auth), apps.AuthOff)
	if access.Private {
		view.Network, view.Host = apps.Private, view.Name+".p."+env.Domain
	}
	if len(access.Callbacks) > 0 {
		view.OIDC = &Client{auth.Issuer(env), view.Name, appspec.ClientSecretName(view.Name), access.Callbacks}
	}
}

func (view *App) showPorts(env store.Env, published []string, public map[string]int) {
	for _, one := range published {
		protocol, own, _ := strings.Cut(one, ":")
		if port := public[own]; port != 0 {
			view.Ports = append(view.Ports, Port{protocol, own, port, env.Domain + ":" + strconv.Itoa(port)})
		}
	}
}

// stateOf weighs an app's record against its health. job is the state of its unfinished job, and blind why the cluster
// shows nothing.
func stateOf(at target.Target, record store.App, job task.State, h workload.Health, blind error) (State, string) {
	installed, failure := record.Applied.Hash != "", ""
	if record.Error != "" && job == "" {
		failure = fmt.Sprintf("job %s: %s", record.JobOfChange(), text.FirstLine(record.Error))
	}
	switch {
	case record.Desired.Hash == "" && failure == "":
		return Stopped, "it is being removed"
	case !record.DataAllows(store.DataRun) && (job == "" || !record.AwaitsRestore()):
		return Stopped, appdata.MissingError(at, record).Error()
	case at.Cluster() == "":
		return Pending, "there is no cluster yet"
	case failure != "" && (!installed || record.Desired.Hash == ""):
		return Failing, cmp.Or(h.Problem, failure)
	case record.Applied.Stopped && job == "":
		return Stopped, failure
	case record.Asleep && job == "":
		return Sleeping, failure
	case record.Applied.AwaitsCode() && failure != "":
		return Failing, failure
	case record.Desired.AwaitsCode():
		return Pending, fmt.Sprintf("it has no code yet; push it with: git push dodo:%s/%s main", at, record.Name)
	case record.Applied.AwaitsCode() && h.Problem == "":
		return Starting, ""
	case blind != nil && installed:
		return Running, "as last seen: " + blind.Error()
	case blind != nil:
		return Pending, blind.Error()
	case h.Problem != "":
		return Failing, h.Problem
	case !installed && (job == task.Queued || job == task.Waiting) && len(h.Pods) == 0:
		return Pending, ""
	case installed && job == "" && !h.Ready && h.Unready != "":
		return Starting, h.Unready
	case !installed || !h.Ready:
		return Starting, failure
	}
	return Running, failure
}
