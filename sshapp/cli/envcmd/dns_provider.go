package envcmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps/builtin/dns/provider"
	"dodo/provision/dnssync"
	"dodo/provision/domains"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
	"dodo/store/util/errs"
)

func dnsProvider(c *command.Call) *cobra.Command {
	var zone domains.Zone
	about := `Have dodo write the domain's records at its DNS host, or show what it has written
That gives wildcard certificates with no open port. dodo touches no record that it did not make.
PROVIDER none destroys the credentials, and leaves the records. The others take these on standard input:`
	for _, name := range provider.Names {
		about += "\n" + name + ": " + provider.Forms[name] + "."
	}
	return zoneVerb(&zone, command.Verb{
		Use:     "provider ENV [PROVIDER]",
		About:   about,
		Example: "dns provider home cloudflare < credentials\ndns provider home\ndns provider home none",
		Run: func(args []string) error {
			status, err := runProvider(c, zone, command.Optional(args, 0))
			if err != nil {
				return err
			}
			c.Result(status, func() {
				printProvider(c.Console, status)
				if zone.Env == "" && command.Optional(args, 0) == dnssync.None {
					c.Printf("The environments' records stay there too; `dns provider ENV` lists them.")
				}
			})
			return nil
		},
	})
}

func runProvider(c *command.Call, zone domains.Zone, name string) (dnssync.Status, error) {
	switch providers := c.Services.Providers; {
	case name == "":
		return providers.Show(c.Actor, zone)
	case name == dnssync.None:
		return providers.Unset(c.Ctx, c.Actor, zone)
	case slices.Contains(provider.Names, name):
		read := func() ([]byte, error) { return c.ReadText("the credentials", provider.MaxCredentials) }
		return providers.Set(c.Ctx, c.Actor, zone, name, read)
	}
	// The word is not repeated, as it may be a token in the wrong place.
	return dnssync.Status{}, errs.Usage.Errorf("PROVIDER is %s or none", strings.Join(provider.Names, ", ")).
		Hint("send its credentials on standard input")
}

func printProvider(console *term.Console, s dnssync.Status) {
	var made []string
	for _, record := range s.Records {
		made = append(made, record.String())
	}
	if s.Provider == dnssync.None {
		console.Printf("%s has no provider.", s.Domain)
		if len(made) > 0 {
			console.Printf("These records stay at its last one, and dodo no longer changes them:\n\n%s",
				view.Records(made))
		}
		return
	}
	console.Printf("dodo writes the records of %s at %s, in the zone %s.", s.Domain, s.Provider, s.Zone)
	if len(made) > 0 {
		console.Printf("It has made:\n\n%s\n", view.Records(made))
	}
	for _, omitted := range s.Omitted {
		console.Printf("warning: %s", omitted)
	}
	if s.Problem != "" {
		console.Printf("warning: dodo keeps trying, as the last try has failed: %s", s.Problem)
	}
	if s.Delegated {
		console.Printf("The domain is delegated to dodo, so the world sees these only once that has ended.")
	}
}
