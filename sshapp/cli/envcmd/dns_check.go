package envcmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps/builtin/dns/provider"
	"dodo/provision/dnsrecords"
	"dodo/provision/domains"
	"dodo/provision/hosts"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
	"dodo/store/util/errs"
)

func dnsCheck(c *command.Call) *cobra.Command {
	var zone domains.Zone
	var delegation bool
	cmd := zoneVerb(&zone, command.Verb{
		Use: "check ENV",
		About: `Show in which way the domain is connected, and the records that are still to be entered
It exits 1 until the domain and every host name lead to dodo.`,
		Example: "dns check home\ndns check --base",
		Run: func([]string) error {
			check := c.Services.DNS.Check
			if delegation {
				check = c.Services.DNS.CheckDelegation
			}
			list, err := check(c.Ctx, c.Actor, zone)
			if err != nil {
				return err
			}
			c.Result(list, func() {
				for i, one := range list {
					if i > 0 {
						c.Printf("")
					}
					if delegation {
						printDelegation(c.Console, one.Delegation)
					} else {
						printCheck(c.Console, zoneFlags(zone, one.Connection, len(list) > 1), one)
					}
				}
			})
			return checkOutcome(list, delegation)
		},
	})
	cmd.Flags().BoolVar(&delegation, "delegation", false,
		"show only what makes dodo the name server, however the domain is connected now")
	return cmd
}

func checkOutcome(list []dnsrecords.Check, delegation bool) error {
	fail := func(format, name string) error {
		return command.Outcome(errs.Failed.Errorf(format, name).
			Hint("if you have done what is said above, it can take a while to show"))
	}
	for _, check := range list {
		switch waiting := slices.IndexFunc(check.Hosts, hosts.Status.NeedsAction); {
		case len(check.Problems) > 0 && (check.Begun || delegation):
			return fail("%s is not fully delegated yet", check.Registered)
		case len(check.Problems) > 0:
			return fail("%s is not fully connected yet", check.Domain)
		case waiting >= 0:
			return fail("%s is not ready yet", check.Hosts[waiting].Name)
		}
	}
	return nil
}

// zoneFlags spells how `dns provider` is told of a domain.
func zoneFlags(zone domains.Zone, c domains.Connection, isOneOfSeveral bool) string {
	switch {
	case zone.Env == "" || c.Registered != c.Domain:
		return "--base"
	case isOneOfSeveral || zone.Domain != "":
		return zone.Env + " --domain " + c.Domain
	}
	return zone.Env
}

func printCheck(console *term.Console, which string, c dnsrecords.Check) {
	console.Printf("%s is %s.", c.Domain, c.Way.Phrase(c.Provider))
	switch c.Way {
	case domains.NotConnected:
		printChoices(console, which, c.Connection)
	case domains.ByRecords:
		console.Printf("Each website gets its own certificate. That host needs:\n\n%s\n",
			view.Records(c.AddressRecords))
		printFindings(console, c.Warnings, c.Problems)
	case domains.ByProvider:
		printFindings(console, c.Warnings, c.Problems)
	default:
		printDelegation(console, c.Delegation)
	}
	if c.Rollover != "" {
		console.Printf("%s", c.Rollover)
	}
	view.PrintHosts(console, c.Hosts)
}

// printChoices gives the simplest way first, unless the user has begun to delegate.
func printChoices(console *term.Console, which string, c domains.Connection) {
	if c.Begun {
		printDelegation(console, c.Delegation)
		return
	}
	console.Printf("The simplest way is to add these records at its DNS host:\n\n%s\n", view.Records(c.AddressRecords))
	if len(c.AddressProblems) > 0 {
		console.Printf("%s\n", strings.Join(c.AddressProblems, "\n"))
	}
	console.Printf("Or give dodo a token for that host, for wildcard certificates with no open port:\n\n"+
		"  ssh dodo dns provider %s %s < credentials\n", which, strings.Join(provider.Names, "|"))
	console.Printf("Or make dodo the name server, which needs port 53.")
	printEntry(console, c.Delegation)
	printFindings(console, c.Warnings, nil)
}

func printEntry(console *term.Console, d domains.Delegation) {
	if d.Registered != d.Domain {
		console.Printf("%s is under the base domain, whose one entry covers it.", d.Domain)
	}
	console.Printf("At %s, enter these name servers, glue addresses and DS record:\n\n%s\n",
		d.Place(), view.Records(d.Records))
	if len(d.Advice) > 0 {
		console.Printf("%s\n", strings.Join(d.Advice, "\n"))
	}
}

func printFindings(console *term.Console, warnings, problems []string) {
	for _, warning := range warnings {
		console.Printf("warning: %s", warning)
	}
	for _, problem := range problems {
		console.Printf("%s", problem)
	}
}

func printDelegation(console *term.Console, d domains.Delegation) {
	printEntry(console, d)
	printFindings(console, d.Warnings, d.Problems)
	switch {
	case !d.Asked:
		console.Printf("%s is a reserved name, so nobody was asked about it.", d.Registered)
	case d.Delegated && d.Exact:
		console.Printf("The parent's servers have all of it.")
	case d.Delegated:
		console.Printf("The parent's servers have other records than these, and the delegation works.")
	}
}
