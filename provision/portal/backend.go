// Package portal connects apps/builtin/pages to the operations that the command line has too. A member's
// rights are checked by those operations, as an SSH user's are.
package portal

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/pages"
	"dodo/provision/appops"
	"dodo/provision/appstatus"
	"dodo/provision/audit"
	"dodo/provision/authz"
	"dodo/provision/builds"
	"dodo/provision/certificates"
	"dodo/provision/clusters"
	"dodo/provision/images"
	"dodo/provision/jobs"
	"dodo/provision/offsite"
	"dodo/provision/people"
	"dodo/provision/privatenet"
	"dodo/provision/relay"
	"dodo/provision/secrets"
	"dodo/provision/sleep"
	"dodo/provision/target"
	"dodo/provision/usage"
	"dodo/store"
)

// Backend is what the portal and the private websites call. It implements web.Backend.
type Backend struct {
	Visitors     *relay.Service
	Store        *store.Store
	Authz        *authz.Service
	Jobs         *jobs.Service
	Clusters     *clusters.Registry
	Certificates *certificates.Service
	Apps         *appops.Service
	Status       *appstatus.Service
	Network      *privatenet.Service
	Images       *images.Service
	Builds       *builds.Service
	Sleep        *sleep.Service
	People       *people.Service
	Secrets      *secrets.Service
	Offsite      *offsite.Service
	Usage        *usage.Service
	// RequiredCluster, if there is one, must be usable before dodo counts as ready.
	RequiredCluster string
}

func (b *Backend) Ready() error { return b.Clusters.CheckReady(b.RequiredCluster) }

func (b *Backend) ClusterOf(key string) (string, bool) { return b.Clusters.ClusterOfKey(key) }

func (b *Backend) CallbackCertificate(host string) (*tls.Certificate, error) {
	pair, err := b.Clusters.CertificateFor(host)
	if err != nil {
		return nil, err
	}
	return pair.TLS()
}

func (b *Backend) Certificate(env store.Env, host string) (cert *tls.Certificate, err error) {
	err = b.Store.View(func(tx *store.Tx) error {
		pair, _, ok := b.Certificates.ServingHost(tx, env, host)
		if !ok {
			pair, _, _ = b.Certificates.Serving(tx, env.Domain)
		}
		cert, err = pair.TLS()
		return err
	})
	return cert, err
}

func (b *Backend) AnswerChallenge(token string) (string, error) {
	return b.Certificates.AnswerChallenge(token)
}

func (b *Backend) Relay(conn net.Conn, read []byte) { b.Visitors.ServeForwarded(conn, read) }

func (b *Backend) ServeImages(w http.ResponseWriter, r *http.Request) { b.Images.ServeHTTP(w, r) }

func (b *Backend) ServeWebhook(w http.ResponseWriter, r *http.Request, env store.Env, app string) {
	b.Builds.ServeWebhook(w, r, env, app)
}

func (b *Backend) DialSite(ctx context.Context, env store.Env, app string, site store.Site) (conn net.Conn, err error) {
	at := target.OfEnv(env)
	err = b.Clusters.WithPods(ctx, at, func(ctx context.Context, c *clusters.Cluster) error {
		conn, err = c.DialApp(ctx, at, app, site.Service, site.Port)
		return err
	})
	return conn, err
}

func (b *Backend) SleeperOf(token string) (env store.Env, app string, site store.Site, ok bool) {
	s, ok := b.Sleep.Loader.SleeperOf(token)
	if !ok {
		return env, "", site, false
	}
	env, err := target.LoadEnv(b.Store, s.EnvRef)
	if err != nil {
		return env, "", site, false
	}
	// An app that has become private has no route, whatever Traefik still believes.
	record, _, err := store.Apps.Read(b.Store, store.Key(env.Name, s.App))
	ok = err == nil && record.Applied.Hash != "" && !record.Applied.Access.Private
	return env, s.App, store.Site{Service: s.Service, Port: s.Port}, ok
}

func (b *Backend) Visit(ctx context.Context, env store.Env, app string) (done func(), err error) {
	return b.Sleep.Visit(ctx, target.RefToApp(target.OfEnv(env), app))
}

func (b *Backend) While(ctx context.Context, allowed func() bool) context.Context {
	return b.Authz.Revocations.While(ctx, func() error {
		if !allowed() {
			return authz.ErrRevoked
		}
		return nil
	})
}

func (b *Backend) Record(tx *store.Tx, entry store.AuditEntry) {
	audit.Record(tx, entry)
	b.Authz.Revocations.RecheckAfter(tx) // sessions may have ended
}

func (b *Backend) RecordRefusal(entry store.AuditEntry) { b.Authz.Audit.RecordRefusal(entry) }

func (b *Backend) As(
	ctx context.Context, env store.Env, who auth.Visitor, from string,
) (pages.Operations, context.Context) {
	m := member{backend: b, actor: b.Authz.AsMember(env, who, from), env: env, who: who.Identity}
	return pages.Operations{
		Views: appViews{m}, Changes: appChanges{m}, Jobs: jobControl{m}, Devices: devices{m}, People: roster{m},
	}, m.actor.Guard(ctx)
}
