package setup

import (
	"fmt"
	"net/netip"
	"strings"

	"dodo/apps/builtin/dns"
	"dodo/cmd/dodo/internal/flagvalue"
	"dodo/store"
)

// plan is what the service is to become. Making it changes nothing.
type plan struct {
	inputs
	settings    *settings
	nameServers dns.Servers
}

func makePlan(m machine, in inputs) (plan, error) {
	s, err := readSettings(m.path(SettingsPath))
	if err != nil {
		return plan{}, err
	}
	mergeInputs(s, in)
	// A service that has lost its store still has it open, and can make a backup until it is stopped.
	if err := store.CheckNotLost(m.dataFolder(s)); err != nil {
		return plan{}, err
	}
	secondaries, err := readSecondaries(s)
	if err != nil {
		return plan{}, fmt.Errorf("%s: %w", m.path(SettingsPath), err)
	}
	here, err := findNetwork(in.publicIP)
	if err != nil {
		return plan{}, err
	}
	chosen := here.chooseListeners(s)
	if err := checkFree(chosen); err != nil {
		return plan{}, err
	}
	nameServers := dns.Servers{Public: []netip.Addr{in.publicIP}, Secondaries: secondaries}
	return plan{inputs: in, settings: s, nameServers: nameServers}, nil
}

// mergeInputs has the flags' values replace those in the settings. All else there stays.
func mergeInputs(s *settings, in inputs) {
	before, err := netip.ParseAddr(s.get("PUBLIC_IP"))
	if err == nil && before != in.publicIP {
		s.forgetAddress(before)
	}
	s.set("BASE_DOMAIN", in.domain)
	s.set("PUBLIC_IP", in.publicIP.String())
	if in.email != "" {
		s.set("ACME_EMAIL", in.email)
	}
	s.suggest("ACME_DIRECTORY", "letsencrypt")
	if s.get("DATA") == "" {
		s.set("DATA", DataPath)
	}
}

func readSecondaries(s *settings) ([]netip.Addr, error) {
	var secondaries []netip.Addr
	for typed := range strings.FieldsSeq(strings.ReplaceAll(s.get("DNS_SECONDARY"), ",", " ")) {
		addr, err := flagvalue.NameServer("dns-secondary", typed)
		if err != nil {
			return nil, err
		}
		secondaries = append(secondaries, addr.Addr())
	}
	return secondaries, nil
}
