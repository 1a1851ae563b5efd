package people

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
)

func sshKeygen(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("ssh-keygen", args...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// newKey returns the path of a private key, and its public key's line.
func newKey(t *testing.T, args ...string) (path, line string) {
	path = filepath.Join(t.TempDir(), "key")
	sshKeygen(t, append(args, "-q", "-N", "", "-C", "ana@laptop", "-f", path)...)
	data, err := os.ReadFile(path + ".pub")
	if err != nil {
		t.Fatal(err)
	}
	return path, strings.TrimSpace(string(data))
}

// asSecurityKey is the line that a hardware token with the same key would give.
func asSecurityKey(t *testing.T, line, kind string) string {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		t.Fatal(err)
	}
	type field struct{ S string }
	wire := slices.Concat(ssh.Marshal(field{kind}), key.Marshal()[4+len(key.Type()):], ssh.Marshal(field{"ssh:"}))
	return kind + " " + base64.StdEncoding.EncodeToString(wire)
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	edPath, ed := newKey(t, "-t", "ed25519")
	rsaPath, rsa := newKey(t, "-t", "rsa", "-b", "2048")
	ecPath, ec := newKey(t, "-t", "ecdsa")
	tokens := asSecurityKey(t, ed, ssh.KeyAlgoSKED25519) + "\n" + asSecurityKey(t, ec, ssh.KeyAlgoSKECDSA256) + "\n"
	clean := strings.Join([]string{ed, rsa, ec, tokens}, "\n")
	if err := os.WriteFile(edPath+".all", []byte(clean), 0o600); err != nil {
		t.Fatal(err)
	}
	var want []string
	for line := range strings.Lines(sshKeygen(t, "-lf", edPath+".all")) {
		want = append(want, strings.Fields(line)[1])
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	rfc4716 := sshKeygen(t, "-ef", edPath) + sshKeygen(t, "-ef", rsaPath) + sshKeygen(t, "-ef", ecPath) + tokens
	for name, saved := range map[string]string{
		"clean": clean, "crlf": crlf, "bom": "\ufeff" + crlf, "utf-16": utf16,
		"no final newline":         strings.TrimSpace(clean),
		"comments and blank lines": "# mine\n\n  " + strings.ReplaceAll(clean, "\n", "\n\n# next\n"),
		"as arguments":             strings.Join(strings.Fields(clean), " "),
		"rfc 4716":                 rfc4716,
		"rfc 4716 with crlf":       strings.ReplaceAll(rfc4716, "\n", "\r\n"),
		"twice":                    clean + clean,
	} {
		keys, err := parseKeys([]byte(saved))
		var got []string
		for _, key := range keys {
			got = append(got, key.Fingerprint)
		}
		if len(want) != 5 || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestKeysThatAreRefused(t *testing.T) {
	path, good := newKey(t, "-t", "ed25519")
	_, weak := newKey(t, "-t", "rsa", "-b", "1024")
	private, _ := os.ReadFile(path)
	for saved, want := range map[string]string{
		`from="10.0.0.1" ` + good:                    `line 1: the key has the authorized_keys option "from"`,
		good + "\n" + `command="a b",no-pty ` + good: `line 2: the key has the authorized_keys option "command"`,
		good + ` from="10.0.0.1" ` + weak:            `option "from"`,
		string(private):                              "that is a private key",
		"PuTTY-User-Key-File-3: ssh-ed25519\n":       "that is a private key",
		weak:                                         "fewer than 2048 bits",
		good[:40]:                                    "not a whole public key",
		"# nothing\n":                                "no public key",
	} {
		if _, err := parseKeys([]byte(saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", saved, err, want)
		}
	}
}
