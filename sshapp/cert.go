package sshapp

import (
	"bytes"
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store/util/text"
)

func (s *session) certCommands() *cobra.Command {
	return noun("cert", "See and renew an environment's certificates", s.certList(), s.certCA(), s.certRenew())
}

var certColumns = columns[provision.Certificate]{
	header: "DOMAIN ISSUER TRUSTED EXPIRES RENEWS LAST-ERROR",
	row: func(c provision.Certificate) []string {
		if c.Error != "" {
			c.Error = "next try at " + text.Stamp(c.RetryAt) + ": " + c.Error
		}
		return []string{c.Domain, c.Issuer, yesNo(c.Trusted), c.Expires.Format(time.DateOnly), text.When(c.Renews), c.Error}
	},
	empty: "No certificates yet; the environment is still being created.",
}

func (s *session) certList() *cobra.Command {
	return verb("list ENV", "List the certificates in use, with issuer, expiry and last error", "cert list home", func(args []string) error {
		list, err := s.actor.Certificates(args[0])
		return certColumns.list(s, list, err)
	})
}

func (s *session) certCA() *cobra.Command {
	var domain string
	cmd := verb("ca ENV", "Print the environment's own CA, in PEM\nEach of its domains has one, which can vouch only for names in that domain.",
		"cert ca home > ca.pem", func(args []string) error {
			pem, err := s.actor.CA(provision.Zone{Env: cmp.Or(args[0], " "), Domain: domain})
			return s.result(map[string]string{"pem": string(pem)}, err, func() { s.printf("%s", bytes.TrimSpace(pem)) })
		})
	cmd.Flags().StringVar(&domain, "domain", "", "only that of this domain")
	return cmd
}

func (s *session) certRenew() *cobra.Command {
	var flags jobFlags
	return flags.add(verb("renew ENV", "Get new certificates now; they also renew by themselves", "cert renew home", func(args []string) error {
		job, err := s.actor.RenewCertificates(args[0], flags.options(s))
		return s.started(job, err, &flags, func(provision.Job) {
			list, _ := s.actor.Certificates(args[0]) // the job is done, whatever has happened since
			certColumns.show(s, list)
		})
	}))
}
