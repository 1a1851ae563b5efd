package main

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"dodo/cmd/dodo/internal/flagvalue"
	"dodo/sshapp"
	"dodo/store/util/errs"
)

func TestVariablesFillInOnlyTheFlagsLeftOut(t *testing.T) {
	t.Setenv("DODO_LEFT_OUT", "variable")
	t.Setenv("DODO_GIVEN", "variable")
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	leftOut, given := flags.String("left-out", "", ""), flags.String("given", "", "")
	if err := flags.Parse([]string{"--given=flag"}); err != nil {
		t.Fatal(err)
	}
	if err := readVariables(flags); err != nil {
		t.Fatal(err)
	}
	if *leftOut != "variable" || *given != "flag" {
		t.Errorf("--left-out is %q, and --given %q", *leftOut, *given)
	}
}

func TestServeRefusesBadFlagsBeforeItOpensTheStore(t *testing.T) {
	for _, c := range []struct {
		flag, words string
	}{
		{"--log-level=loud", `--log-level: "loud" is none of`},
		{"--log-format=xml", `--log-format: "xml" is neither`},
		{"--acme-directory=http://ca.example", "--acme-directory: give an https URL"},
		{"--advertise-url=bad", "--advertise-url: "},
		{"--dns-resolver=bad", `--dns-resolver: "bad" is not an address`},
		{"--kubeconfig=missing", "--kubeconfig: open missing"},
	} {
		root := rootCommand()
		root.SetArgs([]string{"serve", "--data=/dev/null/data", c.flag})
		err := root.Execute()
		if !errors.As(err, new(runError)) || errs.CodeOf(err) != errs.Invalid {
			t.Errorf("%s: got %v, with the code %s", c.flag, err, errs.CodeOf(err))
			continue
		}
		if !strings.Contains(err.Error(), c.words) {
			t.Errorf("%s: got %q, want %q", c.flag, err, c.words)
		}
	}
}

func TestClientsAreToldAnAddressThatTheyCanReach(t *testing.T) {
	var public sshapp.Addresses
	if err := public.Set("192.0.2.1"); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		bound    string
		given    flagvalue.HostPort
		wantHost string
		wantPort int
	}{
		{"127.0.0.1", flagvalue.HostPort{}, "127.0.0.1", 2222},
		{"0.0.0.0", flagvalue.HostPort{}, "192.0.2.1", 2222},
		{"0.0.0.0", flagvalue.HostPort{Host: "cloud.example.org"}, "cloud.example.org", 2222},
		{"0.0.0.0", flagvalue.HostPort{Host: "cloud.example.org", Port: 22}, "cloud.example.org", 22},
	} {
		f := serveFlags{publicIPs: public, sshAddress: c.given}
		got := f.sshConfig(&net.TCPAddr{IP: net.ParseIP(c.bound), Port: 2222})
		if got.Host != c.wantHost || got.Port != c.wantPort {
			t.Errorf("%+v: got %s:%d", c, got.Host, got.Port)
		}
	}
}
