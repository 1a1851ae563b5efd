package sshapp

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dodo/provision"
	"dodo/store"
	"dodo/store/util/text"
)

func (s *session) audit() *cobra.Command {
	var filter provision.AuditFilter
	limit := count(200)
	cmd := verb("audit", `Show who changed what, and who was refused
Server admins see all. Others see their own entries, and those of environments that they administer.`,
		"audit --env home --since 24h\naudit --user ana --since 2026-01-01 --until 2026-02-01", func([]string) error {
			filter.Limit = int(limit)
			entries, err := s.actor.Audit(filter)
			return columns[store.AuditEntry]{
				header: "TIME USER KEY FROM ENV ACTION RESULT",
				row: func(e store.AuditEntry) []string {
					if e.Job != "" {
						e.Result += " (job " + e.Job + ")"
					}
					if e.Error != "" {
						e.Result += ": " + e.Error
					}
					return []string{text.Stamp(e.Time), e.User, e.Key, e.From, e.Env, e.Action, e.Result}
				},
				empty: "No entries match.",
			}.list(s, entries, err)
		})
	flags := cmd.Flags()
	flags.StringVar(&filter.Env, "env", "", "only those of this environment")
	flags.StringVar(&filter.User, "user", "", "only those of this user")
	flags.Var((*moment)(&filter.Since), "since", "only from then on: 24h, 7d, or a date or time in UTC")
	flags.Var((*moment)(&filter.Until), "until", "only before then")
	flags.Var(&limit, "limit", "at most this many of the latest")
	return cmd
}

// keyOnly annotates a flag whose values are KEY=VALUE, and may hold a secret.
const keyOnly = "key-only"

// unaudited annotates a flag whose value may be a secret that was given by mistake.
const unaudited = "unaudited"

func annotate(flags *pflag.FlagSet, name, annotation string) {
	flags.Lookup(name).Annotations = map[string][]string{annotation: {}}
}

var credentials = regexp.MustCompile(`://[^/\s]*@`)

// action spells a command for the audit log, without what could be a secret:
// the values of inputs, free arguments, and credentials in a URL.
func action(cmd *cobra.Command, args []string) string {
	named := slices.DeleteFunc(strings.Fields(cmd.Use)[1:], func(name string) bool { return strings.Contains(name, "...") || name == "[--" })
	args, _ = splitAtDash(cmd, args)
	words := append([]string{commandName(cmd)}, args[:min(len(args), len(named))]...)
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if key, _, ok := strings.Cut(value, "="); f.Annotations[keyOnly] != nil && ok {
				value = key
			} else if f.Annotations[keyOnly] != nil || f.Annotations[unaudited] != nil {
				value = ""
			}
			if f.Name != "json" {
				words = append(words, "--"+f.Name+"="+value)
			}
		}
	})
	return credentials.ReplaceAllString(strings.Join(words, " "), "://")
}
