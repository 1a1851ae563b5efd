package apps

import (
	"crypto/rand"
	"maps"
	"strings"

	"github.com/charmbracelet/keygen"
	"golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
)

// What a Definition can ask to have generated.
const (
	password = "password"
	// sshKey also gives the chart the public key, in the value whose name ends in Public.
	sshKey = "ssh-key"
)

// GeneratedName names the secret that fills one of an app's generated values.
// No app's name has a dot, so no two apps share one.
func GeneratedName(app, key string) string { return app + "." + key }

// Generated returns the kinds of all secrets that dodo makes for an app, by key.
func (s Spec) Generated(c *Chart) map[string]string {
	kinds := map[string]string{}
	maps.Copy(kinds, c.Generate)
	if len(s.CallbacksWith(c)) > 0 {
		kinds[ClientSecretKey] = password
	}
	if s.Build != nil && s.Build.Git != "" {
		kinds[WebhookKey] = password
	}
	return kinds
}

// GenerateSecret makes a new value of a kind.
func GenerateSecret(kind string) ([]byte, error) {
	switch kind {
	case password:
		// Letters and digits alone fit in any URL or configuration file.
		return []byte(strings.ToLower(rand.Text())), nil
	case sshKey:
		pair, err := keygen.New("", keygen.WithKeyType(keygen.Ed25519))
		if err != nil {
			return nil, err
		}
		return pair.RawPrivateKey(), nil
	}
	return nil, errs.Invalid.Errorf("dodo.yaml: dodo generates a %s or an %s, not %q", password, sshKey, kind)
}

// Derived returns the values that follow from the secret at a key, by their keys.
func (d Definition) Derived(key, secret string) (map[string]string, error) {
	if d.Generate[key] != sshKey {
		return nil, nil
	}
	signer, err := ssh.ParsePrivateKey([]byte(secret))
	if err != nil {
		return nil, errs.Invalid.Errorf("%s must be an SSH private key with no passphrase", key)
	}
	public := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	return map[string]string{key + "Public": public}, nil
}
