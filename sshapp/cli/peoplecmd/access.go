package peoplecmd

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/charmbracelet/keygen"
	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh/knownhosts"

	"dodo/apps"
	"dodo/provision/people"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
)

// Access is the noun access.
func Access(c *command.Call) *cobra.Command {
	return command.Noun("access", "Decide who may do what in an environment",
		accessGrant(c), accessRevoke(c), accessList(c), accessDeployKey(c))
}

func accessGrant(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use: "grant ENV USER ROLE",
		About: `Give a user read, write or admin access
read sees the configuration and state, and no secret or pod log.
write also changes apps and secrets, and pushes.
admin also changes settings and access, and deletes the environment.`,
		Example: "access grant home ana write",
		Run: func(args []string) error {
			env, user := args[0], args[1]
			role, err := people.ParseRole(args[2])
			if err != nil {
				return command.Mistyped(err)
			}
			demoted, err := c.Services.People.Grant(c.Actor, env, user, role)
			if err != nil {
				return err
			}
			c.Result(people.Access{User: user, Role: role}, func() {
				c.Printf("%s has %s access to %s.", user, role, env)
				if demoted {
					noteAppSessions(c, env, user+" may still be an admin in")
				}
			})
			return nil
		},
	})
}

func accessRevoke(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "revoke ENV USER",
		About:   "Take away a user's access, or a deploy key's by its fingerprint",
		Example: "access revoke home ana",
		Run: func(args []string) error {
			env, who := args[0], args[1]
			if err := c.Services.People.Revoke(c.Actor, env, who); err != nil {
				return err
			}
			c.Result(people.Access{User: who}, func() {
				c.Printf("%s has no access to %s any more.", who, env)
				if apps.CheckName("user", who) == nil { // and so no key's fingerprint
					noteAppSessions(c, env, who+" may still be signed in to")
				}
			})
			return nil
		},
	})
}

var accessColumns = term.Columns[people.Access]{
	Header: "WHO ROLE",
	Row: func(a people.Access) []string {
		return []string{cmp.Or(a.User, "deploy key "+a.Key), string(a.Role)}
	},
}

func accessList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list ENV",
		About:   "List who has access, beside the server's admins",
		Example: "access list home",
		Run: func(args []string) error {
			list, err := c.Services.People.Access(c.Actor, args[0])
			if err != nil {
				return err
			}
			accessColumns.Result(c.Console, list)
			return nil
		},
	})
}

type deployKey struct {
	Fingerprint string `json:"fingerprint"`
	PrivateKey  string `json:"privateKey,omitempty"`
	KnownHosts  string `json:"knownHosts"`
	URL         string `json:"url"`
}

func accessDeployKey(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use: "deploy-key ENV [KEY...]",
		About: `Make a key that can read the repository and nothing else, as for Flux or CI
It prints the private key, which dodo does not keep, and then the line for known_hosts.
To use a key of your own, give the public key as arguments, or - and send it on standard input.`,
		Example: "access deploy-key home > deploy_key\naccess deploy-key home - < ci.pub",
		ForFile: true,
		Run: func(args []string) error {
			public, private, err := deployKeyPair(c.Console, args[0], args[1:])
			if err != nil {
				return err
			}
			keys, err := c.Services.People.AddDeployKey(c.Actor, args[0], public)
			if err != nil {
				return err
			}
			address := net.JoinHostPort(c.Server.Host, strconv.Itoa(c.Server.Port))
			key := deployKey{
				Fingerprint: keys[0].Fingerprint,
				PrivateKey:  private,
				KnownHosts:  knownhosts.Line([]string{address}, c.Server.HostKey),
				URL:         fmt.Sprintf("ssh://git@%s/%s", address, args[0]),
			}
			// ssh ignores what follows a private key, so the whole output works as a key file.
			c.Resultf(key, "%s# The deploy key %s reads %s\n# For known_hosts:\n%s",
				key.PrivateKey, key.Fingerprint, key.URL, key.KnownHosts)
			return nil
		},
	})
}

// deployKeyPair returns the public key that the user gives, or else makes a pair.
func deployKeyPair(console *term.Console, env string, args []string) (public []byte, private string, err error) {
	if len(args) > 0 {
		public, err = readKeys(console, args)
		return public, "", err
	}
	pair, err := keygen.New("", keygen.WithKeyType(keygen.Ed25519))
	if err != nil {
		return nil, "", err
	}
	return []byte(strings.TrimSpace(pair.AuthorizedKey()) + " deploy key of " + env), string(pair.RawPrivateKey()), nil
}
