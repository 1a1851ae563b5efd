package setup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"dodo/provision/people"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// maxKeyFile holds over a thousand of the longest usual keys.
const maxKeyFile = 1 << 20

// harmlessOptions leave a key its shell. Any other option limits who may use it, or for what. dodo could not
// enforce that, so such a key does not become the admin's.
var harmlessOptions = []string{
	"environment", "permitopen", "permitlisten", "tunnel", "no-user-rc",
	"no-agent-forwarding", "no-port-forwarding", "no-x11-forwarding",
	"agent-forwarding", "port-forwarding", "x11-forwarding", "pty", "user-rc",
}

// adminKey is a public key that dodo accepts.
type adminKey struct {
	public  ssh.PublicKey
	comment string
}

func (k adminKey) String() string {
	return strings.TrimSpace(ssh.FingerprintSHA256(k.public) + " " + text.Shorten(text.Line(k.comment), 60))
}

// line has no comment that could be taken for a second key.
func (k adminKey) line() string {
	bare := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.public)))
	if strings.Contains(k.comment, "AAAA") {
		return bare + "\n"
	}
	return bare + " " + text.Line(k.comment) + "\n"
}

func keyFile(keys []adminKey) (file []byte) {
	for _, key := range keys {
		file = append(file, key.line()...)
	}
	return file
}

func parseAdminKey(line string) (adminKey, error) {
	public, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return adminKey{}, errs.Invalid.Errorf("that is not a whole public key")
	}
	for _, option := range options {
		name, _, _ := strings.Cut(strings.ToLower(option), "=")
		if !slices.Contains(harmlessOptions, name) {
			return adminKey{}, errs.Invalid.
				Errorf("its option %q limits the key, which dodo could not do", text.Shorten(name, 30))
		}
	}
	key := adminKey{public, comment}
	if err := people.CheckKeys([]byte(key.line())); err != nil {
		return adminKey{}, errors.Unwrap(err) // without "line 1"
	}
	return key, nil
}

// parseAuthorizedKeys passes over a bad line, as sshd does, and says why. It never quotes one.
func parseAuthorizedKeys(data []byte) (keys []adminKey, skipped []string) {
	content, err := text.Decode(data)
	if err != nil {
		// sshd does not mind a comment in Latin-1.
		content = strings.ToValidUTF8(string(data), "?")
	}
	for i, line := range strings.Split(content, "\n") {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		if line == "" || line[0] == '#' {
			continue
		}
		key, err := parseAdminKey(line)
		if err != nil {
			skipped = append(skipped, fmt.Sprintf("line %d: %v", i+1, err))
			continue
		}
		isSame := func(other adminKey) bool { return slices.Equal(other.public.Marshal(), key.public.Marshal()) }
		if !slices.ContainsFunc(keys, isSame) {
			keys = append(keys, key)
		}
	}
	return keys, skipped
}

// readKeyFile reads a file that another user may have made anything, such as a pipe that never ends.
func readKeyFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxKeyFile {
		return nil, errs.Invalid.Errorf("it is not a file of at most %s", text.Size(maxKeyFile))
	}
	return io.ReadAll(io.LimitReader(file, maxKeyFile))
}

// authorizedKeysFiles are those of the user who called sudo, and then root's.
func (m machine) authorizedKeysFiles(sudoUser string) (files []string) {
	for _, name := range slices.Compact([]string{sudoUser, "root"}) {
		if entry := m.passwdEntry(name); entry != nil {
			files = append(files, m.path(filepath.Join(entry.home, ".ssh/authorized_keys")))
		}
	}
	return files
}

// maxSkipped is how many of a file's bad lines are named.
const maxSkipped = 5

// findAdminKeys stands in for --admin-key. It takes the first file that has a key, and also says which that was.
func findAdminKeys(files []string, console Console) ([]adminKey, string, error) {
	for _, file := range files {
		data, err := readKeyFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			console.say("Left out %s: %v.", file, err)
		}
		keys, skipped := parseAuthorizedKeys(data)
		if len(skipped) > maxSkipped {
			skipped = append(skipped[:maxSkipped], "and "+text.Count(len(skipped)-maxSkipped, "more line"))
		}
		for _, why := range skipped {
			console.say("Left out %s, %s.", file, why)
		}
		if len(keys) > 0 {
			keys, err = chooseKeys(file, keys, console)
			return keys, "from " + file, err
		}
	}
	if !console.canAsk() {
		return nil, "", errs.Usage.Errorf("there is no key for the admin in your ~/.ssh/authorized_keys").
			Hint("copy your public key here, and name its file with --admin-key")
	}
	console.say("There is no key for the admin in your ~/.ssh/authorized_keys.\n" +
		"On your laptop, `cat ~/.ssh/id_ed25519.pub` shows one, and `ssh-keygen -t ed25519` makes it.")
	var key adminKey
	err := console.ask("Paste your public key:", func(answer string) (err error) {
		if people.HoldsPrivateKey(answer) {
			return people.ErrPrivateKey
		}
		key, err = parseAdminKey(answer)
		return err
	})
	return []adminKey{key}, "as you pasted it", err
}

// chooseKeys asks which of several keys are the admin's, as one may be a colleague's or the provider's.
func chooseKeys(file string, keys []adminKey, console Console) (chosen []adminKey, err error) {
	if len(keys) == 1 || !console.canAsk() {
		return keys, nil
	}
	console.say("%s has several keys:\n", file)
	for i, key := range keys {
		console.say("    %d  %s", i+1, key)
	}
	err = console.ask("\nWhich may sign in as dodo's admin? Give their numbers, or all:", func(answer string) error {
		chosen, err = pickKeys(keys, answer)
		return err
	})
	return chosen, err
}

func pickKeys(keys []adminKey, answer string) (picked []adminKey, err error) {
	if strings.EqualFold(answer, "all") {
		return keys, nil
	}
	words := strings.Fields(strings.ReplaceAll(answer, ",", " "))
	for i, key := range keys {
		if number := strconv.Itoa(i + 1); slices.Contains(words, number) {
			picked = append(picked, key)
			words = slices.DeleteFunc(words, func(word string) bool { return word == number })
		}
	}
	if len(picked) == 0 || len(words) > 0 {
		return nil, errs.Invalid.Errorf("type numbers from 1 to %d, or all", len(keys))
	}
	return picked, nil
}
