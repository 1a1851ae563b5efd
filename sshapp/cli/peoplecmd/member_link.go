package peoplecmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/people"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/text"
)

func printLink(c *command.Call, link people.Link, purpose string) {
	c.Notef("%s The link works once, and expires %s.", purpose, text.When(link.Expires))
	c.Printf("%s", link.URL)
}

func printPasswordLink(c *command.Call, env string, link people.Link) {
	purpose := "set up their account"
	if link.Resets {
		purpose = "choose a new password"
		noteAppSessions(c, env, "The new password will not sign "+link.Member+" out of")
	}
	printLink(c, link, "Send this to "+cmp.Or(link.Member, "the new member")+", to "+purpose+".")
}

func memberInvite(c *command.Call) *cobra.Command {
	var req people.NewMember
	cmd := command.New(command.Verb{
		Use: "invite ENV [NAME]",
		About: `Add a member, and print a link at which they set up their account
With no NAME, they choose one. For a member who exists, the link sets a new password.`,
		Example: "member invite home ana\nmember invite home ben --group admins --email ben@example.org",
		ForFile: true,
		Run: func(args []string) error {
			req.Name = command.Optional(args, 1)
			link, err := c.Services.People.InviteMember(c.Actor, args[0], req)
			if err != nil {
				return err
			}
			c.Result(link, func() {
				noteNewMember(c, args[0], link)
				printPasswordLink(c, args[0], link)
			})
			return nil
		},
	})
	cmd.Flags().StringVar(&req.Email, "email", "", "the `address` that apps are told")
	cmd.Flags().StringSliceVar(&req.Groups, "group", nil, "put them in this `group`; repeatable")
	cmd.Flags().Var((*command.Duration)(&req.Life), "expires", "how long it lasts (default 7d)")
	cmd.Flags().BoolVar(&req.Fresh, "new", false,
		"do not give them the accounts that a removed member of this name had in apps")
	return cmd
}

func noteNewMember(c *command.Call, env string, link people.Link) {
	if !link.Created {
		return
	}
	c.Notef("%s had no member %s%s, so this has made a new one.", env, link.Member, link.Suggestion)
	if link.Suggestion != "" {
		c.Notef("If you meant a new password, run `ssh dodo member remove %s %s`, "+
			"and then: ssh dodo member reset %[1]s NAME", env, link.Member)
	}
	if link.Returns {
		c.Notef("Apps will give them the accounts of the %s who was removed. "+
			"If this is somebody else, remove them again, and choose another name.", link.Member)
	}
}

func memberReset(c *command.Call) *cobra.Command {
	var req people.Reset
	cmd := command.New(command.Verb{
		Use: "reset ENV NAME",
		About: `Print a link at which a member chooses a new password
The old one works until they do. This never adds a member.`,
		Example: `member reset home ana
member reset home ana --second-factors`,
		ForFile: true,
		Run: func(args []string) error {
			req.Name = args[1]
			link, err := c.Services.People.ResetMember(c.Actor, args[0], req)
			if err != nil {
				return err
			}
			c.Result(link, func() { printPasswordLink(c, args[0], link) })
			return nil
		},
	})
	cmd.Flags().Var((*command.Duration)(&req.Life), "expires", "how long it lasts (default 7d)")
	cmd.Flags().BoolVar(&req.SecondFactors, "second-factors", false,
		"have it remove their passkeys and authenticator app too, as after a lost phone")
	return cmd
}

func memberLinks(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "links ENV",
		About:   "List the open invitations, and the links that reset a password or sign in",
		Example: "member links home",
		Run: func(args []string) error {
			list, err := c.Services.People.MemberLinks(c.Actor, args[0])
			if err != nil {
				return err
			}
			term.Columns[people.OpenLink]{
				Header: "ID KIND MEMBER BY EXPIRES GROUPS",
				Row: func(l people.OpenLink) []string {
					return []string{l.ID, l.Kind, l.Member, l.By, text.When(l.Expires), strings.Join(l.Groups, ",")}
				},
				Empty: "No open links. Invite someone with: ssh dodo member invite " + args[0] + " NAME",
			}.Result(c.Console, list)
			return nil
		},
	})
}

func memberWithdraw(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use: "withdraw ENV LINK",
		About: `End an open link, given by its id or its address, or all those of a member by name
The member stays.`,
		Example: "member withdraw home ana",
		Run: func(args []string) error {
			list, err := c.Services.People.WithdrawLinks(c.Actor, args[0], args[1])
			if err != nil {
				return err
			}
			c.Result(list, func() {
				for _, link := range list {
					member := cmp.Or(link.Member, "a new member")
					c.Printf("The %s link %s for %s is withdrawn.", link.Kind, link.ID, member)
				}
			})
			return nil
		},
	})
}

// Login is the command login.
func Login(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "login ENV",
		About:   "Print a link that signs your browser in to an environment",
		Example: "login home",
		ForFile: true,
		Run: func(args []string) error {
			link, err := c.Services.People.Login(c.Actor, args[0])
			if err != nil {
				return err
			}
			c.Result(link, func() { printLink(c, link, "Open this to sign in as "+link.Member+".") })
			return nil
		},
	})
}
