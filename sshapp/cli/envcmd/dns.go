package envcmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps/builtin/dns"
	"dodo/provision/dnsrecords"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// DNS is the noun dns.
func DNS(c *command.Call) *cobra.Command {
	return command.Noun("dns", "Manage an environment's DNS zone, and point a domain at it",
		dnsList(c), dnsAdd(c), dnsRemove(c), dnsImport(c), dnsExport(c), dnsDS(c), dnsCheck(c),
		dnsProvider(c), dnsRollover(c))
}

// zoneVerb is command.New for a verb whose first argument is ENV, or is left out for --base.
// It fills in zone, and its Run gets the other arguments.
func zoneVerb(zone *domains.Zone, verb command.Verb) *cobra.Command {
	var base bool
	run := verb.Run
	verb.Run = func(args []string) error {
		if base {
			return run(args)
		}
		if args[0] == "" {
			return errs.Usage.Errorf("ENV is empty").Hint("name an environment")
		}
		zone.Env = args[0]
		return run(args[1:])
	}
	cmd := command.New(verb)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if base {
			args = append([]string{"--base"}, args...)
		}
		return command.CheckArgs(cmd, args)
	}
	cmd.Flags().BoolVar(&base, "base", false, "the server's base domain, in place of ENV (server admins only)")
	cmd.Flags().StringVar(&zone.Domain, "domain", "", "which of the environment's domains (default: its first)")
	return cmd
}

// finishZoneChange ends a command that has changed a zone, which is served by now. There may be no job.
func finishZoneChange(c *command.Call, flags *command.JobFlags, job jobs.Job, result any, show func()) error {
	if job.ID == "" {
		c.Result(result, show)
		return nil
	}
	return flags.Finish(c, job, func(jobs.Job) { show() })
}

// warnIfUnseen also waits for a provider, so it runs under --json too, where standard error is kept for errors.
func warnIfUnseen(c *command.Call, zone domains.Zone, changed ...dnsrecords.Record) {
	for _, note := range c.Services.DNS.Unseen(c.Ctx, c.Actor, zone, changed...) {
		if !c.JSON {
			c.Notef("warning: %s", note)
		}
	}
}

var recordColumns = term.Columns[dnsrecords.Record]{
	Header: "NAME TTL TYPE FROM VALUE",
	Row: func(r dnsrecords.Record) []string {
		from := "dodo"
		if r.Own {
			from = "you"
		}
		return []string{r.Name, fmt.Sprint(r.TTL), r.Type, from, r.Value}
	},
}

func dnsList(c *command.Call) *cobra.Command {
	var zone domains.Zone
	return zoneVerb(&zone, command.Verb{
		Use:     "list ENV",
		About:   "List the zone's records, yours and dodo's",
		Example: "dns list home",
		Run: func([]string) error {
			records, err := c.Services.DNS.List(c.Actor, zone)
			if err != nil {
				return err
			}
			recordColumns.Result(c.Console, records)
			return nil
		},
	})
}

func dnsAdd(c *command.Call) *cobra.Command {
	var zone domains.Zone
	var flags command.JobFlags
	var ttl uint32
	cmd := zoneVerb(&zone, command.Verb{
		Use: "add ENV NAME TYPE VALUE...",
		About: `Add a record
NAME is @ or a name in the domain. The value of a TXT record is plain text of any length.
An address or CNAME of yours takes the place of dodo's at that name.`,
		Example: `dns add home @ MX 10 mail.example.org
dns add home @ TXT v=spf1 mx -all
dns add home nas A 192.0.2.5 --ttl 3600`,
		Run: func(args []string) error {
			record := dnsrecords.Record{Name: args[0], Type: args[1], Value: strings.Join(args[2:], " "), TTL: ttl}
			if err := dns.CheckType(record.Type); err != nil {
				return command.Mistyped(err)
			}
			req := dnsrecords.Request{Zone: zone, Options: flags.Options(c)}
			job, added, err := c.Services.DNS.Add(c.Ctx, c.Actor, req, record)
			if err != nil {
				return err
			}
			defer warnIfUnseen(c, zone, added)
			return finishZoneChange(c, &flags, job, added, func() { c.Printf("%s", added) })
		},
	})
	cmd.Flags().Uint32Var(&ttl, "ttl", 0, "for how many `seconds` resolvers may keep it (default 300)")
	return flags.Add(cmd)
}

// KeepDashes keeps the words of a record, such as SPF's -all, from being read as flags.
func KeepDashes(args []string) []string {
	if len(args) < 2 || args[0] != "dns" {
		return args
	}
	var kept []string
	for _, arg := range args {
		if len(kept) > 4 && len(arg) > 2 && arg[0] == '-' && arg[1] != '-' {
			kept[len(kept)-1] += " " + arg
		} else {
			kept = append(kept, arg)
		}
	}
	return kept
}

func dnsRemove(c *command.Call) *cobra.Command {
	var zone domains.Zone
	var flags command.JobFlags
	return flags.Add(zoneVerb(&zone, command.Verb{
		Use:     "remove ENV NAME [TYPE] [VALUE...]",
		About:   "Remove your records of a name: all, those of a type, or one",
		Example: "dns remove home nas\ndns remove home @ MX 10 mail.example.org",
		Run: func(args []string) error {
			value := strings.Join(args[min(2, len(args)):], " ")
			which := dnsrecords.Record{Name: args[0], Type: command.Optional(args, 1), Value: value}
			if which.Type != "" {
				if err := dns.CheckType(which.Type); err != nil {
					return command.Mistyped(err)
				}
			}
			req := dnsrecords.Request{Zone: zone, Options: flags.Options(c)}
			job, removed, err := c.Services.DNS.Remove(c.Ctx, c.Actor, req, which)
			if err != nil {
				return err
			}
			defer warnIfUnseen(c, zone, removed...)
			return finishZoneChange(c, &flags, job, removed, func() {
				c.Printf("Removed %s.", text.Count(len(removed), "record"))
			})
		},
	}))
}

func dnsImport(c *command.Call) *cobra.Command {
	var zone domains.Zone
	var flags command.JobFlags
	var replace bool
	cmd := zoneVerb(&zone, command.Verb{
		Use: "import ENV",
		About: `Add the records of a zone file on standard input, as a registrar exports it
Its SOA, NS and signatures are set aside.`,
		Example: "dns import home < example.org.zone",
		Run: func([]string) error {
			data, err := c.ReadText("a zone file", dns.MaxFile)
			if err != nil {
				return err
			}
			job, done, err := c.Services.DNS.Import(c.Ctx, c.Actor, dnsrecords.Import{
				Request: dnsrecords.Request{Zone: zone, Options: flags.Options(c)}, File: data, Replace: replace,
			})
			if err != nil {
				return err
			}
			for _, r := range done.SetAside {
				c.Notef("set aside, as dodo makes its own: %s %s", r.Name, r.Type)
			}
			for _, r := range done.Diverted {
				c.Notef("note: %s %s leads away from dodo; to serve apps there: ssh dodo dns remove %s %[1]s %[2]s",
					r.Name, r.Type, cmp.Or(zone.Env, "--base"))
			}
			defer warnIfUnseen(c, zone, done.Added...)
			return finishZoneChange(c, &flags, job, done, func() {
				c.Printf("Added %s, and set aside %d.", text.Count(len(done.Added), "record"), len(done.SetAside))
			})
		},
	})
	cmd.Flags().BoolVar(&replace, "replace", false, "remove your records of that domain first")
	return flags.Add(cmd)
}

func dnsExport(c *command.Call) *cobra.Command {
	var zone domains.Zone
	var all bool
	cmd := zoneVerb(&zone, command.Verb{
		Use:     "export ENV",
		About:   "Print your records as a zone file",
		Example: "dns export home > home.zone",
		ForFile: true,
		Run: func([]string) error {
			records, err := c.Services.DNS.List(c.Actor, zone)
			if err != nil {
				return err
			}
			chosen := []dnsrecords.Record{}
			for _, r := range records {
				if r.Own || all {
					chosen = append(chosen, r)
				}
			}
			c.Result(chosen, func() {
				for _, r := range chosen {
					c.Printf("%s", r)
				}
				if len(chosen) == 0 {
					c.Notef("You have no records of your own here. Add one with dns add, or see dodo's with --all.")
				}
			})
			return nil
		},
	})
	cmd.Flags().BoolVar(&all, "all", false, "also dodo's own records")
	return cmd
}
