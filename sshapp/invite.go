package sshapp

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store"
	"dodo/store/util/text"
)

func (s *session) inviteCommands() *cobra.Command {
	return noun("invite", "Let someone new join, with a key of their own", s.inviteCreate(), s.inviteList(), s.inviteRevoke())
}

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

func (s *session) inviteCreate() *cobra.Command {
	var req provision.NewInvite
	var role string
	var envs func() *int
	cmd := verb("create", `Make an invitation, and print a message to forward
It works once. By default its holder may create one environment; with --env, they get access to that one.`,
		"invite create\ninvite create --env home --role write --expires 2d\ninvite create --envs 3 --domain example.org",
		func([]string) (err error) {
			if req.Envs = envs(); role != "" && req.Env == "" {
				return usagef("--role needs --env, the environment in which it holds")
			} else if role != "" {
				if req.Role, err = provision.ParseRole(role); err != nil {
					return usageError{err}
				}
			}
			invite, err := s.actor.CreateInvite(req)
			return s.result(invite, err, func() { s.printf("%s", s.server.invitation(invite)) })
		})
	flags := cmd.Flags()
	envs = addEnvsFlag(flags)
	flags.StringVar(&req.Env, "env", "", "grant access to this environment")
	flags.StringVar(&role, "role", "", "that access: read, write or admin (default read)")
	flags.StringArrayVar(&req.Domains, "domain", nil, "a `domain` outside the base domain that they may use; repeatable")
	flags.Var((*duration)(&req.Life), "expires", "how long it lasts (default 7d)")
	return cmd
}

func (s *Server) invitation(invite provision.Invite) string {
	return fmt.Sprintf(`%s invites you to dodo, a private cloud that you run over SSH.
You get %s. This works once, until %s.

1. If you have no SSH key yet, make one:

   ssh-keygen -t ed25519

2. Join, with the name that you would like in place of USERNAME:

   ssh -p %d %s@%s %s USERNAME

   When ssh asks whether to trust the server, check that it shows this fingerprint:

   %s`,
		invite.By, gains(invite.Envs, invite.Env, invite.Role), invite.Expires.Format("2 January 2006, 15:04 MST"),
		s.config.Port, provision.JoinUser, s.config.Host, invite.Token, s.Fingerprint())
}

func (s *session) inviteList() *cobra.Command {
	return verb("list", "List the invitations that are still open", "invite list", func([]string) error {
		invites, err := s.actor.Invites()
		return columns[provision.Invite]{
			header: "ID BY EXPIRES MAY-OWN ENV ROLE DOMAINS",
			row: func(i provision.Invite) []string {
				return []string{i.ID, i.By, text.When(i.Expires), fmt.Sprint(i.Envs), i.Env, string(i.Role), strings.Join(i.Domains, ",")}
			},
			empty: "No open invitations. Make one with: ssh dodo invite create",
		}.list(s, invites, err)
	})
}

func (s *session) inviteRevoke() *cobra.Command {
	return verb("revoke ID", "Withdraw an invitation, by its id or its token", "invite revoke 3f9a61c2", func(args []string) error {
		invite, err := s.actor.RevokeInvite(args[0])
		return s.result(invite, err, func() { s.printf("Invitation %s is revoked.", invite.ID) })
	})
}
