package secretfile

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"dodo/apps"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var home = target.OfEnv(store.Env{ID: "id1", Name: "home"})

const secret = "correct-horse"

// newVault returns home's, with a tree that holds the secret db-password.
func newVault(t *testing.T) (*store.Store, Vault, *repo.Tree) {
	t.Helper()
	st := storetest.Open(t)
	v, err := Open(st, home)
	expect.Must(t, err)
	repos, err := repo.Open(st.Dir())
	expect.Must(t, err)
	expect.Must(t, repos.Get("home").Init())
	tree, err := repos.Get("home").At("")
	expect.Must(t, err)
	v.WriteRecipient(tree)
	expect.Must(t, v.Put(tree, "db-password", []byte(secret)))
	return st, v, tree
}

func fileAt(t *testing.T, tree *repo.Tree, path string) []byte {
	t.Helper()
	file, err := tree.Read(path)
	expect.Must(t, err)
	return file
}

func TestASecretOpensOnlyInItsOwnRepository(t *testing.T) {
	t.Parallel()
	st, _, tree := newVault(t)
	if got, err := ReadText(st, home, tree, "db-password"); got != secret {
		t.Errorf("got %q, %v", got, err)
	}
	if file := fileAt(t, tree, "secrets/db-password.age"); bytes.Contains(file, []byte(secret)) {
		t.Errorf("the file is %s", file)
	}
	storetest.Update(t, st, func(tx *store.Tx) { Forget(tx, home) })
	for _, at := range []target.Target{target.OfEnv(store.Env{ID: "id2", Name: "home"}), target.Fleet, home} {
		_, err := ReadText(st, at, tree, "db-password")
		expect.Refused(t, err, errs.Invalid, "secrets/db-password.age:1: it does not decrypt")
	}
}

func TestOnlyANewValueChangesTheFile(t *testing.T) {
	t.Parallel()
	st, _, tree := newVault(t)
	before := tree.Clone()
	expect.Must(t, Put(st, home, tree, "db-password", []byte(secret)))
	if changed := tree.Changed(before); len(changed) > 0 {
		t.Errorf("the same value changed %v", changed)
	}
	expect.Must(t, Put(st, home, tree, "db-password", []byte("other")))
	if got, err := ReadText(st, home, tree, "db-password"); got != "other" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAPushBringsOnlyWhatDodoCanDecrypt(t *testing.T) {
	t.Parallel()
	st, v, base := newVault(t)
	encrypted := func(size int) string {
		var file strings.Builder
		w, err := v.Encrypt(&file)
		expect.Must(t, err)
		_, err = w.Write(make([]byte, size))
		expect.Must(t, err)
		expect.Must(t, w.Close())
		return file.String()
	}
	armored, recipient := string(fileAt(t, base, Path("db-password"))), string(fileAt(t, base, recipientPath))
	for _, c := range []struct {
		path, content string
		code          errs.Code
		reason        string
	}{
		{"notes.txt", secret, "", ""},
		{Path("a"), strings.ReplaceAll(armored, "\n", "\r\n"), "", ""},
		{Path("a"), encrypted(MaxSecret), "", ""},
		{Path("a"), encrypted(MaxSecret + 1), errs.Limit, "the secret is larger than the limit"},
		{Path("a"), secret, errs.Invalid, "it is not a whole age file"},
		{Path("a"), armored[:len(armored)/2], errs.Invalid, "it is not a whole age file"},
		{"secrets/a.txt", secret, errs.Invalid, "only files named NAME.age"},
		{"secrets/a/b.age", armored, errs.Invalid, "only files named NAME.age"},
		{recipientPath, recipient, "", ""},
		{recipientPath, "age1another\n", errs.Invalid, "this file is dodo's"},
		{recipientPath, recipient + "age1another\n", errs.Invalid, "this file is dodo's"},
	} {
		tree := base.Clone()
		tree.Write(c.path, []byte(c.content))
		err := errors.Join(CheckFiles(st, home, tree, []string{c.path})...)
		expect.Refused(t, err, c.code, c.reason)
		if err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("the refusal quotes the file: %v", err)
		}
	}

	base.Delete(Path("db-password"))
	expect.Must(t, errors.Join(CheckFiles(st, home, base, []string{Path("db-password")})...))
	base.Delete(recipientPath)
	expect.Refused(t, errors.Join(CheckFiles(st, home, base, []string{recipientPath})...),
		errs.Invalid, "restore it")
}

func TestANameIsNeverQuotedAsItMayBeTheSecret(t *testing.T) {
	t.Parallel()
	_, v, tree := newVault(t)
	for _, name := range []string{"pass word", "../env", ".hidden", strings.Repeat("z", 251)} {
		err := v.Put(tree, name, nil)
		expect.Refused(t, err, errs.Invalid, "a secret's name has only letters, digits")
		if err != nil && strings.Contains(err.Error(), name) {
			t.Errorf("got %v", err)
		}
	}
	_, err := v.Text(tree, "db-passwort")
	expect.Refused(t, err, errs.NotFound, `there is no secret of that name (did you mean "db-password"?)`)
}

func TestAnAppOwnsOnlyTheSecretsNamedAfterIt(t *testing.T) {
	t.Parallel()
	_, v, tree := newVault(t)
	own := apps.GeneratedName("db", "password")
	expect.Must(t, v.Put(tree, own, nil))
	expect.Must(t, v.Put(tree, apps.GeneratedName("db-2", "password"), nil))
	if got := OwnedBy(tree, "db"); !slices.Equal(got, []string{own}) {
		t.Errorf("of %v, db owns %v", Names(tree), got)
	}
}
