// Package auth is each environment's sign-in: its members and groups, their
// sessions, the gate in front of apps, and an OpenID Connect provider.
package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"time"

	"dodo/store"
)

// Service holds what sign-in needs beside the store. All else here works on a transaction.
type Service struct {
	store        *store.Store
	clientSecret ClientSecret
	// signedOut is told when an app has ended a session.
	signedOut func(*store.Tx)

	hasher   hasher
	guesses  guesses
	tickets  ttlCache[ticket]
	requests ttlCache[*request]
	codes    ttlCache[*request]
	traces   ttlCache[Traces]
	// The gate needs these at each request. secrets are by environment, and visitors by session.
	secrets  store.Memo[string, []byte]
	visitors store.Memo[string, Visitor]
	// providers are made when an environment's is first asked, by its ID.
	providers sync.Map
}

// ClientSecret returns the secret of an app's OpenID Connect client, in one of its revisions.
type ClientSecret func(env store.Env, app string, revision store.Revision) (string, error)

// New returns the sign-in of all environments.
func New(st *store.Store, clientSecret ClientSecret, signedOut func(*store.Tx)) *Service {
	return &Service{store: st, clientSecret: clientSecret, signedOut: signedOut, hasher: newHasher()}
}

func sealedName(env store.Env, what string) string { return store.Key("auth", env.ID, what) }

// SetUp gives an environment the secret behind its cookies and tokens, unless it has one.
func (s *Service) SetUp(env store.Env) ([]byte, error) {
	generate := func() ([]byte, error) { return []byte(rand.Text() + rand.Text()), nil }
	return s.store.SecretOnce(sealedName(env, "secret"), generate)
}

// Forget removes all that an environment's sign-in has.
func (s *Service) Forget(tx *store.Tx, env store.Env) {
	all := env.Key("")
	store.Members.DeleteAll(tx, all)
	store.FormerMembers.DeleteAll(tx, all)
	store.Factors.DeleteAll(tx, all)
	store.Groups.DeleteAll(tx, all)
	store.Links.DeleteAll(tx, all)
	store.Sessions.DeleteAll(tx, all)
	store.Tokens.DeleteAll(tx, all)
	tx.Shred(sealedName(env, ""))
	tx.AfterCommit(func() { s.providers.Delete(env.ID) })
}

// Prune removes what has expired.
func (s *Service) Prune() error {
	return s.store.Update(func(tx *store.Tx) error {
		store.Links.DeleteWhere(tx, "", func(l store.Link) bool { return isPast(l.Expires) })
		store.Sessions.DeleteWhere(tx, "", func(s store.Session) bool { return isPast(s.Expires) })
		store.Tokens.DeleteWhere(tx, "", func(t store.Token) bool { return isPast(t.Expires) })
		return nil
	})
}

func isPast(t time.Time) bool { return time.Now().After(t) }

func newToken() string { return strings.ToLower(rand.Text()) }

// digest needs no salt or stretching, as a token has 130 random bits.
func digest(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

func mac(key []byte, parts ...string) string {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(strings.Join(parts, "\x00")))
	return base64.RawURLEncoding.EncodeToString(h.Sum(nil))
}

// equal compares digests, so that its time does not even tell a length.
func equal(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}
