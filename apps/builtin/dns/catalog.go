package dns

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strings"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/zone"
	"dodo/store"
)

// A catalog zone (RFC 9432) lists dodo's zones, so that a secondary adds and removes them by itself. It names every
// environment's domain, so only a holder of the transfer key gets it.

const catalogSerials store.Table[uint32] = "catalog"

// CatalogName is that of a server's catalog zone. No resolver ever asks for a name under invalid.
func CatalogName(base string) string { return "catalog." + base + ".invalid" }

// ServeCatalog offers the catalog zone to secondaries, if there is a transfer key.
func (zs *Zones) ServeCatalog(tx *store.Tx, base string) {
	if zs.secondaries.Key == (TSIG{}) {
		return
	}
	origin := dns.Fqdn(CatalogName(base))
	zs.catalog.Store(&origin)
	zs.catalogChanged(tx) // zones may have come and gone without a key, or in a restore
}

func (zs *Zones) catalogChanged(tx *store.Tx) {
	origin := zs.catalog.Load()
	if origin == nil {
		return
	}
	serial, _ := catalogSerials.Get(tx, "serial")
	catalogSerials.Put(tx, "serial", max(serial+1, uint32(zs.now().Unix())))
	tx.AfterCommit(func() { zs.secondaries.notify(*origin) })
}

// findCatalog returns the catalog zone's records, if a lower-case name is its origin.
func (zs *Zones) findCatalog(name string) (records []dns.RR) {
	if origin := zs.catalog.Load(); origin == nil || *origin != name {
		return nil
	}
	err := zs.store.View(func(tx *store.Tx) error {
		serial, _ := catalogSerials.Get(tx, "serial")
		records = []dns.RR{
			&dns.SOA{
				Hdr: zone.Header(name, dns.TypeSOA, 0), Ns: "invalid.", Mbox: "invalid.",
				Serial: serial, Refresh: 3600, Retry: 600, Expire: math.MaxInt32 - 1,
			},
			&dns.NS{Hdr: zone.Header(name, dns.TypeNS, 0), Ns: "invalid."},
			&dns.TXT{Hdr: zone.Header("version."+name, dns.TypeTXT, 0), Txt: []string{"2"}},
		}
		for _, member := range table.Keys(tx, "") {
			owner := fmt.Sprintf("%.8x.zones.%s", sha256.Sum256([]byte(member)), name)
			records = append(records, &dns.PTR{Hdr: zone.Header(owner, dns.TypePTR, 0), Ptr: member})
		}
		return nil
	})
	if err != nil {
		return nil
	}
	return records
}

// answerCatalog answers the question with which a secondary checks its copy of the catalog, and reports whether that
// was asked.
func (s *Server) answerCatalog(w dns.ResponseWriter, query *dns.Msg) bool {
	if len(query.Question) != 1 || query.Question[0].Qtype != dns.TypeSOA || !isSigned(w, query) {
		return false
	}
	records := s.zones.findCatalog(strings.ToLower(query.Question[0].Name))
	if records != nil {
		writeSOA(w, query, records[0])
	}
	return records != nil
}
