package store

import (
	"net/netip"
	"slices"
	"time"
)

// The tables that say what exists and how far it has got.
const (
	Envs     Table[Env]    = "envs"     // by name
	Domains  Table[string] = "domains"  // reversed domain to environment
	Ranges   Table[string] = "ranges"   // private address range to environment
	Apps     Table[App]    = "apps"     // by Key(scope, name)
	Ports    Table[string] = "ports"    // Serial(port) to the key of its app
	Kept     Table[Left]   = "kept"     // by the key of a removed app
	Settings Table[string] = "settings" // what the server last ran with
)

// EnvState is where an environment is in its life.
type EnvState string

// An environment is failed when the job that creates it failed or was canceled.
const (
	EnvCreating EnvState = "creating"
	EnvReady    EnvState = "ready"
	EnvFailed   EnvState = "failed"
	EnvDeleting EnvState = "deleting"
)

// Env is what dodo knows of an environment beside its repository.
type Env struct {
	// ID tells this environment from an earlier or later one of the same name.
	ID     string `json:"id"`
	Name   string `json:"name"`
	Domain string `json:"domain"`
	// More are the domains that were added later.
	More    []string     `json:"more,omitempty"`
	Owner   string       `json:"owner"`
	Cluster string       `json:"cluster,omitempty"`
	Range   netip.Prefix `json:"range"`
	State   EnvState     `json:"state"`
	Created time.Time    `json:"created"`
	// Job is the latest job that creates or deletes the environment.
	Job string `json:"job"`
	// Revision is the last commit that was turned into a job.
	Revision string `json:"revision,omitempty"`
	// Pending goes with the commit after Revision, in case that gets its job late.
	Pending Pending `json:"pending,omitzero"`
	// Quota and Sources are set by server admins. Sources are hosts that charts
	// may come from although their addresses are not public.
	Quota   Quota    `json:"quota,omitzero"`
	Sources []string `json:"sources,omitempty"`
	// Lost means that its cluster no longer has its namespace, and it waits to be rebuilt.
	Lost bool `json:"lost,omitempty"`
	// RepairPaused mirrors env.yaml at that commit.
	RepairPaused bool `json:"repairPaused,omitempty"`
	// Walls and Certificate are the environment's own objects in its cluster.
	Walls       []Object  `json:"walls,omitempty"`
	Certificate []Object  `json:"certificate,omitempty"`
	RenewAt     time.Time `json:"renewAt,omitzero"`
}

// Pending is what a command does to an app's data, which its commit does not say.
type Pending struct {
	App     string `json:"app"`
	Spool   string `json:"spool,omitempty"`
	Purge   bool   `json:"purge,omitempty"`
	GivesUp bool   `json:"givesUp,omitempty"`
}

// Left is what a removed app has left for the next of its name, beside its secrets.
type Left struct {
	Volumes bool `json:"volumes,omitempty"`
	// Data names their format.
	Data string `json:"data,omitempty"`
}

// Quota bounds an environment, in Kubernetes' quantities. Empty is the default.
type Quota struct {
	CPU     string `json:"cpu,omitempty"`
	Memory  string `json:"memory,omitempty"`
	Storage string `json:"storage,omitempty"`
	Pods    string `json:"pods,omitempty"`
}

// App is the progress of one app toward what its repository says.
type App struct {
	Name string `json:"name"`
	// Desired is empty while the app is being removed.
	Desired Revision `json:"desired,omitzero"`
	Applied Revision `json:"applied,omitzero"`
	// Previous ran before Applied, with another chart or other settings.
	Previous Revision `json:"previous,omitzero"`
	// Ports are the public ones that it has, by the port of the app that each leads to.
	Ports map[string]int `json:"ports,omitempty"`
	// Address is that of a private app, inside the tunnel.
	Address netip.Addr `json:"address,omitzero"`
	// Failed is the hash of the revision that last failed, and Error says why.
	Failed string `json:"failed,omitempty"`
	Error  string `json:"error,omitempty"`
	// Unfilled means that Desired came from a backup whose data is not in place yet.
	Unfilled bool `json:"unfilled,omitempty"`
	// Purging is the job that has deleted the app's secrets, and not yet its volumes.
	Purging string `json:"purging,omitempty"`
	// DataCommit has the secrets that open its data, while it is Unfilled or Purging.
	DataCommit string `json:"dataCommit,omitempty"`
	// Refilled means that a restore has replaced the data that Applied ran on.
	Refilled bool `json:"refilled,omitempty"`
	// Held means that its volumes are lost or, with Partial, partly replaced, so it starts only when told to.
	// Spool is a backup of them, if there is one.
	Held    bool   `json:"held,omitempty"`
	Partial bool   `json:"partial,omitempty"`
	Spool   string `json:"spool,omitempty"`
	// Job is the latest job that changes the app.
	Job string `json:"job,omitempty"`
	// Release and Routes are the app's objects in the cluster: its chart's, and dodo's.
	Release []Object `json:"release,omitempty"`
	Routes  []Object `json:"routes,omitempty"`
}

// IsStateful reports whether the app may have volumes.
func (a App) IsStateful() bool {
	return slices.ContainsFunc(a.Release, func(o Object) bool { return o.Kind == "PersistentVolumeClaim" || o.Kind == "StatefulSet" })
}

// Revision is one version of an app's configuration.
type Revision struct {
	// Hash covers all that decides what runs, so a comment does not change it.
	Hash   string `json:"hash"`
	Commit string `json:"commit"`
	Source string `json:"source"`
	// Asked is the version as the file spells it, which may be a range or nothing.
	Asked   string   `json:"asked,omitempty"`
	Version string   `json:"version"`
	Digest  string   `json:"digest"`
	URLs    []string `json:"urls,omitempty"`
	// Shape is like Hash, but leaves out the Tweaks.
	Shape    string `json:"shape"`
	HasNotes bool   `json:"hasNotes,omitempty"`
	// Image is set for an app that runs one image.
	Image string `json:"image,omitempty"`
	// Data names the format of the app's volumes, if its chart does.
	Data string `json:"data,omitempty"`
	// Published are the ports that are open to the world, such as tcp:ssh.
	Published []string `json:"published,omitempty"`
	// Secrets are the names of those that it uses.
	Secrets []string `json:"secrets,omitempty"`
	Access  Access   `json:"access,omitzero"`
	// These are an infrastructure app's: its selector if it has one, and the apps that come before it.
	Clusters     string   `json:"clusters,omitempty"`
	Needs        []string `json:"needs,omitempty"`
	GivesStorage bool     `json:"givesStorage,omitempty"`
	Tweaks
}

// Tweaks are what dodo changes in a chart's objects on their way to the cluster.
type Tweaks struct {
	// Roll changes with the app's secrets, which restarts its pods.
	Roll string `json:"roll,omitempty"`
	// Stopped leaves the app no pods.
	Stopped bool `json:"stopped,omitempty"`
	// Issuer is filled in when an app with an OpenID Connect client is applied.
	Issuer Issuer `json:"issuer,omitzero"`
}

// Object names something that dodo applied to a cluster.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Hash sums up what dodo applied, and Fields who owned which fields afterwards.
	Hash   string `json:"hash,omitempty"`
	Fields string `json:"fields,omitempty"`
}

func (o Object) String() string { return o.Kind + "/" + o.Name }
