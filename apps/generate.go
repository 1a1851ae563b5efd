package apps

import (
	"crypto/rand"
	"encoding/base64"
	"maps"
	"math/big"
	"strconv"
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
	form, digits, _ := strings.Cut(kind, "-")
	size, err := strconv.Atoi(digits)
	if generate := sizedKinds[form]; generate != nil && err == nil && size >= 1 && size <= maxGenerated {
		return []byte(generate(size)), nil
	}
	return nil, errs.Invalid.Errorf("dodo.yaml: dodo generates a %s or an %s, not %q", password, sshKey, kind).
		Hint("it also makes letters-N, symbols-N, name-N, hex-N and base64-N, with N up to %d", maxGenerated)
}

const (
	maxGenerated = 1024

	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	upperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	numerals  = "0123456789"
)

// sizedKinds are written as hex-64. The number counts characters, but for base64 the bytes that are encoded.
var sizedKinds = map[string]func(size int) string{
	"name":    func(size int) string { return randomOf(lowerCase, size) },
	"hex":     func(size int) string { return randomOf(numerals+"abcdef", size) },
	"letters": func(size int) string { return randomOf(lowerCase+upperCase+numerals, size) },
	// Its end satisfies a program that wants one of each class, and still fits in a URL.
	"symbols": func(size int) string { return randomOf(lowerCase+upperCase+numerals, max(size-4, 0)) + "_aZ1" },
	"base64": func(size int) string {
		random := make([]byte, size)
		_, _ = rand.Read(random) // it never fails
		return base64.StdEncoding.EncodeToString(random)
	},
}

func randomOf(alphabet string, size int) string {
	chosen := make([]byte, size)
	for i := range chosen {
		n, _ := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet)))) // it never fails
		chosen[i] = alphabet[n.Int64()]
	}
	return string(chosen)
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
