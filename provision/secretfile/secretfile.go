// Package secretfile keeps secrets in a repository, each encrypted with age to a key of that repository's own, so that
// its files are worthless in another.
package secretfile

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"

	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

// MaxSecret leaves room for the rest of a Kubernetes Secret.
const MaxSecret = 256 << 10

// Vault reads and writes the secrets of one repository.
type Vault struct {
	identity *age.X25519Identity
	// repository is for messages.
	repository string
}

func keyName(at target.Target) string { return store.Key("age", at.Scope(), "identity") }

// Open returns the vault of a target, and makes its key at first use.
func Open(st *store.Store, at target.Target) (Vault, error) {
	key, err := st.SecretOnce(keyName(at), func() ([]byte, error) {
		identity, err := age.GenerateX25519Identity()
		if err != nil {
			return nil, err
		}
		return []byte(identity.String()), nil
	})
	if err != nil {
		return Vault{}, err
	}
	identity, err := age.ParseX25519Identity(string(key))
	if err != nil {
		return Vault{}, err
	}
	return Vault{identity, at.Repository()}, nil
}

// Forget shreds a target's key.
func Forget(tx *store.Tx, at target.Target) { tx.Shred(keyName(at)) }

// Encrypt returns a writer whose output only this vault can read.
func (v Vault) Encrypt(w io.Writer) (io.WriteCloser, error) {
	return age.Encrypt(w, v.identity.Recipient())
}

// Decrypt reads what Encrypt wrote.
func (v Vault) Decrypt(r io.Reader) (io.Reader, error) { return age.Decrypt(r, v.identity) }

// WriteRecipient gives a new repository the file that users encrypt to.
func (v Vault) WriteRecipient(tree *repo.Tree) {
	tree.Write(recipientPath, []byte(v.identity.Recipient().String()+"\n"))
}

// Put sets a secret in a tree.
func (v Vault) Put(tree *repo.Tree, name string, value []byte) error {
	if err := CheckName(name); err != nil {
		return err
	}
	// Encrypting again gives another file, which would restart apps for nothing.
	if current, err := v.Read(tree, name); err == nil && bytes.Equal(current, value) {
		return nil
	}
	// age's text form survives git's conversion of line ends.
	var file bytes.Buffer
	armored := armor.NewWriter(&file)
	w, err := v.Encrypt(armored)
	if err != nil {
		return err
	}
	if _, err := w.Write(value); err != nil {
		return err
	}
	if err := errors.Join(w.Close(), armored.Close()); err != nil {
		return err
	}
	tree.Write(Path(name), file.Bytes())
	return nil
}

// Read returns a secret as it is stored.
func (v Vault) Read(tree *repo.Tree, name string) ([]byte, error) {
	file, err := tree.Read(Path(name))
	if err != nil {
		return nil, err
	}
	value, err := v.decryptFile(file)
	// age's own errors can quote the file, which may be a secret in the clear.
	var cause *errs.Error
	switch {
	case errors.As(err, new(*age.NoIdentityMatchError)):
		cause = errs.Invalid.Errorf("it does not decrypt, as it is encrypted to another key")
	case len(value) > MaxSecret:
		cause = errs.Limit.Errorf("the secret is larger than the limit of %s", text.Size(MaxSecret))
	case err != nil:
		cause = errs.Invalid.Errorf("it is not a whole age file")
	default:
		return value, nil
	}
	return nil, yamldoc.InFile(Path(name), cause.Hint("make it with: age -a -R %s -o %s", recipientPath, Path(name)))
}

// decryptFile takes age's text form and its binary one. It stops just past the limit.
func (v Vault) decryptFile(file []byte) ([]byte, error) {
	var encrypted io.Reader = bytes.NewReader(file)
	if decoded, err := text.Decode(file); err == nil && strings.Contains(decoded, armor.Header) {
		encrypted = armor.NewReader(strings.NewReader(decoded))
	}
	plain, err := v.Decrypt(encrypted)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(plain, MaxSecret+1))
}

// Text returns a secret as a chart gets it.
func (v Vault) Text(tree *repo.Tree, name string) (string, error) {
	if !Has(tree, name) {
		// Someone may have put the secret itself in place of its name, so that is not quoted.
		return "", errs.NotFound.Errorf("there is no secret of that name%s", text.Suggest(name, Names(tree))).
			Hint("set it first with: ssh dodo secret set %s NAME < FILE", v.repository)
	}
	stored, err := v.Read(tree, name)
	if err != nil {
		return "", err
	}
	return asText(stored)
}

// ReadText is Text for one who needs a single secret.
func ReadText(st *store.Store, at target.Target, tree *repo.Tree, name string) (string, error) {
	v, err := Open(st, at)
	if err != nil {
		return "", err
	}
	return v.Text(tree, name)
}

// Put is Vault.Put for one who sets a single secret.
func Put(st *store.Store, at target.Target, tree *repo.Tree, name string, value []byte) error {
	v, err := Open(st, at)
	if err != nil {
		return err
	}
	return v.Put(tree, name, value)
}
