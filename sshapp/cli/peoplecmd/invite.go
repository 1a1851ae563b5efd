package peoplecmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	gossh "golang.org/x/crypto/ssh"

	"dodo/provision/people"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Invite is the noun invite.
func Invite(c *command.Call) *cobra.Command {
	return command.Noun("invite", "Let someone new join, with a key of their own",
		inviteCreate(c), inviteList(c), inviteRevoke(c))
}

// gains says what an invitation gives.
func gains(envs int, env string, role store.Role) string {
	var parts []string
	if env != "" {
		parts = append(parts, fmt.Sprintf("%s access to the environment %s", role, env))
	}
	if envs > 0 {
		parts = append(parts, text.Count(envs, "environment")+" of your own")
	}
	if len(parts) == 0 {
		return "an account"
	}
	return strings.Join(parts, ", and ")
}

func inviteCreate(c *command.Call) *cobra.Command {
	var req people.NewInvite
	var role string
	var envs func() *int
	cmd := command.New(command.Verb{
		Use: "create",
		About: `Make an invitation, and print a message to forward
It works once. By default its holder may create one environment; with --env, they get access to that one.`,
		Example: `invite create
invite create --env home --role write --expires 2d
invite create --envs 3 --domain example.org`,
		Run: func([]string) error {
			if role != "" && req.Env == "" {
				return errs.Usage.Errorf("--role needs --env, the environment in which it holds")
			}
			if role != "" {
				parsed, err := people.ParseRole(role)
				if err != nil {
					return command.Mistyped(err)
				}
				req.Role = parsed
			}
			req.Envs = envs()
			invite, err := c.Services.People.CreateInvite(c.Actor, req)
			if err != nil {
				return err
			}
			c.Resultf(invite, "%s", invitation(c.Server, invite))
			return nil
		},
	})
	flags := cmd.Flags()
	envs = addEnvsFlag(flags)
	flags.StringVar(&req.Env, "env", "", "grant access to this environment")
	flags.StringVar(&role, "role", "", "that access: read, logs, write or admin (default read)")
	flags.StringArrayVar(&req.Domains, "domain", nil,
		"a `domain` outside the base domain that they may use; repeatable")
	flags.Var((*command.Duration)(&req.Life), "expires", "how long it lasts (default 7d)")
	return cmd
}

func invitation(server command.Server, invite people.Invite) string {
	return fmt.Sprintf(`%s invites you to dodo, a private cloud that you run over SSH.
You get %s. This works once, until %s.

1. If you have no SSH key yet, make one:

   ssh-keygen -t ed25519

2. Join, with the name that you would like in place of USERNAME:

   ssh -p %d %s@%s %s USERNAME

   When ssh asks whether to trust the server, check that it shows this fingerprint:

   %s`,
		invite.By, gains(invite.Envs, invite.Env, invite.Role), invite.Expires.Format("2 January 2006, 15:04 MST"),
		server.Port, people.JoinUser, server.Host, invite.Token, gossh.FingerprintSHA256(server.HostKey))
}

var inviteColumns = term.Columns[people.Invite]{
	Header: "ID BY EXPIRES MAY-OWN ENV ROLE DOMAINS",
	Row: func(i people.Invite) []string {
		domains := strings.Join(i.Domains, ",")
		return []string{i.ID, i.By, text.When(i.Expires), fmt.Sprint(i.Envs), i.Env, string(i.Role), domains}
	},
	Empty: "No open invitations. Make one with: ssh dodo invite create",
}

func inviteList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list",
		About:   "List the invitations that are still open",
		Example: "invite list",
		Run: func([]string) error {
			invites, err := c.Services.People.Invites(c.Actor)
			if err != nil {
				return err
			}
			inviteColumns.Result(c.Console, invites)
			return nil
		},
	})
}

func inviteRevoke(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "revoke ID",
		About:   "Withdraw an invitation, by its id or its token",
		Example: "invite revoke 3f9a61c2",
		Run: func(args []string) error {
			invite, err := c.Services.People.RevokeInvite(c.Actor, args[0])
			if err != nil {
				return err
			}
			c.Resultf(invite, "Invitation %s is revoked.", invite.ID)
			return nil
		},
	})
}
