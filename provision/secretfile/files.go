package secretfile

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dodo/apps"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/yamldoc"
)

const (
	folder        = "secrets/"
	recipientPath = folder + "recipient.txt"
)

// nameForm leaves room for .age in a file's name of 255 bytes.
var nameForm = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,249}$`)

// Path is that of a secret's file.
func Path(name string) string { return folder + name + ".age" }

// NameAt returns the name of the secret whose file has a path, if it is one.
func NameAt(path string) (string, bool) {
	name, ok := strings.CutSuffix(strings.TrimPrefix(path, folder), ".age")
	return name, ok && nameForm.MatchString(name)
}

// Has reports whether a tree holds a secret.
func Has(tree *repo.Tree, name string) bool { return tree.Has(Path(name)) }

// Names lists a tree's secrets.
func Names(tree *repo.Tree) (names []string) {
	for _, path := range tree.Paths(folder) {
		if name, ok := NameAt(path); ok {
			names = append(names, name)
		}
	}
	return names
}

// OwnedBy lists the secrets in a tree that dodo has named after an app.
func OwnedBy(tree *repo.Tree, app string) []string {
	prefix := apps.GeneratedName(app, "")
	return slices.DeleteFunc(Names(tree), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// CheckName does not quote the name, as what was typed may be the secret itself.
func CheckName(name string) error {
	if nameForm.MatchString(name) {
		return nil
	}
	return errs.Invalid.
		Errorf("a secret's name has only letters, digits and . _ -, up to 250 of them, such as db-password").
		Hint("its value goes on standard input")
}

// CheckFiles sees that nothing but what dodo can decrypt enters the folder of secrets.
func CheckFiles(st *store.Store, at target.Target, tree *repo.Tree, changed []string) (mistakes []error) {
	open := sync.OnceValues(func() (Vault, error) { return Open(st, at) })
	for _, path := range changed {
		if !strings.HasPrefix(path, folder) || !tree.Has(path) && path != recipientPath {
			continue
		}
		v, err := open()
		if err != nil {
			return []error{err}
		}
		if err := v.checkFile(tree, path); err != nil {
			mistakes = append(mistakes, err)
		}
	}
	return mistakes
}

func (v Vault) checkFile(tree *repo.Tree, path string) error {
	if name, ok := NameAt(path); ok {
		_, err := v.Read(tree, name)
		return err
	}
	if path != recipientPath {
		return yamldoc.InFile(path, errs.Invalid.Errorf("only files named NAME.age, encrypted with age, belong here").
			Hint("if this is a secret, take it out of your commits"))
	}
	// Others encrypt to whatever this file names.
	data, _ := tree.Read(path) // one that is missing names nothing
	if !bytes.Contains(data, []byte(v.identity.Recipient().String())) || bytes.Count(data, []byte("age1")) > 1 {
		return yamldoc.InFile(path, errs.Invalid.Errorf("this file is dodo's, and a push cannot change it").
			Hint("restore it"))
	}
	return nil
}
