package admincmd

import (
	"github.com/spf13/cobra"

	"dodo/provision/authz"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store"
	"dodo/store/util/text"
)

var auditColumns = term.Columns[store.AuditEntry]{
	Header: "TIME USER KEY FROM ENV ACTION RESULT",
	Row: func(e store.AuditEntry) []string {
		if e.Job != "" {
			e.Result += " (job " + e.Job + ")"
		}
		if e.Error != "" {
			e.Result += ": " + e.Error
		}
		return []string{text.Stamp(e.Time), e.User, e.Key, e.From, e.Env, e.Action, e.Result}
	},
	Empty: "No entries match.",
}

// Audit is the command audit.
func Audit(c *command.Call) *cobra.Command {
	var filter authz.AuditFilter
	limit := command.Count(200)
	cmd := command.New(command.Verb{
		Use: "audit",
		About: `Show who changed what, and who was refused
Server admins see all. Others see their own entries, and those of environments that they administer.`,
		Example: "audit --env home --since 24h\naudit --user ana --since 2026-01-01 --until 2026-02-01",
		Run: func([]string) error {
			filter.Limit = int(limit)
			entries, err := c.Services.Authz.AuditLog(c.Actor, filter)
			if err != nil {
				return err
			}
			auditColumns.Result(c.Console, entries)
			return nil
		},
	})
	flags := cmd.Flags()
	flags.StringVar(&filter.Env, "env", "", "only those of this environment")
	flags.StringVar(&filter.User, "user", "", "only those of this user")
	flags.Var((*command.Moment)(&filter.Since), "since", "only from then on: 24h, 7d, or a date or time in UTC")
	flags.Var((*command.Moment)(&filter.Until), "until", "only before then")
	flags.Var(&limit, "limit", "at most this many of the latest")
	return cmd
}
