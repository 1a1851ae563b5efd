package dns

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/miekg/dns"

	"dodo/store/util/expect"
)

func TestZonesThatLeaveMemoryAnswerWithTheirChanges(t *testing.T) {
	zs := newZones(t)
	zs.maxLoaded = 3
	for round := range byte(3) {
		address := netip.AddrFrom4([4]byte{192, 0, 2, round + 1})
		for i := range 10 {
			domain := fmt.Sprintf("z%d.test", i)
			publish(t, zs, domain, Addresses("www."+domain+".", address), netip.Addr{})
		}
		for i := range 10 {
			name := fmt.Sprintf("www.z%d.test.", i)
			m := zs.answer(new(dns.Msg).SetQuestion(name, dns.TypeA))
			expect.Equal(t, name, Lines(m.Answer), Lines(Addresses(name, address)))
		}
	}
	zs.mu.RLock()
	defer zs.mu.RUnlock()
	loaded := 0
	for _, s := range zs.served {
		if s != nil {
			loaded++
		}
	}
	expect.Equal(t, "zones in memory", loaded, 3)
}
