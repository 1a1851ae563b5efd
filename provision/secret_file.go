package provision

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"filippo.io/age"
	"filippo.io/age/armor"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

const (
	secretDir     = "secrets/"
	recipientPath = secretDir + "recipient.txt"
	// MaxSecret leaves room for the rest of a Kubernetes Secret.
	MaxSecret = 256 << 10
)

// secretNameForm leaves room for .age in a file's name of 255 bytes.
var secretNameForm = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,249}$`)

func secretPath(name string) string { return secretDir + name + ".age" }

func secretName(path string) (string, bool) {
	name, ok := strings.CutSuffix(strings.TrimPrefix(path, secretDir), ".age")
	return name, ok && secretNameForm.MatchString(name)
}

func checkSecretName(name string) error {
	if !secretNameForm.MatchString(name) {
		// What was typed may be the secret itself.
		return errors.New("a secret's name has only letters, digits and . _ -, up to 250 of them, such as db-password; " +
			"its value goes on standard input")
	}
	return nil
}

func ageKeyName(env store.Env) string { return store.Key("age", env.ID, "identity") }

// vault encrypts to a key of one environment's own, so its files are worthless in another.
type vault struct{ identity *age.X25519Identity }

func (s *Service) vault(env store.Env) (vault, error) {
	key, err := s.store.SecretOnce(ageKeyName(env), func() ([]byte, error) {
		identity, err := age.GenerateX25519Identity()
		if err != nil {
			return nil, err
		}
		return []byte(identity.String()), nil
	})
	if err != nil {
		return vault{}, err
	}
	identity, err := age.ParseX25519Identity(string(key))
	return vault{identity}, err
}

func (v vault) recipient() string { return v.identity.Recipient().String() }

// write uses age's text form, which survives git's line-end conversion.
func (v vault) write(tree *repo.Tree, name string, value []byte) error {
	var file bytes.Buffer
	armored := armor.NewWriter(&file)
	w, err := age.Encrypt(armored, v.identity.Recipient())
	if err != nil {
		return err
	}
	_, err = w.Write(value)
	err = errors.Join(err, w.Close(), armored.Close())
	tree.Write(secretPath(name), file.Bytes())
	return err
}

func (v vault) read(tree *repo.Tree, name string) ([]byte, error) {
	file, err := tree.Read(secretPath(name))
	if err != nil {
		return nil, err
	}
	var encrypted io.Reader = bytes.NewReader(file)
	if decoded, err := text.Decode(file); err == nil && strings.Contains(decoded, armor.Header) {
		encrypted = armor.NewReader(strings.NewReader(decoded))
	}
	var value []byte
	plain, err := age.Decrypt(encrypted, v.identity)
	if err == nil {
		value, err = io.ReadAll(io.LimitReader(plain, MaxSecret+1))
	}
	// age's own errors can quote the file, which may be a secret in the clear.
	cause := "it is not a whole age file"
	switch {
	case errors.As(err, new(*age.NoIdentityMatchError)):
		cause = "it does not decrypt, as it is encrypted to another key"
	case len(value) > MaxSecret:
		cause = "the secret is larger than the limit of " + text.Size(MaxSecret)
	case err == nil:
		return value, nil
	}
	return nil, &yamldoc.Error{File: secretPath(name), Line: 1, Cause: fmt.Sprintf("%s; make it with: age -a -R %s -o %s", cause, recipientPath, secretPath(name))}
}

// checkSecrets sees that nothing but what dodo can decrypt enters the secrets folder.
func (s *Service) checkSecrets(env store.Env, tree *repo.Tree, changed []string) (errs []error) {
	for _, path := range changed {
		if !strings.HasPrefix(path, secretDir) || !tree.Has(path) && path != recipientPath {
			continue
		}
		v, err := s.vault(env)
		if err != nil {
			return []error{err}
		}
		if name, ok := secretName(path); ok {
			_, err = v.read(tree, name)
		} else if path != recipientPath {
			err = &yamldoc.Error{File: path, Line: 1, Cause: "only files named NAME.age, encrypted with age, belong here; if this is a secret, take it out of your commits"}
		} else if data, _ := tree.Read(path); !bytes.Contains(data, []byte(v.recipient())) || bytes.Count(data, []byte("age1")) > 1 {
			// Others encrypt to whatever this file names.
			err = &yamldoc.Error{File: path, Line: 1, Cause: "this file is dodo's, and a push cannot change it; restore it"}
		}
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// exactMark starts a stored secret whose text must not be tidied. No text in UTF-8 or UTF-16 starts so.
const exactMark = "\xffdodo exact\n"

// exactSecret returns what to store so that a chart gets this very text.
func exactSecret(value string) []byte {
	if tidied, err := secretText([]byte(value)); err == nil && tidied == value {
		return []byte(value)
	}
	return []byte(exactMark + value)
}

// withoutMark is a stored secret as its owner gave it.
func withoutMark(stored []byte) []byte { return bytes.TrimPrefix(stored, []byte(exactMark)) }

// secretText is a secret as a chart gets it. A single line loses the line end
// and encoding that echo or an editor gave it; anything else stays exact.
func secretText(value []byte) (string, error) {
	if exact, ok := bytes.CutPrefix(value, []byte(exactMark)); ok && utf8.Valid(exact) {
		return string(exact), nil
	}
	decoded, err := text.Decode(value)
	if err != nil {
		return "", errors.New("it is not text, and a chart's values are; store it encoded, as with base64")
	}
	if line := strings.TrimSuffix(decoded, "\n"); !strings.Contains(line, "\n") {
		return line, nil
	}
	if utf8.Valid(value) && !bytes.Contains(value, []byte{0}) {
		return strings.TrimPrefix(string(value), "\ufeff"), nil
	}
	return decoded, nil
}
