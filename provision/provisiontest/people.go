package provisiontest

import (
	"crypto/ed25519"
	"testing"

	"golang.org/x/crypto/ssh"

	"dodo/provision/authz"
	"dodo/provision/people"
	"dodo/store"
	"dodo/store/util/expect"
)

// NewKey returns a new public key, as a line of authorized_keys.
func NewKey(t testing.TB) string {
	t.Helper()
	public, _, err := ed25519.GenerateKey(nil)
	expect.Must(t, err)
	key, err := ssh.NewPublicKey(public)
	expect.Must(t, err)
	return string(ssh.MarshalAuthorizedKey(key))
}

func (s *Server) admit(adminKey string) {
	s.t.Helper()
	_, err := people.AdmitAdmin(s.Store, []byte(adminKey))
	expect.Must(s.t, err)
}

// As returns a new actor for a user, as each command has.
func (s *Server) As(user string) *authz.Actor {
	s.t.Helper()
	caller := authz.Caller{From: "127.0.0.1", Command: "test", Action: "test"}
	s.View(func(tx *store.Tx) {
		for _, key := range store.Keys.Scan(tx, "") {
			if key.User == user {
				caller.Key = key.Fingerprint
			}
		}
	})
	actor, err := s.Authz.As(caller)
	expect.Must(s.t, err)
	return actor
}

// NewUser adds a user with a key, who is no admin and may own one environment.
func (s *Server) NewUser(name string) *authz.Actor {
	s.t.Helper()
	_, err := s.People.CreateUser(s.Admin, name, people.UserSettings{})
	expect.Must(s.t, err)
	_, err = s.People.AddKeys(s.Admin, name, []byte(NewKey(s.t)))
	expect.Must(s.t, err)
	return s.As(name)
}

// NewUserIn is NewUser with a role in an environment.
func (s *Server) NewUserIn(env, name string, role store.Role) *authz.Actor {
	s.t.Helper()
	actor := s.NewUser(name)
	_, err := s.People.Grant(s.Admin, env, name, role)
	expect.Must(s.t, err)
	return actor
}
