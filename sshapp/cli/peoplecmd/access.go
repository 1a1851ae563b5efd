package peoplecmd

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"

	"github.com/charmbracelet/keygen"
	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh/knownhosts"

	"dodo/apps"
	"dodo/provision/people"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
)

// Access is the noun access.
func Access(c *command.Call) *cobra.Command {
	return command.Noun("access", "Decide who may do what in an environment",
		accessGrant(c), accessRevoke(c), accessList(c), accessDeployKey(c))
}

func accessGrant(c *command.Call) *cobra.Command {
	var app string
	cmd := command.New(command.Verb{
		Use: "grant ENV USER ROLE",
		About: `Give a user read, logs, write or admin access
read sees the configuration and state, and no secret or pod log.
logs also sees what apps and their builds print.
write also changes apps and secrets, and pushes.
admin also changes settings and access, and deletes the environment.
With --app, write deploys that app, and does not cover secrets, exec, backups or its removal.`,
		Example: "access grant home ana write\naccess grant home ben logs\naccess grant home ci write --app shop",
		Run: func(args []string) error {
			env, user := args[0], args[1]
			role, err := people.ParseRole(args[2])
			if err != nil {
				return command.Mistyped(err)
			}
			demoted := false
			if app == "" {
				demoted, err = c.Services.People.Grant(c.Actor, env, user, role)
			} else {
				err = c.Services.People.GrantApp(c.Actor, env, app, user, role)
			}
			if err != nil {
				return err
			}
			c.Result(people.Access{User: user, Role: role, App: app}, func() {
				c.Printf("%s has %s access to %s.", user, role, path.Join(env, app))
				if demoted {
					noteAppSessions(c, env, user+" may still be an admin in")
				}
			})
			return nil
		},
	})
	cmd.Flags().StringVar(&app, "app", "", "only for the app of this `name`, with its previews")
	return cmd
}

func accessRevoke(c *command.Call) *cobra.Command {
	var app string
	cmd := command.New(command.Verb{
		Use:     "revoke ENV USER",
		About:   "Take away a user's access, or a deploy key's by its fingerprint",
		Example: "access revoke home ana",
		Run: func(args []string) error {
			env, who := args[0], args[1]
			if err := c.Services.People.Revoke(c.Actor, env, app, who); err != nil {
				return err
			}
			c.Result(people.Access{User: who, App: app}, func() {
				if app != "" {
					c.Printf("%s has no access of its own to %s/%s any more.", who, env, app)
					return
				}
				c.Printf("%s has no access to %s any more.", who, env)
				if apps.CheckName("user", who) == nil { // and so no key's fingerprint
					noteAppSessions(c, env, who+" may still be signed in to")
				}
			})
			return nil
		},
	})
	cmd.Flags().StringVar(&app, "app", "", "only what was granted for the app of this `name`")
	return cmd
}

var accessColumns = term.Columns[people.Access]{
	Header: "WHO ROLE",
	Row: func(a people.Access) []string {
		role := string(a.Role)
		if a.App != "" {
			role += ", for " + a.App
		}
		return []string{cmp.Or(a.User, "deploy key "+a.Key), role}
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
	var req people.DeployKey
	cmd := command.New(command.Verb{
		Use: "deploy-key ENV [KEY...]",
		About: `Make a key that can read one repository and nothing else, as for Flux or CI
With --app and --write it also deploys that app, and still reads no secret and removes nothing.
It prints the private key, which dodo does not keep, and then the line for known_hosts.
To use a key of your own, give the public key as arguments, or - and send it on standard input.`,
		Example: "access deploy-key home > deploy_key\naccess deploy-key home - < ci.pub\n" +
			"access deploy-key home --app shop --write > deploy_key",
		ForFile: true,
		Run: func(args []string) error {
			if req.Env = args[0]; req.Writes && req.App == "" {
				return errs.Usage.Errorf("a deploy key can write to only one app").Hint("name it with --app")
			}
			repository, verb := path.Join(req.Env, req.App), "reads"
			if req.Writes {
				verb = "deploys"
			}
			public, private, err := deployKeyPair(c.Console, repository, args[1:])
			if err != nil {
				return err
			}
			keys, err := c.Services.People.AddDeployKey(c.Actor, req, public)
			if err != nil {
				return err
			}
			address := net.JoinHostPort(c.Server.Host, strconv.Itoa(c.Server.Port))
			key := deployKey{
				Fingerprint: keys[0].Fingerprint,
				PrivateKey:  private,
				KnownHosts:  knownhosts.Line([]string{address}, c.Server.HostKey),
				URL:         fmt.Sprintf("ssh://git@%s/%s", address, repository),
			}
			// ssh ignores what follows a private key, so the whole output works as a key file.
			c.Resultf(key, "%s# The deploy key %s %s %s\n# For known_hosts:\n%s",
				key.PrivateKey, key.Fingerprint, verb, key.URL, key.KnownHosts)
			return nil
		},
	})
	cmd.Flags().StringVar(&req.App, "app", "", "for the code of the app of this `name`, in place of the environment's")
	cmd.Flags().BoolVar(&req.Writes, "write", false, "let it push to that app, and update it")
	return cmd
}

// deployKeyPair returns the public key that the user gives, or else makes a pair.
func deployKeyPair(console *term.Console, of string, args []string) (public []byte, private string, err error) {
	if len(args) > 0 {
		public, err = readKeys(console, args)
		return public, "", err
	}
	pair, err := keygen.New("", keygen.WithKeyType(keygen.Ed25519))
	if err != nil {
		return nil, "", err
	}
	return []byte(strings.TrimSpace(pair.AuthorizedKey()) + " deploy key of " + of), string(pair.RawPrivateKey()), nil
}
