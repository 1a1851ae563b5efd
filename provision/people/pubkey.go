package people

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// minRSABits is the least that is still safe to sign in with.
const minRSABits = 2048

var (
	keyTypes = []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoRSA, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256,
	}
	// The last form is the start of an OpenSSH private key's body, sent without its frame.
	privateKeyForm = regexp.MustCompile(
		`BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File|Private-Lines:|b3BlbnNzaC1rZXktdjE`)
	rfc4716Form    = regexp.MustCompile(`(?s)---- BEGIN SSH2 PUBLIC KEY ----(.*?)---- END SSH2 PUBLIC KEY ----`)
	rfc4716Comment = regexp.MustCompile(`(?im)^\s*Comment: *"?(.*?)"?\s*$`)
	rfc4716Body    = regexp.MustCompile(`(?:^|\s)(AAAA[A-Za-z0-9+/=\s]+)$`)

	// ErrPrivateKey refuses a private key without quoting it.
	ErrPrivateKey error = errs.Invalid.Errorf("that is a private key, which must never leave your machine").
			Hint(`send the file that ends in .pub, such as ~/.ssh/id_ed25519.pub, ` +
			`or in PuTTYgen what "Save public key" writes`)
)

// HoldsPrivateKey reports whether text holds a private key, and so must not be shown.
func HoldsPrivateKey(s string) bool { return privateKeyForm.MatchString(s) }

// parseKeys reads public keys as people save them. No error quotes the input,
// which could be a secret.
func parseKeys(data []byte) (keys []store.SSHKey, err error) {
	content, err := text.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("that is no public key: %w", err)
	}
	if HoldsPrivateKey(content) {
		return nil, ErrPrivateKey
	}
	for i, line := range strings.Split(rfc4716Form.ReplaceAllStringFunc(content, fromRFC4716), "\n") {
		for _, one := range splitKeys(line) {
			key, err := parseKey(one)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", i+1, err)
			}
			if !slices.ContainsFunc(keys, func(k store.SSHKey) bool { return k.Fingerprint == key.Fingerprint }) {
				keys = append(keys, key)
			}
		}
	}
	if len(keys) == 0 {
		return nil, errs.Invalid.Errorf("there is no public key in that").
			Hint("send a file such as ~/.ssh/id_ed25519.pub, or make one with ssh-keygen -t ed25519")
	}
	return keys, nil
}

// fromRFC4716 rewrites a block as one OpenSSH line, keeping the count of lines.
func fromRFC4716(block string) string {
	inner := strings.ReplaceAll(rfc4716Form.FindStringSubmatch(block)[1], "\\\n", "")
	line := "damaged"
	if body := rfc4716Body.FindStringSubmatch(inner); body != nil {
		encoded := strings.Join(strings.Fields(body[1]), "")
		raw, _ := base64.StdEncoding.DecodeString(encoded) // what is left does not parse
		if key, err := ssh.ParsePublicKey(raw); err == nil {
			line = key.Type() + " " + encoded
		}
		if comment := rfc4716Comment.FindStringSubmatch(strings.TrimSuffix(inner, body[1])); comment != nil {
			line += " " + comment[1]
		}
	}
	return line + strings.Repeat("\n", max(1, strings.Count(block, "\n")))
}

// splitKeys returns the keys on a line. There are several when they came as
// arguments, or from files with no final newline.
func splitKeys(line string) (keys []string) {
	line = strings.TrimSpace(line)
	if line == "" || line[0] == '#' {
		return nil
	}
	starts := keyStart.FindAllStringIndex(line, -1)
	for i := len(starts) - 1; i > 0; i-- {
		start := starts[i][0]
		// Options before a later key would otherwise pass for the comment of the one before.
		if options := trailingOptions.FindStringIndex(line[:start]); options != nil && options[0] > starts[i-1][1] {
			start = options[0]
		}
		line, keys = line[:start], slices.Insert(keys, 0, line[start:])
	}
	return slices.Insert(keys, 0, line)
}

var (
	keyStart        = regexp.MustCompile(`(` + strings.Join(keyTypes, "|") + `)\s+AAAA`)
	trailingOptions = regexp.MustCompile(
		`\s(\w[\w-]*=|restrict|no-(pty|user-rc|\w+-forwarding)|cert-authority|verify-required)("[^"]*"|\S)*\s+$`)
)

func parseKey(line string) (store.SSHKey, error) {
	key, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	switch {
	case err != nil:
		return store.SSHKey{}, errs.Invalid.Errorf("that is not a whole public key").
			Hint("it should be one line that starts like `ssh-ed25519 AAAA`")
	case len(options) > 0:
		name, _, _ := strings.Cut(options[0], "=")
		return store.SSHKey{}, errs.Invalid.
			Errorf("the key has the authorized_keys option %q, which dodo would not enforce", text.Shorten(name, 30)).
			Hint("send the key without its options")
	case !slices.Contains(keyTypes, key.Type()):
		return store.SSHKey{}, errs.Invalid.Errorf("keys of type %s are not accepted", key.Type()).
			Hint("make one with ssh-keygen -t ed25519")
	}
	if plain, ok := key.(ssh.CryptoPublicKey); ok && key.Type() == ssh.KeyAlgoRSA {
		if rsa, ok := plain.CryptoPublicKey().(interface{ Size() int }); ok && rsa.Size()*8 < minRSABits {
			return store.SSHKey{}, errs.Invalid.Errorf("the RSA key has fewer than %d bits", minRSABits).
				Hint("make a new one with ssh-keygen -t ed25519")
		}
	}
	return store.SSHKey{
		Fingerprint: ssh.FingerprintSHA256(key), Public: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))),
		Comment: text.Shorten(comment, 200),
	}, nil
}
