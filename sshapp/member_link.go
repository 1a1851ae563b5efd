package sshapp

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store/util/text"
)

func (s *session) showLink(link provision.Link, purpose string) {
	s.notef("%s The link works once, and expires %s.", purpose, text.When(link.Expires))
	s.printf("%s", link.URL)
}

func (s *session) showPasswordLink(env string, link provision.Link) {
	purpose := "set up their account"
	if link.Resets {
		purpose = "choose a new password"
		s.noteAppSessions(env, "The new password will not sign "+link.Member+" out of")
	}
	s.showLink(link, "Send this to "+cmp.Or(link.Member, "the new member")+", to "+purpose+".")
}

func (s *session) memberInvite() *cobra.Command {
	var req provision.NewMember
	cmd := verb("invite ENV [NAME]", `Add a member, and print a link at which they set up their account
With no NAME, they choose one. For a member who exists, the link sets a new password.`,
		"member invite home ana\nmember invite home ben --group admins --email ben@example.org", func(args []string) error {
			req.Name = optional(args, 1)
			link, err := s.actor.InviteMember(args[0], req)
			return s.result(link, err, func() {
				s.noteNewMember(args[0], link)
				s.showPasswordLink(args[0], link)
			})
		})
	cmd.Flags().StringVar(&req.Email, "email", "", "the `address` that apps are told")
	cmd.Flags().StringSliceVar(&req.Groups, "group", nil, "put them in this `group`; repeatable")
	cmd.Flags().Var((*duration)(&req.Life), "expires", "how long it lasts (default 7d)")
	cmd.Flags().BoolVar(&req.Fresh, "new", false, "do not give them the accounts that a removed member of this name had in apps")
	return cmd
}

func (s *session) noteNewMember(env string, link provision.Link) {
	if !link.Created {
		return
	}
	s.notef("%s had no member %s%s, so this has made a new one.", env, link.Member, link.Suggestion)
	if link.Suggestion != "" {
		s.notef("If you meant a new password, run `ssh dodo member remove %s %s`, and then: ssh dodo member reset %[1]s NAME", env, link.Member)
	}
	if link.Returns {
		s.notef("Apps will give them the accounts of the %s who was removed. "+
			"If this is somebody else, remove them again, and choose another name.", link.Member)
	}
}

func (s *session) memberReset() *cobra.Command {
	var life time.Duration
	cmd := verb("reset ENV NAME", `Print a link at which a member chooses a new password
The old one works until they do. This never adds a member.`, "member reset home ana", func(args []string) error {
		link, err := s.actor.ResetMember(args[0], args[1], life)
		return s.result(link, err, func() { s.showPasswordLink(args[0], link) })
	})
	cmd.Flags().Var((*duration)(&life), "expires", "how long it lasts (default 7d)")
	return cmd
}

func (s *session) memberLinks() *cobra.Command {
	return verb("links ENV", "List the open invitations, and the links that reset a password or sign in", "member links home",
		func(args []string) error {
			list, err := s.actor.MemberLinks(args[0])
			return columns[provision.OpenLink]{
				header: "ID KIND MEMBER BY EXPIRES GROUPS",
				row: func(l provision.OpenLink) []string {
					return []string{l.ID, l.Kind, l.Member, l.By, text.When(l.Expires), strings.Join(l.Groups, ",")}
				},
				empty: "No open links. Invite someone with: ssh dodo member invite " + args[0] + " NAME",
			}.list(s, list, err)
		})
}

func (s *session) memberWithdraw() *cobra.Command {
	return verb("withdraw ENV LINK", `End an open link, given by its id or its address, or all those of a member by name
The member stays.`, "member withdraw home ana", func(args []string) error {
		list, err := s.actor.WithdrawLinks(args[0], args[1])
		return s.result(list, err, func() {
			for _, link := range list {
				s.printf("The %s link %s for %s is withdrawn.", link.Kind, link.ID, cmp.Or(link.Member, "a new member"))
			}
		})
	})
}

func (s *session) login() *cobra.Command {
	return verb("login ENV", "Print a link that signs your browser in to an environment", "login home", func(args []string) error {
		link, err := s.actor.Login(args[0])
		return s.result(link, err, func() { s.showLink(link, "Open this to sign in as "+link.Member+".") })
	})
}
