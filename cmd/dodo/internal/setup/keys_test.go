package setup

import (
	"crypto/ed25519"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"dodo/provision/people"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// cloudOptions are of the kind that cloud images put before root's copy of the key.
const cloudOptions = `no-port-forwarding,no-agent-forwarding,no-X11-forwarding,` +
	`command="echo 'Please login as the user \"ana\" rather than the user \"root\".';echo;sleep 10;exit 142" `

func newKey(t *testing.T, comment string) string {
	raw, _, err := ed25519.GenerateKey(nil)
	expect.Must(t, err)
	public, err := ssh.NewPublicKey(raw)
	expect.Must(t, err)
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))) + " " + comment
}

func comments(keys []adminKey) string {
	var all []string
	for _, key := range keys {
		all = append(all, key.comment)
	}
	return strings.Join(all, ",")
}

func writeFile(t *testing.T, path, content string) {
	expect.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	expect.Must(t, os.WriteFile(path, []byte(content), 0o600))
}

// machineWithKeys has the users ana and root, with those authorized_keys unless they are empty.
func machineWithKeys(t *testing.T, ana, root string) machine {
	m := machine{root: t.TempDir()}
	writeFile(t, m.path("/etc/passwd"), "root:x:0:0::/root:/bin/sh\nana:x:1000:1000:Ana:/srv/ana:/bin/sh\n")
	for home, keys := range map[string]string{"/srv/ana": ana, "/root": root} {
		if keys != "" {
			writeFile(t, m.path(home+"/.ssh/authorized_keys"), keys)
		}
	}
	return m
}

func TestReadingAuthorizedKeys(t *testing.T) {
	laptop := newKey(t, "laptop")
	file := strings.Join([]string{
		"# Added by the provider", "", laptop, "  " + laptop + " again", "#" + newKey(t, "old"),
		cloudOptions + newKey(t, "cloud"),
		`no-agent-forwarding,environment="A=b c",No-X11-Forwarding ` + newKey(t, "desk"),
		`from="10.0.0.0/8" ` + newKey(t, "office"), "restrict " + newKey(t, "backup"),
		"cert-authority " + newKey(t, "ca"), `expiry-time="20200101" ` + newKey(t, "guest"),
		"ssh-ed25519 AAAAC3Nz secret-words",
	}, "\n")
	for form, saved := range map[string]string{
		"clean":        file + "\n",
		"from Windows": "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"),
		"with Latin-1": strings.Replace(file, "provider", "h\xe9bergeur", 1),
	} {
		keys, skipped := parseAuthorizedKeys([]byte(saved))
		expect.Equal(t, form, comments(keys), "laptop,desk")
		expect.Must(t, people.CheckKeys(keyFile(keys)))
		expect.Equal(t, form, skipped, []string{
			`line 6: its option "command" limits the key, which dodo could not do`,
			`line 8: its option "from" limits the key, which dodo could not do`,
			`line 9: its option "restrict" limits the key, which dodo could not do`,
			`line 10: its option "cert-authority" limits the key, which dodo could not do`,
			`line 11: its option "expiry-time" limits the key, which dodo could not do`,
			"line 12: that is not a whole public key",
		})
	}
}

// sshd reads a key that was appended with no line end before it as a comment.
func TestAKeyInACommentIsNotAdmitted(t *testing.T) {
	hidden := newKey(t, "hidden")
	keys, _ := parseAuthorizedKeys([]byte(newKey(t, "first") + hidden))
	if len(keys) != 1 || strings.Contains(string(keyFile(keys)), strings.Fields(hidden)[1]) {
		t.Errorf("got %s", keyFile(keys))
	}
}

func TestWhoseKeysAreFound(t *testing.T) {
	ana, root := newKey(t, "ana"), newKey(t, "root")
	for _, c := range []struct{ sudoUser, ana, root, want, said string }{
		{"ana", ana, cloudOptions + ana, "ana", ""},
		{"ana", ana + "\n" + root, "", "ana,root", ""},
		{"ana", "", root, "root", ""},
		{"", ana, root, "root", ""},
		{"nobody", ana, root, "root", ""},
		{"root", ana, cloudOptions + ana, "", `authorized_keys, line 1: its option "command"`},
		{"", "", strings.Repeat("junk\n", 9), "", "line 5: that is not a whole public key.\nLeft out"},
		{"", "", strings.Repeat("#", maxKeyFile) + "\n" + root, "", "not a file of at most 1 MiB"},
	} {
		var screen strings.Builder
		files := machineWithKeys(t, c.ana, c.root).authorizedKeysFiles(c.sudoUser)
		keys, _, err := findAdminKeys(files, NewConsole(nil, &screen))
		if c.want == "" {
			expect.Refused(t, err, errs.Usage, "there is no key for the admin", "--admin-key")
		}
		expect.Equal(t, "the keys", comments(keys), c.want)
		expect.Contains(t, screen.String(), c.said)
	}
}

func TestAPipeInPlaceOfTheKeysIsNotWaitedFor(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "authorized_keys")
	expect.Must(t, syscall.Mkfifo(pipe, 0o600))
	_, _, err := findAdminKeys([]string{pipe}, NewConsole(nil, io.Discard))
	expect.Refused(t, err, errs.Usage, "there is no key for the admin")
}

func TestChoosingAmongSeveralKeys(t *testing.T) {
	m := machineWithKeys(t, newKey(t, "a")+"\n"+newKey(t, "b\x1b[2J")+"\n"+newKey(t, "c"), "")
	for answer, want := range map[string]string{"3, 1 1": "a,c", "ALL": "a,b\x1b[2J,c"} {
		console, screen := typing("", "1 4", answer)
		keys, _, err := findAdminKeys(m.authorizedKeysFiles("ana"), console)
		expect.Must(t, err)
		expect.Equal(t, answer, comments(keys), want)
		expect.Equal(t, "refusals", strings.Count(screen.String(), "type numbers from 1 to 3"), 2)
		expect.Contains(t, screen.String(), "    2  SHA256:", ` b\x1b[2J`)
	}
}

func TestWithNoKeyOneIsPasted(t *testing.T) {
	console, screen := typing("-----BEGIN OPENSSH PRIVATE KEY-----", "ssh-ed25519 AAAA", newKey(t, "pasted"))
	keys, _, err := findAdminKeys(nil, console)
	expect.Must(t, err)
	expect.Equal(t, "the keys", comments(keys), "pasted")
	expect.Contains(t, screen.String(), "private", "that is not a whole public key")
}
