package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"

	"dodo/store/util/expect"
)

func open(t *testing.T, dir, key string) *Store {
	t.Helper()
	s, err := Open(dir, key)
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, s.Close()) })
	return s
}

func refused(t *testing.T, dir, key, want string) {
	t.Helper()
	if _, err := Open(dir, key); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func TestSecondServerIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, dir, "")
	refused(t, dir, "", "in use by another dodo")
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, "")
	expect.Must(t, s.Update(func(tx *Tx) error {
		formats.Put(tx, "version", format+1)
		return nil
	}))
	expect.Must(t, s.Close())
	refused(t, dir, "", "run the newer dodo")
}

func TestAnOldStoreIsCopiedAsideAndMigrated(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, "")
	expect.Must(t, s.Update(func(tx *Tx) error {
		formats.Put(tx, "version", 1)
		Clusters.Put(tx, "default", Cluster{Name: "default", Bootstrap: 2})
		tx.Seal("cluster/default/kubeconfig", []byte("given"))
		return nil
	}))
	expect.Must(t, s.Close())

	s = open(t, dir, "")
	if c, _, _ := Clusters.Read(s, "default"); !c.Borrowed || c.Given != Digest([]byte("given")) || c.Bootstrap != 2 {
		t.Errorf("migrated to %+v", c)
	}
	aside, err := bolt.Open(filepath.Join(dir, "dodo.db.format-1"), 0, &bolt.Options{ReadOnly: true})
	expect.Must(t, err)
	before, _, _ := formats.Read(&Store{db: aside}, "version")
	expect.Must(t, aside.Close())
	if now, _, _ := formats.Read(s, "version"); before != 1 || now != format {
		t.Errorf("the copy has format %d, and the store %d", before, now)
	}
}

func TestIndexesFollowTheirTablesAndAreBuiltForAnOldStore(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, "")
	expect.Must(t, s.Update(func(tx *Tx) error {
		for _, name := range []string{"a", "a-b", "gone", "moved"} {
			Envs.Put(tx, name, Env{Name: name, Cluster: "one"})
			Grants.Put(tx, Key(name, "ana"), Read)
		}
		Envs.Delete(tx, "gone")
		Grants.DeleteAll(tx, "gone/")
		Envs.Edit(tx, "moved", func(env *Env) { env.Cluster = "one-more" })
		AppGrants.Put(tx, "a/shop/an", Write)
		Keys.Put(tx, "SHA256:x/y", SSHKey{Fingerprint: "SHA256:x/y", User: "a"})
		Keys.Put(tx, "SHA256:z", SSHKey{Fingerprint: "SHA256:z", Deploys: "a"})
		return nil
	}))
	check := func(tx *Tx) error {
		expect.Equal(t, "on one", EnvNamesOn(tx, "one"), []string{"a", "a-b"})
		expect.Equal(t, "on the other", EnvNamesOn(tx, "one-more"), []string{"moved"})
		expect.Equal(t, "ana's", GrantedEnvs(tx, "ana"), []string{"a", "a-b", "moved"})
		expect.Equal(t, "another's", append(GrantedEnvs(tx, "an"), AppGrantsOf(tx, "an")...), []string{"a/shop/an"})
		expect.Equal(t, "a user's keys", KeysOf(tx, "a", ""), []SSHKey{{Fingerprint: "SHA256:x/y", User: "a"}})
		expect.Equal(t, "deploy keys", KeysOf(tx, "", "a"), []SSHKey{{Fingerprint: "SHA256:z", Deploys: "a"}})
		return nil
	}
	expect.Must(t, s.View(check))

	expect.Must(t, s.Update(func(tx *Tx) error {
		for _, index := range []Table[bool]{Envs.index(), Grants.index(), AppGrants.index(), Keys.index()} {
			index.DeleteAll(tx, "")
		}
		formats.Put(tx, "version", 2)
		return nil
	}))
	expect.Must(t, s.Close())
	expect.Must(t, open(t, dir, "").View(check))
}

func TestSecretsNeedTheMasterKey(t *testing.T) {
	dir, key := t.TempDir(), filepath.Join(t.TempDir(), "key")
	secret := []byte("correct horse battery staple")
	s := open(t, dir, key)
	_, err := s.SecretOnce("a", func() ([]byte, error) { return secret, nil })
	expect.Must(t, err)
	expect.Must(t, s.Close())

	refused(t, dir, "", "is missing")
	wrong := filepath.Join(t.TempDir(), "wrong")
	expect.Must(t, os.WriteFile(wrong, bytes.Repeat([]byte("ab"), 32), 0o600))
	refused(t, dir, wrong, "is not the one")

	s = open(t, dir, key)
	if got, err := s.Secret("a"); err != nil || !bytes.Equal(got, secret) {
		t.Errorf("got %q, %v", got, err)
	}
	expect.Must(t, s.Update(func(tx *Tx) error {
		box, _ := sealed.Get(tx, "a")
		if bytes.Contains(box, secret) {
			t.Error("the secret is stored in the clear")
		}
		sealed.Put(tx, "b", box)
		return nil
	}))
	if _, err := s.Secret("b"); err == nil {
		t.Error("a secret opened under another name")
	}
}

func TestSecretOnceHasOneWinner(t *testing.T) {
	s := open(t, t.TempDir(), "")
	got := make([]string, 8)
	var wg sync.WaitGroup
	for i := range got {
		wg.Go(func() {
			secret, err := s.SecretOnce("k", func() ([]byte, error) { return []byte{byte(i)}, nil })
			if err != nil {
				t.Error(err)
			}
			got[i] = string(secret)
		})
	}
	wg.Wait()
	if len(slices.Compact(got)) != 1 {
		t.Errorf("callers got different secrets: %q", got)
	}
}

func TestTableScansByPrefix(t *testing.T) {
	const numbers Table[int] = "numbers"
	s := open(t, t.TempDir(), "")
	expect.Must(t, s.Update(func(tx *Tx) error {
		for i, key := range []string{"a/1", "a/2", "a-b/1", "b/1", "b/2"} {
			numbers.Put(tx, key, i)
		}
		for prefix, want := range map[string][]int{"a/": {0, 1}, "b/": {3, 4}, "c/": nil, "": {2, 0, 1, 3, 4}} {
			var backward []int
			for _, n := range numbers.Backward(tx, prefix) {
				backward = slices.Insert(backward, 0, n)
			}
			if forward := numbers.List(tx, prefix); !slices.Equal(forward, want) || !slices.Equal(backward, want) {
				t.Errorf("%q: forward %v, backward %v, want %v", prefix, forward, backward, want)
			}
		}
		return nil
	}))
}

func TestFailedUpdateLeavesNothing(t *testing.T) {
	s := open(t, t.TempDir(), "")
	for name, fail := range map[string]func(*Tx) error{
		"returned error": func(*Tx) error { return errors.New("no") },
		"table error": func(tx *Tx) error {
			Table[int](Settings).Get(tx, "k")
			return nil
		},
	} {
		err := s.Update(func(tx *Tx) error {
			Settings.Put(tx, "k", "v")
			tx.AfterCommit(func() { t.Errorf("%s: AfterCommit ran", name) })
			return fail(tx)
		})
		if _, stored, _ := Settings.Read(s, "k"); err == nil || stored {
			t.Errorf("%s: error %v, stored %v", name, err, stored)
		}
	}
}
