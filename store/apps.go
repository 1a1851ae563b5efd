package store

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// InfraPending is Env.Pending for the infra repository, by cluster.
const InfraPending Table[Pending] = "infra-pending"

// KeptData is what a removed app has left for the next of its name, beside its secrets.
type KeptData struct {
	Volumes bool `json:"volumes,omitempty"`
	// Data names their format.
	Data string `json:"data,omitempty"`
	// Revision last ran on them, unless NeverRan. With neither, the repository's history tells.
	Revision Revision `json:"revision,omitzero"`
	NeverRan bool     `json:"neverRan,omitempty"`
}

// App is the progress of one app toward what its repository says.
type App struct {
	Name string `json:"name"`
	// Desired is empty while the app is being removed.
	Desired Revision `json:"desired,omitzero"`
	Applied Revision `json:"applied,omitzero"`
	// Previous ran before Applied, with another chart or other settings.
	Previous Revision `json:"previous,omitzero"`
	// Lost ran until its cluster lost it. It is set only while a failed change keeps Desired from taking its place.
	Lost Revision `json:"lost,omitzero"`
	// Ports are the public ones that it has, by the port of the app that each leads to.
	Ports map[string]int `json:"ports,omitempty"`
	// Address is that of a private app, inside the tunnel.
	Address netip.Addr `json:"address,omitzero"`
	// Failed is the hash of the revision that last failed, and Error says why.
	Failed string `json:"failed,omitempty"`
	Error  string `json:"error,omitempty"`
	AppData
	// Asleep means that it is scaled to zero for want of visitors. It is Diverted from before that until it answers
	// again: its requests then wait in dodo.
	Asleep   bool `json:"asleep,omitempty"`
	Diverted bool `json:"diverted,omitempty"`
	// StagedBackup has the app's volumes, if a backup of all of dodo has brought them. It may name a snapshot.
	StagedBackup string `json:"spool,omitempty"`
	// Job is the latest job that changes the app.
	Job string `json:"job,omitempty"`
	// ChangeJob is the job that brings Desired, if later ones have only amended the release that runs.
	ChangeJob string `json:"changeJob,omitempty"`
	// Amending are the secrets that those are still bringing. Each takes them over from the one that it supersedes.
	Amending []string `json:"amending,omitempty"`
	// Images are the kept ones that it has run, the latest last.
	Images []string `json:"images,omitempty"`
	// Prepared are the ReleaseCommands that have succeeded, the latest last.
	Prepared []string `json:"prepared,omitempty"`
	// Release and Routes are the app's objects in the cluster: its chart's, and dodo's.
	Release []Object `json:"release,omitempty"`
	Routes  []Object `json:"routes,omitempty"`
}

// InForce is the revision that runs or, for an app that has none, the one that is being installed.
func (a App) InForce() Revision {
	if a.Applied.Hash != "" {
		return a.Applied
	}
	if a.Lost.Hash != "" {
		return a.Lost
	}
	return a.Desired
}

// Patches are those that its objects have now.
func (a App) Patches() Patches {
	patches := a.Applied.Patches
	patches.Asleep = a.Asleep
	return patches
}

// HasRelease reports whether Applied is in the cluster with its own data, and is not being removed.
func (a App) HasRelease() bool {
	return a.Applied.Hash != "" && a.Desired.Hash != "" && a.DataState() == DataReady
}

// IsBehind reports whether the app is not yet, or not fully, what git says.
func (a App) IsBehind() bool {
	return a.Applied.Hash != a.Desired.Hash || a.Desired.Hash == "" || a.Error != ""
}

// Secrets names those that the app is to use, and those that it runs with while a change waits apart.
func (a App) Secrets() []string {
	names := a.Desired.Secrets
	if a.Desired.Hash != "" && (a.Error != "" || a.ChangeJob != "") {
		names = slices.Concat(names, a.Applied.Secrets)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// StoppedUnderChange reports whether the app is stopped while a change waits apart. Applied with no pods,
// that change would count as good without having run.
func (a App) StoppedUnderChange() bool {
	return a.ChangeJob != "" && a.Desired.Stopped && a.Desired.SpecHash != a.Applied.SpecHash && a.HasRelease()
}

// JobOfChange is the job to follow, or to retry, for Desired to come into force.
func (a App) JobOfChange() string { return cmp.Or(a.ChangeJob, a.Job) }

// Want records a new desired revision, and the job that brings it.
func (a *App) Want(revision Revision, job string) {
	a.Desired, a.Job, a.ChangeJob, a.Failed, a.Error = revision, job, "", "", ""
	a.Amending, a.Lost = nil, Revision{}
}

// Amend is Want for a job that changes only the release that runs. The change before it goes on waiting.
func (a *App) Amend(revision Revision, secrets []string, job string) {
	a.Desired, a.Amending, a.Job, a.ChangeJob = revision, secrets, job, a.JobOfChange()
	if a.Failed != "" {
		a.Failed = revision.Hash
	}
}

// JobEnded records how a job that changes the app has gone. failure is empty if it is done.
func (a *App) JobEnded(job, failure string) {
	if job == a.Job {
		a.Amending = nil
	}
	bringsChange := job == a.JobOfChange()
	switch {
	case !bringsChange && job != a.Job:
	case failure == "" && a.Applied.Hash == a.Desired.Hash:
		a.Failed, a.Error, a.ChangeJob = "", "", ""
	case failure == "" && bringsChange:
		a.Failed, a.Error = "", ""
	case failure != "" && bringsChange:
		a.Failed, a.Error = a.Desired.Hash, failure
	case failure != "" && a.Error == "":
		a.Failed, a.Error, a.ChangeJob = a.Desired.Hash, failure, ""
	}
}

// IsStateful reports whether the app may have volumes.
func (a App) IsStateful() bool {
	return slices.ContainsFunc(a.Release, func(o Object) bool {
		return o.Kind == "PersistentVolumeClaim" || o.Kind == "StatefulSet"
	})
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
	// Redirects lead further hosts to those URLs.
	Redirects []Redirect `json:"redirects,omitempty"`
	// SpecHash is like Hash, but leaves out the Patches.
	SpecHash string `json:"shape"`
	HasNotes bool   `json:"hasNotes,omitempty"`
	// HelmNumbers means that a plain whole number in its file is a float64, as in a values file of Helm's.
	// An app that began without it never gets it, so that all versions of its file keep their meaning.
	HelmNumbers bool `json:"helmNumbers,omitempty"`
	// Image is set for an app that runs one image.
	Image string `json:"image,omitempty"`
	// KeptImage is the digest of that image, if dodo keeps it.
	KeptImage string `json:"keptImage,omitempty"`
	// Built means that its image is built from code, and Code is the commit of that. It has none before its first push.
	Built bool   `json:"built,omitempty"`
	Code  string `json:"code,omitempty"`
	// Compose means that it is a compose file, and BuildsServices that this may have images built.
	Compose        bool `json:"compose,omitempty"`
	BuildsServices bool `json:"buildsServices,omitempty"`
	// Mounts name the shared volumes that it has.
	Mounts []string `json:"mounts,omitempty"`
	// Processes are those of an app that runs one image, or the services of a compose file with the main one first.
	Processes []Process `json:"processes,omitempty"`
	// ReleaseCommand sums up its release command and what that works on, if it has one.
	ReleaseCommand string `json:"releaseCommand,omitempty"`
	// Links name the apps in which it has a database.
	Links []string `json:"links,omitempty"`
	// SleepAfter, unless it is zero, is how long it is idle before it sleeps.
	SleepAfter time.Duration `json:"sleepAfter,omitempty"`
	// Data names the format of the app's volumes, if its chart does.
	Data string `json:"data,omitempty"`
	// Published are the ports that are open to the world, such as tcp:ssh.
	Published []string `json:"published,omitempty"`
	// Secrets are the names of those that it uses.
	Secrets []string `json:"secrets,omitempty"`
	// SecretCommits has the commit of each one that was changed after Commit, in a release that was amended.
	SecretCommits map[string]string `json:"secretCommits,omitempty"`
	Access        Access            `json:"access,omitzero"`
	// These are an infrastructure app's: its selector if it has one, and the apps that come before it.
	Clusters     string   `json:"clusters,omitempty"`
	Needs        []string `json:"needs,omitempty"`
	GivesStorage bool     `json:"givesStorage,omitempty"`
	Patches
}

// AwaitsCode reports whether the app has been created, and has nothing to run yet.
func (r Revision) AwaitsCode() bool { return r.Built && r.Image == "" }

// PublishesUDP reports whether one of its published ports is for that protocol.
func (r Revision) PublishesUDP() bool {
	return slices.ContainsFunc(r.Published, func(port string) bool { return strings.HasPrefix(port, "udp:") })
}

// Process is one kind of pod of an app.
type Process struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
}

// Patches are what dodo changes in a chart's objects on their way to the cluster.
type Patches struct {
	// Roll changes with the app's secrets, which restarts its pods.
	Roll string `json:"roll,omitempty"`
	// Stopped leaves the app no pods.
	Stopped bool `json:"stopped,omitempty"`
	// Asleep leaves it only the pods of its cron jobs. No revision has it; see App.Patches.
	Asleep bool `json:"-"`
	// Hurried shortens the time for which a new pod must stay up, as visitors wait. No revision has it either.
	Hurried bool `json:"-"`
	// Issuer is filled in when an app with an OpenID Connect client is applied.
	Issuer Issuer `json:"issuer,omitzero"`
	// Steady is filled in when a release replaces another. A pod with no real check must then stay up for a while.
	Steady bool `json:"steady,omitempty"`
	// ServiceAnnotations gives the stand-ins of a chart's Services their Traefik annotations. It is
	// filled in when an app is applied, so an older release keeps its objects until its next change.
	ServiceAnnotations bool `json:"serviceAnnotations,omitempty"`
	// Confinement is filled in likewise.
	Confinement Confinement `json:"confinement,omitzero"`
}

// Confinement keeps a tenant's pods from getting around their network policy.
type Confinement struct {
	// NoRawSockets keeps them from forging packets.
	NoRawSockets bool `json:"noRawSockets,omitempty"`
	// AwaitPolicy keeps their programs from starting before the policy is in force.
	AwaitPolicy bool `json:"awaitPolicy,omitempty"`
}

// Covers reports whether it confines at least as much as another.
func (c Confinement) Covers(other Confinement) bool {
	return (c.NoRawSockets || !other.NoRawSockets) && (c.AwaitPolicy || !other.AwaitPolicy)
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
