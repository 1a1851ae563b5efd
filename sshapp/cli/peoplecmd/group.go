package peoplecmd

import (
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/people"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
)

// Group is the noun group.
func Group(c *command.Call) *cobra.Command {
	return command.Noun("group", "Sort members into groups, which decide what apps they may open",
		groupCreate(c), groupAdd(c), groupList(c), groupRemove(c))
}

var groupColumns = term.Columns[people.Group]{
	Header: "NAME MEMBERS APPS",
	Row: func(g people.Group) []string {
		return []string{g.Name, strings.Join(g.Members, ","), strings.Join(g.Apps, ",")}
	},
}

func groupCreate(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "create ENV GROUP",
		About:   "Make an empty group",
		Example: "group create home family",
		Run: func(args []string) error {
			group, err := c.Services.People.CreateGroup(c.Actor, args[0], args[1])
			if err != nil {
				return err
			}
			c.Resultf(group, "Group %s is created. Fill it with: ssh dodo group add %s %[1]s MEMBER",
				group.Name, args[0])
			return nil
		},
	})
}

func groupAdd(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "add ENV GROUP MEMBER...",
		About:   "Put members into a group\nThose in admins may install, change and remove apps in the portal.",
		Example: "group add home family ana",
		Run: func(args []string) error {
			group, err := c.Services.People.SetInGroup(c.Actor, args[0], args[1], args[2:], true)
			if err != nil {
				return err
			}
			c.Result(group, func() { groupColumns.Print(c.Console, []people.Group{group}) })
			return nil
		},
	})
}

func groupList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list ENV",
		About:   "List the groups, with their members and apps",
		Example: "group list home",
		Run: func(args []string) error {
			list, err := c.Services.People.Groups(c.Actor, args[0])
			if err != nil {
				return err
			}
			groupColumns.Result(c.Console, list)
			return nil
		},
	})
}

func groupRemove(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "remove ENV GROUP [MEMBER...]",
		About:   "Take members out of a group or, with none named, remove the group",
		Example: "group remove home family ana\ngroup remove home family",
		Run: func(args []string) error {
			if len(args) > 2 {
				return removeFromGroup(c, args[0], args[1], args[2:])
			}
			group, err := c.Services.People.DeleteGroup(c.Actor, args[0], args[1])
			if err != nil {
				return err
			}
			c.Resultf(group, "Group %s is removed.", group.Name)
			return nil
		},
	})
}

func removeFromGroup(c *command.Call, env, name string, members []string) error {
	group, err := c.Services.People.SetInGroup(c.Actor, env, name, members, false)
	if err != nil {
		return err
	}
	c.Result(group, func() {
		groupColumns.Print(c.Console, []people.Group{group})
		noteAppSessions(c, env, "Until they sign in again, they may keep the group's rights in")
	})
	return nil
}
