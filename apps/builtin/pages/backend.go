package pages

import (
	"context"
	"time"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/store"
)

// Backend is what the pages need of the rest of dodo.
type Backend interface {
	// Record and RecordRefusal write to the audit log.
	Record(*store.Tx, store.AuditEntry)
	RecordRefusal(store.AuditEntry)
	// As returns a member's operations, and a context that ends with their rights.
	As(ctx context.Context, env store.Env, who auth.Visitor, from string) (Operations, context.Context)
}

// Operations check a member's rights themselves, as they do for an SSH user.
type Operations struct {
	Views   AppViews
	Changes AppChanges
	Jobs    Jobs
	Devices Devices
	People  People
}

// AppViews tell about apps.
type AppViews interface {
	// List has those that the member may open or manage. Watch calls changed when they may differ.
	List(context.Context) ([]App, error)
	Watch(ctx context.Context, changed func()) error
	// All that follows is for those who manage apps.
	Get(ctx context.Context, app string) (App, error)
	Details(ctx context.Context, app string) (Details, error)
	// Credential returns a generated secret, and records that it was read.
	Credential(app, name string) (string, error)
	Usage(ctx context.Context, app string) (Usage, error)
	// Logs returns the last lines, or with crashed those from before the last restart.
	Logs(ctx context.Context, app string, crashed bool, lines int) ([]string, error)
	Releases(app string) ([]Release, error)
	Backups(app string) (Backups, error)
	Kept() ([]Kept, error)
	Catalog() ([]apps.Form, error)
	// Form installs a source in the catalogue as app or, with no source, changes app.
	Form(ctx context.Context, source, app string) (apps.Form, error)
	ComposeFile(ctx context.Context, app string) (string, error)
}

// AppChanges each return the ID of their job.
type AppChanges interface {
	Submit(ctx context.Context, before, after apps.Form) (string, error)
	SubmitCompose(context.Context, Compose) (string, error)
	Act(ctx context.Context, app string, action Action) (string, error)
	RollBack(ctx context.Context, app, revision string) (string, error)
	// Restore replaces the app or, with as, makes a copy of that name.
	Restore(ctx context.Context, app string, from Backup, as string) (string, error)
	Remove(ctx context.Context, app string, purge bool) (string, error)
	// PurgeKept refuses an app that has been installed again.
	PurgeKept(ctx context.Context, app string) (string, error)
}

// Action is a change to an app that needs only its name.
type Action string

// The actions, as their forms' addresses spell them.
const (
	Start   Action = "start"
	Stop    Action = "stop"
	Restart Action = "restart"
	Update  Action = "update"
	Discard Action = "discard"
	BackUp  Action = "backups"
)

// Jobs follow and control them.
type Jobs interface {
	// Follow calls show with a job at each change, until it or ctx ends.
	Follow(ctx context.Context, id string, show func(Task)) error
	Retry(id string) error
	Cancel(ctx context.Context, id string) error
}

// Devices are the member's own.
type Devices interface {
	List() ([]Device, error)
	// Add also reports whether only the server's own machine can use the configuration.
	Add(name, publicKey string) (config string, isLocal bool, err error)
	Remove(name string) error
}

// People are for admins.
type People interface {
	List() (Roster, error)
	Invite(Invitation) (Link, error)
	Reset(member string, secondFactors bool) (Link, error)
	Withdraw(link string) error
	SetGroups(member string, join, leave []string) error
	Remove(member string) error
	CreateGroup(name string) error
	RemoveGroup(name string) error
	RequireSecondFactor(bool) error
}

// App is one tile of the launcher, and describes the release that runs.
type App struct {
	Name, Source, Version, State string
	Trouble                      *Trouble
	URLs                         []string
	// SignInPath, if there is one, begins the app's single sign-on.
	SignInPath string
	Auth       store.Auth
	// HasPorts and HasExempt mean that it has published ports, and paths that need no sign-in.
	Private, HasPorts, HasExempt bool
	// InGroups means that it has no groups, or that the member is in one.
	InGroups bool
	// The rest is only for those who manage it. Update is a newer version on offer.
	Update string
	Change *Change
}

// Change is under way, or has failed. IsFirst means that no release runs meanwhile.
type Change struct {
	Failed, IsFirst bool
	Job, Summary    string
	Trouble         *Trouble
}

// Trouble is what keeps an app or a job from going on. Detail has the cluster's own words.
type Trouble struct {
	Cause  store.Cause
	Detail string
}

// Details are what it takes to use an app.
type Details struct {
	// Public and Inside are HOST:PORT, for everybody and for the environment's other apps.
	Public, Inside []string
	// PrivateHost is where devices find the ports of a private app, and Repository where its code is pushed.
	PrivateHost, Repository string
	Notes                   string
	// Credentials are the names of its generated secrets.
	Credentials []string
}

// Usage is in bytes and cores. Missing says which figures could not be had.
type Usage struct {
	Memory, Disk, DiskSize int64
	CPU                    float64
	Restarts               int
	Missing                []string
}

// Release is one version of an app's settings.
type Release struct {
	Revision, Message, Version, User, State string
	Time                                    time.Time
	CanReturn                               bool
}

// Backups are an app's, the newest first.
type Backups struct {
	List []Backup
	// Targets name the places that they go to, and Problems say what is wrong with those.
	Targets, Problems []string
}

// Backup is one in a target.
type Backup struct {
	ID, Target string
	Time       time.Time
	Size       int64
}

// Kept is a removed app's data. Source is set if the catalogue has the app.
type Kept struct{ App, Source string }

// Compose is a file that has been pasted, for a new app unless Installed.
type Compose struct {
	Name, File, Variables, Network, Auth string
	Installed                            bool
	// Was is the digest of the file that the visitor's changes start from.
	Was string
}

// Device is a WireGuard peer.
type Device struct {
	Name, Host, Address string
	Handshake           time.Time
}

// Task is a job, or a part of one. Trouble is why it has failed, or is stuck.
type Task struct {
	Title, State, Note string
	Trouble            *Trouble
	Ended              bool
	Tasks              []Task
}

// Roster is who may sign in to an environment.
type Roster struct {
	Members           []Member
	Groups            []Group
	Links             []Link
	NeedsSecondFactor bool
}

// Member is one of them. User is set if they have SSH access.
type Member struct {
	Name, Email, User            string
	Groups                       []string
	HasPassword, HasSecondFactor bool
}

// Group is some members, and the apps that admit only them.
type Group struct {
	Name          string
	Members, Apps []string
}

// Invitation asks for a link. IsNewPerson keeps a removed member's accounts from them.
type Invitation struct {
	Name, Email string
	Groups      []string
	IsNewPerson bool
}

// Link lets somebody in once. URL is known only when it is made.
type Link struct {
	ID, URL, Kind, Member, By string
	Expires                   time.Time
	// Returns means that apps take them for the removed member of that name.
	Returns bool
}
