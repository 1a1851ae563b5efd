package envcmd

import (
	"github.com/spf13/cobra"

	"dodo/provision/domains"
	"dodo/sshapp/cli/command"
)

func dnsDS(c *command.Call) *cobra.Command {
	var zone domains.Zone
	return zoneVerb(&zone, command.Verb{
		Use:     "ds ENV",
		About:   "Print the DS record by which the parent zone vouches for this one",
		Example: "dns ds home",
		ForFile: true,
		Run: func([]string) error {
			ds, err := c.Services.DNS.DS(c.Actor, zone)
			if err != nil {
				return err
			}
			c.Resultf(ds, "%s", ds.Record)
			return nil
		},
	})
}

func dnsRollover(c *command.Call) *cobra.Command {
	var zone domains.Zone
	return zoneVerb(&zone, command.Verb{
		Use: "rollover ENV",
		About: `Change the zone's DNSSEC key, with no moment at which it fails to validate
dodo takes each step by itself once caches allow. dns check says when to replace the DS at a registrar.`,
		Example: "dns rollover home",
		Run: func([]string) error {
			rollover, err := c.Services.DNS.Rollover(c.Ctx, c.Actor, zone)
			if err != nil {
				return err
			}
			c.Resultf(rollover, "%s", rollover.State)
			return nil
		},
	})
}
