package setup

import (
	"net/netip"
	"strings"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestWhatNeedsConsent(t *testing.T) {
	given := proposal{inputs: inputs{domain: "example.org", publicIP: netip.MustParseAddr("192.0.2.1")}}
	found, bare := given, given
	found.addressFrom = "this machine's own"
	bare.needsK3s = true
	const noTerminal = "-"
	for name, c := range map[string]struct {
		proposal proposal
		options  Options
		typed    string
		code     errs.Code
		said     string
	}{
		"all flags":              {given, Options{}, "no", "", ""},
		"all flags, in a script": {given, Options{}, noTerminal, "", ""},
		"agreed":                 {found, Options{}, "Y", "", "192.0.2.1 (this machine's own)"},
		"declined":               {found, Options{}, "no", errs.Canceled, "nothing was changed"},
		"only Enter":             {found, Options{}, "\n", errs.Canceled, "type yes or no"},
		"in a script":            {found, Options{}, noTerminal, errs.Usage, "add --yes"},
		"with --yes":             {found, Options{Yes: true}, noTerminal, "", "going on accepts its terms"},
		"a dry run":              {found, Options{DryRun: true}, noTerminal, "", "Public address"},
		"k3s":                    {bare, Options{}, "yes", "", "Install k3s, and set dodo up like this?"},
		"k3s, in a script":       {bare, Options{}, noTerminal, errs.NotFound, "install k3s first, add --yes"},
		"k3s, with --yes":        {bare, Options{Yes: true}, noTerminal, "", "setup installs k3s " + K3sVersion},
	} {
		t.Run(name, func(t *testing.T) {
			console, screen := typing(c.typed)
			if c.typed == noTerminal {
				console.answers = nil
			}
			err := c.proposal.agree("letsencrypt", c.options, console)
			expect.Refused(t, err, c.code)
			if err != nil {
				screen.WriteString(err.Error())
			}
			if got := screen.String(); !strings.Contains(got, c.said) || c.said == "" && got != "" {
				t.Errorf("want %q, got:\n%s", c.said, got)
			}
		})
	}
}
