package backup_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"

	"dodo/apps/builtin/dns"
	"dodo/provision"
	"dodo/provision/authz"
	"dodo/provision/backup"
	"dodo/provision/domains"
	"dodo/provision/envs"
	"dodo/provision/provisiontest"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/archive"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func newIdentity(t *testing.T) *age.X25519Identity {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	expect.Must(t, err)
	return identity
}

// take writes a backup, and returns it with the key that opens it.
func take(t *testing.T, s *provisiontest.Server, withData bool) ([]byte, []age.Identity, archive.Manifest) {
	t.Helper()
	identity := newIdentity(t)
	var file bytes.Buffer
	m, err := s.Backups.Write(t.Context(), s.As("admin"), &file, backup.Options{
		Recipients: []string{identity.Recipient().String()}, WithData: withData, Progress: func(string) {},
	})
	expect.Must(t, err)
	return file.Bytes(), []age.Identity{identity}, m
}

// restore returns the store of a new data folder.
func restore(t *testing.T, file []byte, key []age.Identity) *store.Store {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	_, err := backup.Restore(bytes.NewReader(file), key, dir)
	expect.Must(t, err)
	st, err := store.Open(dir, "")
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, st.Close()) })
	return st
}

func startOn(t *testing.T, st *store.Store) *provision.Server {
	t.Helper()
	zones, err := dns.Open(st, dns.Secondaries{})
	expect.Must(t, err)
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	expect.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	server, err := provision.Start(provision.Config{
		BaseDomain: provisiontest.BaseDomain, PublicIPs: []netip.Addr{netip.MustParseAddr("127.0.0.1")}, VPN: socket,
	}, st, zones)
	expect.Must(t, err)
	t.Cleanup(func() { server.Stop(context.Background()) })
	return server
}

func TestAServerStartsOnARestoredBackupAsItWasThen(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	home, zone := s.CreateEnv("home"), domains.Zone{Env: "home"}
	caller := s.NewUserIn("home", "ana", store.Admin).Caller()
	tree := s.Main("home")
	expect.Must(t, secretfile.Put(s.Store, target.OfEnv(home), tree, "token", []byte("correct-horse")))
	ds, err := s.DNS.DS(s.Admin, zone)
	expect.Must(t, err)

	file, key, m := take(t, s, false)
	if m.Environments != 1 || m.Partial || bytes.Contains(file, []byte(home.Domain)) {
		t.Errorf("the backup is in the clear, or its manifest is wrong: %+v", m)
	}
	s.CreateEnv("later")

	st := restore(t, file, key)
	restored := startOn(t, st)
	ana, err := restored.Authz.As(authz.Caller{Key: caller.Key})
	expect.Must(t, err)
	if all, err := target.AllEnvs(st); len(all) != 1 || all[0].ID != home.ID {
		t.Errorf("the environments are %+v, %v", all, err)
	}
	if head, err := restored.Git.Repos.Get("home").Head(); head != home.Revision {
		t.Errorf("main is at %q, %v", head, err)
	}
	if got, err := restored.DNS.DS(ana, zone); got != ds {
		t.Errorf("the DS record is %+v, %v", got, err)
	}
	if got, err := secretfile.ReadText(st, target.OfEnv(home), tree, "token"); got != "correct-horse" {
		t.Errorf("the secret is %q, %v", got, err)
	}
	_, err = restored.Envs.Set(t.Context(), ana, "home", envs.Settings{Repair: new("paused")})
	expect.Must(t, err)
}

func TestARestoredClusterIsBootstrappedAgain(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.Update(func(tx *store.Tx) {
		store.Clusters.Put(tx, "edge", store.Cluster{Name: "edge", Bootstrap: 4, Given: "digest"})
	})
	file, key, _ := take(t, s, false)
	edge, _, err := store.Clusters.Read(restore(t, file, key), "edge")
	if !edge.Restored || edge.Bootstrap != 0 || edge.Given != "" {
		t.Errorf("got %+v, %v", edge, err)
	}
}

func TestARefusedRestoreWritesNothing(t *testing.T) {
	t.Parallel()
	file, key, _ := take(t, provisiontest.Start(t), false)
	dir := t.TempDir()
	for name, c := range map[string]struct {
		file []byte
		key  []age.Identity
	}{
		"another key":  {file, []age.Identity{newIdentity(t)}},
		"a byte short": {file[:len(file)-1], key},
	} {
		_, err := backup.Restore(bytes.NewReader(c.file), c.key, dir)
		if written, _ := os.ReadDir(dir); err == nil || len(written) > 0 {
			t.Fatalf("%s gave %v, and wrote %v", name, err, written)
		}
		expect.Contains(t, err.Error(), "the backup cannot be used, and nothing was written")
	}
	expect.Must(t, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600))
	_, err := backup.Restore(bytes.NewReader(file), key, dir)
	expect.Refused(t, err, errs.Conflict, "is not empty, and a restore replaces nothing")
}

func TestOnlyAServerAdminTakesABackup(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	var file bytes.Buffer
	_, err := s.Backups.Write(t.Context(), s.NewUser("ana"), &file, backup.Options{})
	expect.Refused(t, err, errs.Denied, "only a server admin may do that")
	if file.Len() > 0 {
		t.Errorf("ana got %d bytes", file.Len())
	}
	actor := s.As("admin")
	actor.Describe("backup")
	_, err = s.Backups.Write(t.Context(), actor, io.Discard, backup.Options{})
	expect.Must(t, err)
	if last, err := s.Authz.AuditLog(s.Admin, authz.AuditFilter{Limit: 1}); err != nil || last[0].Action != "backup" {
		t.Errorf("the last entry is %+v, %v", last, err)
	}
}

func TestABackupSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	s.Update(func(tx *store.Tx) {
		store.Apps.Put(tx, "home/db", store.App{Name: "db", Release: []store.Object{{Kind: "StatefulSet"}}})
		store.Apps.Put(tx, "home/web", store.App{Name: "web"})
		store.Kept.Put(tx, "home/old", store.KeptData{Volumes: true})
	})
	if _, _, m := take(t, s, false); m.Partial || len(m.LeftOut) != 2 {
		t.Errorf("with no data asked for: %+v", m)
	}

	expect.Must(t, os.RemoveAll(filepath.Join(s.Repos.Get("home").Dir(), "objects")))
	if _, _, m := take(t, s, true); !m.Partial || len(m.Damaged) != 1 {
		t.Errorf("with a damaged repository: %+v", m)
	}
	status, err := s.Backups.Status()
	expect.Must(t, err)
	expect.Contains(t, status.ManualLacks,
		"a sound copy of the repository of home", "the data of home/db (its cluster cannot be used now)")
}
