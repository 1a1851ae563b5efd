package peoplecmd

import (
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/people"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const maxKeyFile = 256 << 10

// Key is the noun key.
func Key(c *command.Call) *cobra.Command {
	return command.Noun("key", "Manage the public keys that say who you are", keyAdd(c), keyList(c), keyRemove(c))
}

// readKeys returns the keys in the arguments or, if there are none, on standard input.
func readKeys(console *term.Console, args []string) ([]byte, error) {
	if len(args) == 0 || args[0] == "-" {
		return console.ReadText("a public key", maxKeyFile)
	}
	if len(args) == 1 && !strings.Contains(args[0], "AAAA") {
		return nil, errs.Usage.Errorf("dodo cannot read files on your machine").
			Hint("send the key on standard input, as in: ssh dodo key add < ~/.ssh/id_ed25519.pub")
	}
	return []byte(strings.Join(args, " ")), nil
}

var keyColumns = term.Columns[people.Key]{
	Header: "FINGERPRINT TYPE USER ADDED COMMENT",
	Row: func(k people.Key) []string {
		return []string{k.Fingerprint, k.Type, k.User, text.When(k.Added), k.Comment}
	},
	Empty: "No keys yet. Add one with: ssh dodo key add --user USER < FILE.pub",
}

func keyAdd(c *command.Call) *cobra.Command {
	var user string
	cmd := command.New(command.Verb{
		Use:     "add [KEY...]",
		About:   "Add public keys, from standard input or as arguments",
		Example: "key add < ~/.ssh/id_ed25519.pub\nkey add --user ana < ana.pub",
		Run: func(args []string) error {
			file, err := readKeys(c.Console, args)
			if err != nil {
				return err
			}
			keys, err := c.Services.People.AddKeys(c.Actor, user, file)
			if err != nil {
				return err
			}
			keyColumns.Result(c.Console, keys)
			return nil
		},
	})
	cmd.Flags().StringVar(&user, "user", "", "whose keys they are (server admins only)")
	return cmd
}

func keyList(c *command.Call) *cobra.Command {
	var user string
	cmd := command.New(command.Verb{
		Use:       "list",
		About:     "List your keys",
		Example:   "key list\nkey list --user ana",
		Unlimited: true,
		Run: func([]string) error {
			keys, err := c.Services.People.Keys(c.Actor, user)
			if err != nil {
				return err
			}
			keyColumns.Result(c.Console, keys)
			return nil
		},
	})
	cmd.Flags().StringVar(&user, "user", "", "list this user's (server admins only)")
	return cmd
}

func keyRemove(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:       "remove FINGERPRINT",
		About:     "Remove a key, which ends whatever it is doing",
		Example:   "key remove SHA256:nThbg6kXUpJWGl7E1IGOCspRomTxdCARLviKw6E5SY8",
		Unlimited: true,
		Run: func(args []string) error {
			key, err := c.Services.People.RemoveKey(c.Actor, args[0])
			if err != nil {
				return err
			}
			c.Resultf(key, "Key %s is removed.", key.Fingerprint)
			return nil
		},
	})
}
