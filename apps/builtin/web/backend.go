package web

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/store"
)

// Backend is what the pages need of the rest of dodo.
type Backend interface {
	// Ready returns why dodo cannot run apps yet, or nil.
	Ready() error
	// ClusterOf returns the cluster whose ingress has this credential.
	ClusterOf(key string) (name string, ok bool)
	// CallbackCertificate is the one that an ingress expects of dodo's callback endpoint.
	CallbackCertificate() (*tls.Certificate, error)
	// Certificate is the one that an environment has for a host, or else that of its first domain.
	Certificate(env store.Env, host string) (*tls.Certificate, error)
	// AnswerChallenge returns what a CA wants to see for the token of an HTTP-01 challenge.
	AnswerChallenge(token string) (string, error)
	// Relay takes a visitor's connection that an ingress passes on by the PROXY protocol. read is how that began.
	Relay(conn net.Conn, read []byte)
	// ServeImages answers a node that pulls, and ServeWebhook the host of an app's repository.
	ServeImages(http.ResponseWriter, *http.Request)
	ServeWebhook(w http.ResponseWriter, r *http.Request, env store.Env, app string)
	DialSite(ctx context.Context, env store.Env, app string, site store.Site) (net.Conn, error)
	// SleeperOf checks the value of store.WakeHeader, and returns what it names.
	SleeperOf(token string) (env store.Env, app string, site store.Site, ok bool)
	// Visit returns once an app is awake, and keeps it so until done is called.
	Visit(ctx context.Context, env store.Env, app string) (done func(), err error)
	// While returns a context that ends once allowed is false. It asks whenever rights change.
	While(ctx context.Context, allowed func() bool) context.Context
	// Record and RecordRefusal write to the audit log.
	Record(*store.Tx, store.AuditEntry)
	RecordRefusal(store.AuditEntry)
	// As returns a member's operations, and a context that ends with their rights.
	As(ctx context.Context, env store.Env, who auth.Visitor, from string) (Operations, context.Context)
}

// Operations check a member's rights themselves, as they do for an SSH user.
type Operations interface {
	// Apps lists those that the member may open or manage. Watch calls changed when they may differ.
	Apps(context.Context) ([]App, error)
	App(ctx context.Context, name string) (App, error)
	Watch(ctx context.Context, changed func()) error

	Devices() ([]Device, error)
	// AddDevice warns if other machines cannot use the configuration.
	AddDevice(name, publicKey string) (config, warning string, err error)
	RemoveDevice(name string) error

	Catalog() ([]apps.Form, error)
	// Form installs a source in the catalogue as app or, with no source, changes app.
	Form(ctx context.Context, source, app string) (apps.Form, error)
	// These five return the ID of their job.
	Submit(ctx context.Context, before, after apps.Form) (string, error)
	Restart(app string) (string, error)
	Retry(job string) (string, error)
	DropChange(ctx context.Context, app string) (string, error)
	Remove(ctx context.Context, app string, purge bool) (string, error)
	// Follow calls show with a job at each change, until it or ctx ends.
	Follow(ctx context.Context, id string, show func(Task)) error
}

// App is one tile of the launcher, and describes the release that runs.
type App struct {
	Name, Source, State, Problem string
	URLs                         []string
	Auth                         store.Auth
	// HasPorts and HasExempt mean that it has published ports, and paths that need no sign-in.
	Private, HasPorts, HasExempt bool
	// InGroups means that it has no groups, or that the member is in one.
	InGroups bool
	// Change is one that is not in force. Only those who manage the app are told.
	Change *Change
}

// Change is under way, or has failed.
type Change struct {
	Failed              bool
	Job, Summary, Error string
}

// Device is one of the member's own.
type Device struct {
	Name, Host, Address string
	Handshake           time.Time
}

// Task is a job, or a part of one.
type Task struct {
	Title, State, Note, Error string
	Ended                     bool
	Tasks                     []Task
}
