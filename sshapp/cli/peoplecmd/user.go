// Package peoplecmd owns the commands that say who gets in. For those with an SSH key they are user, key, access,
// invite, join and whoami; for an environment's members they are member, group, login and vpn.
package peoplecmd

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dodo/provision/people"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
)

// User is the noun user.
func User(c *command.Call) *cobra.Command {
	return command.Noun("user", "Manage the people on this server (server admins only)",
		userCreate(c), userList(c), userSet(c), userDelete(c))
}

// Whoami is the command whoami.
func Whoami(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "whoami",
		About:   "Show who your key says you are",
		Example: "whoami",
		Run: func([]string) error {
			me := c.Actor.Whoami()
			c.Result(me, func() { c.Fields("User", me.User, "Admin", term.YesNo(me.Admin), "Key", me.Key) })
			return nil
		},
	})
}

// addUserFlags adds the flags of a user's settings, and returns a function that reads them.
func addUserFlags(flags *pflag.FlagSet) func() people.UserSettings {
	admin := command.Given(flags, "admin",
		flags.Bool("admin", false, "make them a server admin; --admin=false undoes it"))
	envs := addEnvsFlag(flags)
	domains := command.Given(flags, "domain", flags.StringArray("domain", nil,
		"a `domain` outside the base domain that they may use, with all below it; "+
			"repeatable, and replaces those before"))
	return func() people.UserSettings {
		return people.UserSettings{Admin: admin(), Envs: envs(), Domains: domains()}
	}
}

func addEnvsFlag(flags *pflag.FlagSet) func() *int {
	envs := command.Given(flags, "envs", flags.Uint16("envs", 0, "the `number` of environments that they may own"))
	return func() *int {
		if envs() == nil {
			return nil
		}
		return new(int(*envs()))
	}
}

var userColumns = term.Columns[people.User]{
	Header: "NAME ADMIN KEYS MAY-OWN OWNS DOMAINS",
	Row: func(u people.User) []string {
		limit := strconv.Itoa(u.Envs)
		if u.Admin {
			limit = "any"
		}
		owns, domains := strings.Join(u.Owns, ","), strings.Join(u.Domains, ",")
		return []string{u.Name, term.YesNo(u.Admin), strconv.Itoa(u.Keys), limit, owns, domains}
	},
}

func userCreate(c *command.Call) *cobra.Command {
	var settings func() people.UserSettings
	cmd := command.New(command.Verb{
		Use:     "create NAME",
		About:   "Add a user, who may own one environment\nAn invitation spares you handling their key.",
		Example: "user create ana\nuser create ben --admin",
		Run: func(args []string) error {
			user, err := c.Services.People.CreateUser(c.Actor, args[0], settings())
			if err != nil {
				return err
			}
			c.Resultf(user, "User %s is created. Add their key with: ssh dodo key add --user %[1]s < %[1]s.pub",
				user.Name)
			return nil
		},
	})
	settings = addUserFlags(cmd.Flags())
	return cmd
}

func userList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list",
		About:   "List all users",
		Example: "user list",
		Run: func([]string) error {
			users, err := c.Services.People.Users(c.Actor)
			if err != nil {
				return err
			}
			userColumns.Result(c.Console, users)
			return nil
		},
	})
}

func userSet(c *command.Call) *cobra.Command {
	var settings func() people.UserSettings
	cmd := command.New(command.Verb{
		Use:     "set NAME",
		About:   "Change what a user may do",
		Example: "user set ana --envs 3 --domain example.org\nuser set ben --admin=false",
		Run: func(args []string) error {
			if settings() == (people.UserSettings{}) {
				return errs.Usage.Errorf("there is nothing to change").Hint("give --admin, --envs or --domain")
			}
			user, err := c.Services.People.SetUser(c.Actor, args[0], settings())
			if err != nil {
				return err
			}
			c.Result(user, func() {
				userColumns.Print(c.Console, []people.User{user})
				noteDemotion(c, user)
			})
			return nil
		},
	})
	settings = addUserFlags(cmd.Flags())
	return cmd
}

func userDelete(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "delete NAME",
		About:   "Remove a user, with their keys and access\nTheir environments keep running, and become yours.",
		Example: "user delete ana",
		Run: func(args []string) error {
			user, err := c.Services.People.DeleteUser(c.Actor, args[0])
			if err != nil {
				return err
			}
			c.Result(user, func() {
				c.Printf("User %s is deleted.", user.Name)
				if len(user.Owns) > 0 {
					c.Printf("You now own: %s", strings.Join(user.Owns, ", "))
				}
				noteDemotion(c, user)
			})
			return nil
		},
	})
}

func noteDemotion(c *command.Call, user people.User) {
	for _, env := range user.DemotedIn {
		noteAppSessions(c, env, user.Name+" may still be signed in to")
	}
}
