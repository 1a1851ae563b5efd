package peoplecmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/people"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
)

// Member is the noun member.
func Member(c *command.Call) *cobra.Command {
	return command.Noun("member", "Manage the people who sign in to an environment; they need no SSH key",
		memberInvite(c), memberReset(c), memberList(c), memberRemove(c), memberLinks(c), memberWithdraw(c))
}

func memberList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list ENV",
		About:   "List the members, with their groups",
		Example: "member list home",
		Run: func(args []string) error {
			list, err := c.Services.People.Members(c.Actor, args[0])
			if err != nil {
				return err
			}
			term.Columns[people.Member]{
				Header: "NAME EMAIL PASSWORD SSH-USER GROUPS",
				Row: func(m people.Member) []string {
					return []string{m.Name, m.Email, term.YesNo(m.HasPassword), m.User, strings.Join(m.Groups, ",")}
				},
				Empty: "No members yet. Invite one with: ssh dodo member invite " + args[0] + " NAME",
			}.Result(c.Console, list)
			return nil
		},
	})
}

func memberRemove(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "remove ENV NAME",
		About:   "Remove a member, which ends their sessions, tokens and devices at once",
		Example: "member remove home ben",
		Run: func(args []string) error {
			member, err := c.Services.People.RemoveMember(c.Actor, args[0], args[1])
			if err != nil {
				return err
			}
			c.Result(member, func() {
				c.Printf("Member %s is removed.", member.Name)
				noteAppSessions(c, args[0], member.Name+" may still be signed in to")
				if member.User != "" {
					c.Notef("The SSH user %s can still sign in again. End that with: ssh dodo access revoke %s %[1]s",
						member.User, args[0])
				}
			})
			return nil
		},
	})
}

// noteAppSessions names the apps in which a change to somebody's account does not take hold, and the way to end that.
// lead is the start of a sentence, which an app's name ends.
func noteAppSessions(c *command.Call, env, lead string) {
	list, _ := c.Services.People.AppSessions(c.Actor, env) // the change may have taken the actor's own access
	for _, app := range list {
		c.Notef("%s %s, which keeps sessions and tokens of its own. Disable the account or end them there: %s",
			lead, app.App, cmp.Or(app.URL, "it has no website"))
		if app.EndOnRestart {
			c.Notef("This signs everybody out of it, and leaves their tokens: ssh dodo app restart %s %s", env, app.App)
		}
	}
}
