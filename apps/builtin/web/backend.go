package web

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"dodo/apps/builtin/pages"
	"dodo/store"
)

// Backend is what the server needs of the rest of dodo.
type Backend interface {
	pages.Backend
	// Ready returns why dodo cannot run apps yet, or nil.
	Ready() error
	// ClusterOf returns the cluster whose ingress has this credential.
	ClusterOf(key string) (name string, ok bool)
	// CallbackCertificate is the one that an ingress expects when it calls dodo by a name.
	CallbackCertificate(host string) (*tls.Certificate, error)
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
}
