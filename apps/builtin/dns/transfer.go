package dns

import (
	"iter"
	"log/slog"
	"net"
	"strings"

	"github.com/miekg/dns"
)

// envelopeSize keeps each message of a transfer well below the 64 KiB that TCP allows it.
const envelopeSize = 16 << 10

func isTransfer(kind uint16) bool { return kind == dns.TypeAXFR || kind == dns.TypeIXFR }

// transfer sends a whole zone, also when only its changes were asked for.
func (s *Server) transfer(w dns.ResponseWriter, query *dns.Msg) {
	if !isSigned(w, query) {
		_ = w.WriteMsg(new(dns.Msg).SetRcode(query, dns.RcodeRefused))
		return
	}
	records := s.zones.whole(strings.ToLower(query.Question[0].Name))
	if records == nil {
		_ = w.WriteMsg(signLike(new(dns.Msg).SetRcode(query, dns.RcodeRefused), query))
		return
	}
	_, isTCP := w.RemoteAddr().(*net.TCPAddr)
	var soa dns.RR
	out := envelopes{w: w, query: query}
	for rr, err := range records {
		if err != nil {
			slog.Error("cannot transfer a zone", "zone", query.Question[0].Name, "error", err)
			return
		}
		if !isTCP {
			writeSOA(w, query, rr) // which tells the secondary to come back over TCP
			return
		}
		if soa == nil {
			soa = rr
		}
		if err := out.add(rr); err != nil {
			return // the secondary asks again
		}
	}
	if err := out.add(soa); err == nil {
		_ = out.flush()
	}
}

// whole returns the records of the zone that has a lower-case origin, its SOA first, or nil if there is none.
func (zs *Zones) whole(origin string) iter.Seq2[dns.RR, error] {
	if catalog := zs.findCatalog(origin); catalog != nil {
		return func(yield func(dns.RR, error) bool) {
			for _, rr := range catalog {
				if !yield(rr, nil) {
					return
				}
			}
		}
	}
	if z, _ := zs.find(nameOf(origin)); z != nil {
		return z.Records()
	}
	return nil
}

// envelopes gathers a transfer's records into messages.
type envelopes struct {
	w       dns.ResponseWriter
	query   *dns.Msg
	records []dns.RR
	size    int
}

func (e *envelopes) add(rr dns.RR) error {
	if e.size+dns.Len(rr) > envelopeSize && len(e.records) > 0 {
		if err := e.flush(); err != nil {
			return err
		}
	}
	e.records, e.size = append(e.records, rr), e.size+dns.Len(rr)
	return nil
}

func (e *envelopes) flush() error {
	one := make(chan *dns.Envelope, 1)
	one <- &dns.Envelope{RR: e.records}
	close(one)
	e.records, e.size = nil, 0
	return new(dns.Transfer).Out(e.w, e.query, one)
}

func writeSOA(w dns.ResponseWriter, query *dns.Msg, soa dns.RR) {
	m := new(dns.Msg).SetReply(query)
	m.Authoritative, m.Answer = true, []dns.RR{soa}
	_ = w.WriteMsg(signLike(m, query)) // the secondary asks again
}
