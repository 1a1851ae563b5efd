package sshapp

import (
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store/util/text"
)

const maxKeyFile = 256 << 10

func (s *session) keyCommands() *cobra.Command {
	return noun("key", "Manage the public keys that say who you are", s.keyAdd(), s.keyList(), s.keyRemove())
}

// keyFile returns the keys in the arguments or, if there are none, on standard input.
func (s *session) keyFile(args []string) ([]byte, error) {
	if len(args) == 0 || args[0] == "-" {
		return s.input("a public key", maxKeyFile)
	}
	if len(args) == 1 && !strings.Contains(args[0], "AAAA") {
		return nil, usagef("dodo cannot read files on your machine; send the key on standard input, as in: ssh dodo key add < ~/.ssh/id_ed25519.pub")
	}
	return []byte(strings.Join(args, " ")), nil
}

var keyColumns = columns[provision.Key]{
	header: "FINGERPRINT TYPE USER ADDED COMMENT",
	row: func(k provision.Key) []string {
		return []string{k.Fingerprint, k.Type, k.User, text.When(k.Added), k.Comment}
	},
	empty: "No keys yet. Add one with: ssh dodo key add --user USER < FILE.pub",
}

func (s *session) keyAdd() *cobra.Command {
	var user string
	cmd := verb("add [KEY...]", "Add public keys, from standard input or as arguments",
		"key add < ~/.ssh/id_ed25519.pub\nkey add --user ana < ana.pub", func(args []string) error {
			file, err := s.keyFile(args)
			if err != nil {
				return err
			}
			keys, err := s.actor.AddKeys(user, file)
			return keyColumns.list(s, keys, err)
		})
	cmd.Flags().StringVar(&user, "user", "", "whose keys they are (server admins only)")
	return cmd
}

func (s *session) keyList() *cobra.Command {
	var user string
	cmd := verb("list", "List your keys", "key list\nkey list --user ana", func([]string) error {
		keys, err := s.actor.Keys(user)
		return keyColumns.list(s, keys, err)
	})
	cmd.Flags().StringVar(&user, "user", "", "list this user's (server admins only)")
	return cmd
}

func (s *session) keyRemove() *cobra.Command {
	return verb("remove FINGERPRINT", "Remove a key, which ends whatever it is doing", "key remove SHA256:nThbg6kXUpJWGl7E1IGOCspRomTxdCARLviKw6E5SY8", func(args []string) error {
		key, err := s.actor.RemoveKey(args[0])
		return s.result(key, err, func() { s.printf("Key %s is removed.", key.Fingerprint) })
	})
}
