package envcmd

import (
	"bytes"
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"dodo/provision/certificates"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store"
	"dodo/store/util/text"
)

// Cert is the noun cert.
func Cert(c *command.Call) *cobra.Command {
	return command.Noun("cert", "See and renew an environment's certificates", certList(c), certCA(c), certRenew(c))
}

var certColumns = term.Columns[certificates.Certificate]{
	Header: "DOMAIN ISSUER TRUSTED EXPIRES RENEWS LAST-ERROR",
	Row: func(c certificates.Certificate) []string {
		if c.Error != "" {
			c.Error = "next try at " + text.Stamp(c.RetryAt) + ": " + c.Error
		}
		expires := c.Expires.Format(time.DateOnly)
		return []string{c.Domain, c.Issuer, term.YesNo(c.Trusted), expires, text.When(c.Renews), c.Error}
	},
	Empty: "No certificates yet; the environment is still being created.",
}

func certList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list ENV",
		About:   "List the certificates in use, with issuer, expiry and last error",
		Example: "cert list home",
		Run: func(args []string) error {
			list, err := c.Services.Certificates.List(c.Actor, args[0])
			if err != nil {
				return err
			}
			certColumns.Result(c.Console, list)
			printCertWarnings(c, list)
			return nil
		},
	})
}

// printCertWarnings prints each once. JSON has them as fields, or leaves them to cert list.
func printCertWarnings(c *command.Call, list []certificates.Certificate) {
	printed := map[string]bool{"": true}
	for _, cert := range list {
		if !printed[cert.Warning] && !c.JSON {
			printed[cert.Warning] = true
			c.Notef("warning: %s", cert.Warning)
		}
	}
}

// warnOfLimits is for a command that has given an environment a domain.
func warnOfLimits(c *command.Call, name string) {
	env, err := c.Actor.Env(name, store.Read)
	if err != nil || c.JSON {
		return
	}
	warnings, _ := c.Services.Certificates.Warnings(env) // the command's own result matters more
	for _, warning := range warnings {
		c.Notef("warning: %s", warning)
	}
}

type caResult struct {
	PEM string `json:"pem"`
}

func certCA(c *command.Call) *cobra.Command {
	var domain string
	cmd := command.New(command.Verb{
		Use: "ca ENV",
		About: `Print the environment's own CA, in PEM
Each of its domains has one, which can vouch only for names in that domain.`,
		Example: "cert ca home > ca.pem",
		ForFile: true,
		Run: func(args []string) error {
			// An empty name would stand for the base domain.
			pem, err := c.Services.Certificates.CA(c.Actor, domains.Zone{Env: cmp.Or(args[0], " "), Domain: domain})
			if err != nil {
				return err
			}
			c.Resultf(caResult{string(pem)}, "%s", bytes.TrimSpace(pem))
			return nil
		},
	})
	cmd.Flags().StringVar(&domain, "domain", "", "only that of this domain")
	return cmd
}

func certRenew(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	return flags.Add(command.New(command.Verb{
		Use: "renew ENV",
		About: `Get new certificates now; they also renew by themselves
Let's Encrypt gives five a week for the same names, and this command leaves the last of them.`,
		Example: "cert renew home",
		Run: func(args []string) error {
			job, err := c.Services.Certificates.Renew(c.Actor, args[0], flags.Timeout)
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) {
				// The job is done, whatever has happened since.
				list, _ := c.Services.Certificates.List(c.Actor, args[0])
				certColumns.Print(c.Console, list)
			})
		},
	}))
}
