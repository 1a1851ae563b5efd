package main

import (
	"os"

	"github.com/spf13/pflag"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/lookup"
	"dodo/cmd/dodo/internal/flagvalue"
	"dodo/store/util/errs"
)

// defaultRate is far above what a resolver with a cache asks of one server.
const defaultRate = 500

type dnsFlags struct {
	listen, resolver, keyFile string
	secondaries               []string
	rate                      uint
}

func (d *dnsFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&d.listen, "dns-listen", "127.0.0.1:5354", "the `address` for DNS, over UDP and TCP")
	flags.UintVar(&d.rate, "dns-rate", defaultRate, "the most UDP answers a second for one network; 0 is no limit")
	flags.StringVar(&d.resolver, "dns-resolver", "",
		"the resolver that checks of domains start from, as `ip[:port]` (default: this machine's)")
	flags.StringSliceVar(&d.secondaries, "dns-secondary", nil, "a secondary name server, as `ip[:port]`; repeatable")
	flags.StringVar(&d.keyFile, "dns-transfer-key", "", "a `file` with the TSIG key for zone transfers, as NAME:SECRET")
}

func (d *dnsFlags) readResolver() (lookup.Resolver, error) {
	if d.resolver == "" {
		return "", nil
	}
	addr, err := flagvalue.NameServer("dns-resolver", d.resolver)
	if err != nil {
		return "", err
	}
	return lookup.Resolver(addr.String()), nil
}

func (d *dnsFlags) readSecondaries() (dns.Secondaries, error) {
	var secondaries dns.Secondaries
	for _, typed := range d.secondaries {
		addr, err := flagvalue.NameServer("dns-secondary", typed)
		if err != nil {
			return dns.Secondaries{}, err
		}
		secondaries.Addrs = append(secondaries.Addrs, addr)
	}
	if d.keyFile == "" && len(secondaries.Addrs) > 0 {
		return dns.Secondaries{}, errs.Invalid.Errorf(
			"--dns-secondary needs --dns-transfer-key, as no zone is transferred without a key")
	}
	if d.keyFile == "" {
		return secondaries, nil
	}
	data, err := os.ReadFile(d.keyFile)
	if err != nil {
		return dns.Secondaries{}, errs.Invalid.Errorf("--dns-transfer-key %s: %w", d.keyFile, err)
	}
	secondaries.Key, err = dns.ParseTSIG(data)
	if err != nil {
		return dns.Secondaries{}, errs.Invalid.Errorf("--dns-transfer-key %s: %w", d.keyFile, err)
	}
	return secondaries, nil
}
