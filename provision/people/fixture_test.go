package people

import (
	"crypto/ed25519"
	"crypto/sha256"
	"net"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"dodo/apps/builtin/vpn"
	"dodo/provision/audit"
	"dodo/provision/authz"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
)

var home = store.Env{
	ID: "id1", Name: "home", Domain: "home.test", Owner: "owner", Range: netip.MustParsePrefix("10.160.0.0/24"),
}

// keyOf returns the same public key each time for a name.
func keyOf(name string) ssh.PublicKey {
	seed := sha256.Sum256([]byte(name))
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(seed[:]).Public()) // it takes every Ed25519 key
	return key
}

func keyFile(names ...string) (file []byte) {
	for _, name := range names {
		file = append(file, ssh.MarshalAuthorizedKey(keyOf(name))...)
	}
	return file
}

func fingerprintOf(name string) string { return ssh.FingerprintSHA256(keyOf(name)) }

// fixture has the first admin, and the environment home with its owner, a deputy who is its admin too, and a writer.
// outsider has no role. Each has the key of their name.
type fixture struct {
	*Service
	t *testing.T
	// rechecks counts the committed changes after which running commands check their rights.
	rechecks int
}

func (f *fixture) RecheckAfter(tx *store.Tx) { tx.AfterCommit(func() { f.rechecks++ }) }

func newFixture(t *testing.T) *fixture {
	t.Helper()
	st := storetest.Open(t)
	_, err := AdmitAdmin(st, keyFile("admin"))
	expect.Must(t, err)
	storetest.Update(t, st, func(tx *store.Tx) {
		store.Envs.Put(tx, "home", home)
		for _, name := range []string{"owner", "deputy", "writer", "outsider"} {
			store.Users.Put(tx, name, store.User{Name: name})
			store.Keys.Put(tx, fingerprintOf(name), store.SSHKey{Fingerprint: fingerprintOf(name), User: name})
		}
		store.Grants.Put(tx, "home/owner", store.Admin)
		store.Grants.Put(tx, "home/deputy", store.Admin)
		store.Grants.Put(tx, "home/writer", store.Write)
	})
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	expect.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	devices, err := vpn.Start(st, socket, nil)
	expect.Must(t, err)
	t.Cleanup(devices.Close)

	f := &fixture{t: t}
	rights := &authz.Service{Store: st, Audit: audit.NewLog(t.Context(), st)}
	f.Service = &Service{Store: st, Authz: rights, Rights: f, VPN: devices}
	return f
}

func (f *fixture) as(name string) *authz.Actor {
	f.t.Helper()
	actor, err := f.Authz.As(authz.Caller{Key: fingerprintOf(name)})
	expect.Must(f.t, err)
	return actor
}

// ok takes the results of a command that must work.
func (f *fixture) ok(_ any, err error) {
	f.t.Helper()
	expect.Must(f.t, err)
}

// errorOf takes the results of a command that must not.
func errorOf(_ any, err error) error { return err }

func (f *fixture) wantRole(user string, want store.Role) {
	f.t.Helper()
	if got, _, err := store.Grants.Read(f.Store, store.Key("home", user)); got != want || err != nil {
		f.t.Errorf("%s has the role %q, want %q (%v)", user, got, want, err)
	}
}

// wantRecheck checks that running commands have been told to look at their rights since it was last called.
func (f *fixture) wantRecheck() {
	f.t.Helper()
	if f.rechecks == 0 {
		f.t.Error("running commands keep their rights")
	}
	f.rechecks = 0
}

func count[T any](f *fixture, table store.Table[T]) (n int) {
	f.t.Helper()
	expect.Must(f.t, f.Store.View(func(tx *store.Tx) error {
		n = len(table.Keys(tx, ""))
		return nil
	}))
	return n
}

// wantNotAudited checks that no entry of the audit log holds a secret.
func (f *fixture) wantNotAudited(secret string) {
	f.t.Helper()
	list, err := f.Authz.AuditLog(f.as("admin"), authz.AuditFilter{Limit: 100})
	expect.Must(f.t, err)
	for _, entry := range list {
		if strings.Contains(entry.Action+entry.Error, secret) {
			f.t.Errorf("the audit log has %+v", entry)
		}
	}
}
