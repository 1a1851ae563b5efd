package sshapp

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps/builtin/dns"
	"dodo/provision"
	"dodo/store/util/text"
)

func (s *session) dnsCommands() *cobra.Command {
	return noun("dns", "Manage an environment's DNS zone, and point a domain at it",
		s.dnsList(), s.dnsAdd(), s.dnsRemove(), s.dnsImport(), s.dnsExport(), s.dnsDS(), s.dnsCheck())
}

// zoneVerb is verb for a command whose first argument is ENV, or left out for --base.
func zoneVerb(use, about, example string, run func(z provision.Zone, args []string) error) *cobra.Command {
	var z provision.Zone
	var base bool
	cmd := verb(use, about, example, func(args []string) error {
		if !base {
			if z.Env, args = args[0], args[1:]; z.Env == "" {
				return usagef("ENV is empty; name an environment")
			}
		}
		return run(z, args)
	})
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if base {
			args = append([]string{"--base"}, args...)
		}
		return checkArgs(cmd, args)
	}
	cmd.Flags().BoolVar(&base, "base", false, "the server's base domain, in place of ENV (server admins only)")
	cmd.Flags().StringVar(&z.Domain, "domain", "", "which of the environment's domains (default: its first)")
	return cmd
}

// served ends a command that has changed a zone, which is served by now.
func (s *session) served(job provision.Job, err error, flags *jobFlags, result any, show func()) error {
	if job.ID == "" {
		return s.result(result, err, show)
	}
	return s.started(job, err, flags, func(provision.Job) { show() })
}

func (s *session) dnsList() *cobra.Command {
	return zoneVerb("list ENV", "List the zone's records, yours and dodo's", "dns list home", func(z provision.Zone, _ []string) error {
		records, err := s.actor.Records(z)
		return columns[provision.Record]{
			header: "NAME TTL TYPE FROM VALUE",
			row: func(r provision.Record) []string {
				from := "dodo"
				if r.Own {
					from = "you"
				}
				return []string{r.Name, fmt.Sprint(r.TTL), r.Type, from, r.Value}
			},
		}.list(s, records, err)
	})
}

func (s *session) dnsAdd() *cobra.Command {
	var flags jobFlags
	var ttl uint32
	cmd := zoneVerb("add ENV NAME TYPE VALUE...", `Add a record
NAME is @ or a name in the domain. The value of a TXT record is plain text of any length.
An address or CNAME of yours takes the place of dodo's at that name.`,
		"dns add home @ MX 10 mail.example.org\ndns add home @ TXT v=spf1 mx -all\ndns add home nas A 192.0.2.5 --ttl 3600",
		func(z provision.Zone, args []string) error {
			if err := dns.CheckType(args[1]); err != nil {
				return usageError{err}
			}
			job, added, err := s.actor.AddRecord(s.ctx, z, provision.Record{Name: args[0], Type: args[1], Value: strings.Join(args[2:], " "), TTL: ttl}, flags.options(s))
			return s.served(job, err, &flags, added, func() { s.printf("%s", added) })
		})
	cmd.Flags().Uint32Var(&ttl, "ttl", 0, "for how many `seconds` resolvers may keep it (default 300)")
	return flags.add(cmd)
}

// keepDashes keeps the words of a record, such as SPF's -all, from being read as flags.
func keepDashes(args []string) []string {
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

func (s *session) dnsRemove() *cobra.Command {
	var flags jobFlags
	return flags.add(zoneVerb("remove ENV NAME [TYPE] [VALUE...]", "Remove your records of a name: all, those of a type, or one",
		"dns remove home nas\ndns remove home @ MX 10 mail.example.org", func(z provision.Zone, args []string) error {
			which := provision.Record{Name: args[0], Type: optional(args, 1), Value: strings.Join(args[min(2, len(args)):], " ")}
			if err := dns.CheckType(which.Type); err != nil && which.Type != "" {
				return usageError{err}
			}
			job, removed, err := s.actor.RemoveRecords(s.ctx, z, which, flags.options(s))
			return s.served(job, err, &flags, removed, func() { s.printf("Removed %s.", text.Count(len(removed), "record")) })
		}))
}

func (s *session) dnsImport() *cobra.Command {
	var flags jobFlags
	var replace bool
	cmd := zoneVerb("import ENV", "Add the records of a zone file on standard input, as a registrar exports it\nIts SOA, NS and signatures are set aside.",
		"dns import home < example.org.zone", func(z provision.Zone, _ []string) error {
			data, err := s.input("a zone file", provision.MaxZoneFile)
			if err != nil {
				return err
			}
			job, done, err := s.actor.ImportZone(s.ctx, z, data, replace, flags.options(s))
			if err == nil {
				for _, r := range done.SetAside {
					s.notef("set aside, as dodo makes its own: %s %s", r.Name, r.Type)
				}
				for _, r := range done.Diverted {
					s.notef("note: %s %s leads away from dodo; to serve apps there: ssh dodo dns remove %s %[1]s %[2]s", r.Name, r.Type, cmp.Or(z.Env, "--base"))
				}
			}
			return s.served(job, err, &flags, done, func() {
				s.printf("Added %s, and set aside %d.", text.Count(len(done.Added), "record"), len(done.SetAside))
			})
		})
	cmd.Flags().BoolVar(&replace, "replace", false, "remove your records of that domain first")
	return flags.add(cmd)
}

func (s *session) dnsExport() *cobra.Command {
	var all bool
	cmd := zoneVerb("export ENV", "Print your records as a zone file", "dns export home > home.zone", func(z provision.Zone, _ []string) error {
		records, err := s.actor.Records(z)
		chosen := []provision.Record{}
		for _, r := range records {
			if r.Own || all {
				chosen = append(chosen, r)
			}
		}
		return s.result(chosen, err, func() {
			for _, r := range chosen {
				s.printf("%s", r)
			}
			if len(chosen) == 0 {
				s.notef("You have no records of your own here. Add one with dns add, or see dodo's with --all.")
			}
		})
	})
	cmd.Flags().BoolVar(&all, "all", false, "also dodo's own records")
	return cmd
}

func (s *session) dnsDS() *cobra.Command {
	return zoneVerb("ds ENV", "Print the DS record by which the parent zone vouches for this one", "dns ds home", func(z provision.Zone, _ []string) error {
		ds, err := s.actor.DS(z)
		return s.result(ds, err, func() { s.printf("%s", ds.Record) })
	})
}

func (s *session) dnsCheck() *cobra.Command {
	return zoneVerb("check ENV", "Show what to enter at the registrar, and whether it is there\nIt exits 1 while anything is missing or wrong.",
		"dns check home\ndns check --base", func(z provision.Zone, _ []string) error {
			list, err := s.actor.CheckDelegation(s.ctx, z)
			if err := s.result(list, err, func() {
				for _, d := range list {
					s.showDelegation(d)
				}
			}); err != nil {
				return err
			}
			for _, d := range list {
				if len(d.Problems) > 0 {
					return outcomeError{fmt.Errorf("%s is not fully delegated yet; a registrar's change can take hours to show", d.Registered)}
				}
			}
			return nil
		})
}

func (s *session) showDelegation(d provision.Delegation) {
	if d.Registered != d.Domain {
		s.printf("%s is under the base domain, whose one entry covers it.", d.Domain)
	}
	s.printf("At the registrar of %s, enter these name servers, glue addresses and DS record:\n\n  %s\n", d.Registered, strings.Join(d.Records, "\n  "))
	for _, warning := range d.Warnings {
		s.printf("warning: %s", warning)
	}
	for _, problem := range d.Problems {
		s.printf("%s", problem)
	}
	if !d.Asked {
		s.printf("%s is a reserved name, so nobody was asked about it.", d.Registered)
	} else if d.Delegated {
		s.printf("The parent's servers have all of it.")
	}
}
