package setup

import (
	"net/netip"
	"testing"

	"dodo/store/util/expect"
)

func TestTheReportSaysWhenARegistryRefusesTheRecords(t *testing.T) {
	var r report
	r.plan.domain, r.plan.nameServers.Public = "example.de", []netip.Addr{netip.MustParseAddr("192.0.2.1")}
	expect.Contains(t, r.domainStep(), "The registry of .de refuses", "ns-dodo.example.de. A 192.0.2.1")
}
