package peoplecmd

import (
	gossh "golang.org/x/crypto/ssh"

	"dodo/provision/authz"
	"dodo/provision/people"
	"dodo/sshapp/cli/command"
	"dodo/store/util/errs"
)

// Join takes up an invitation, which is all that the SSH user of that name can do. Its call has no actor.
func Join(c *command.Call, caller authz.Caller, key gossh.PublicKey, args []string) error {
	if len(args) != 2 {
		return errs.Usage.Errorf("usage: ssh join@dodo TOKEN USERNAME").Hint("the token is in your invitation")
	}
	caller.Action = people.JoinUser
	joined, err := c.Services.People.Join(caller, gossh.MarshalAuthorizedKey(key), args[0], args[1])
	if err != nil {
		return err
	}
	c.Result(joined, func() {
		next := "env create"
		if joined.Env != "" {
			next = "env status " + joined.Env
		}
		c.Printf("Welcome, %s. Your key %s is registered, and you have %s.\n\n"+
			"Paste this into ~/.ssh/config:\n\n%s\nThen try: ssh dodo %s",
			joined.User, joined.Key, gains(joined.Envs, joined.Env, joined.Role), c.Server.SSHConfig(), next)
	})
	return nil
}
