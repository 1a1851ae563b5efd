package people

import (
	"slices"
	"strings"
	"testing"

	"dodo/store"
)

func FuzzParseKeys(f *testing.F) {
	body := "AAAAC3NzaC1lZDI1NTE5AAAAI" + strings.Repeat("A", 43)
	key := "ssh-ed25519 " + body
	for _, seed := range []string{
		key + " me@laptop\r\n", "\ufeff# mine\n" + key + " " + key, key + ` a from="x" ` + key,
		"---- BEGIN SSH2 PUBLIC KEY ----\nComment: \"a\\\nb\"\n" + body + "\n---- END SSH2 PUBLIC KEY ----\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		keys, err := parseKeys(file)
		if err != nil {
			return
		}
		listed := ""
		for _, key := range keys {
			listed += key.Public + "\n"
		}
		again, err := parseKeys([]byte(listed))
		same := func(a, b store.SSHKey) bool { return a.Fingerprint == b.Fingerprint }
		if err != nil || !slices.EqualFunc(keys, again, same) {
			t.Fatalf("%v came back as %v, %v", keys, again, err)
		}
	})
}
