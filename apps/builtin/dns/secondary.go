package dns

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/lookup"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const tsigFudge = 300

// tsigName leaves out what DNS would escape, as the key could then never be found.
var tsigName = regexp.MustCompile(`^[\w.+=/-]+$`)

// TSIG is the key with which secondaries sign their requests. Its algorithm is HMAC-SHA256.
type TSIG struct{ name, secret string }

// ParseTSIG reads [hmac-sha256:]NAME:BASE64, the form that dig -y takes.
func ParseTSIG(data []byte) (TSIG, error) {
	spelled, err := text.Decode(data)
	if err != nil {
		return TSIG{}, fmt.Errorf("it must hold NAME:SECRET, but %w", err)
	}
	name, secret, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(spelled), "hmac-sha256:"), ":")
	raw, err := base64.StdEncoding.DecodeString(secret)
	if _, ok := dns.IsDomainName(name); !ok || !tsigName.MatchString(name) || err != nil || len(raw) < 16 {
		return TSIG{}, errs.Invalid.Errorf("it must hold NAME:SECRET").
			Hint(`make one with: echo "dodo:$(openssl rand -base64 32)"`)
	}
	return TSIG{dns.CanonicalName(name), secret}, nil
}

// secrets is never nil, as with nil the library would check no signature.
func (k TSIG) secrets() map[string]string {
	if k.name == "" {
		return map[string]string{}
	}
	return map[string]string{k.name: k.secret}
}

// Secondaries are the servers that keep copies of all zones.
type Secondaries struct {
	Addrs []netip.AddrPort
	Key   TSIG
}

// notify tells the secondaries of a change. One that misses it finds out at its next refresh.
func (s Secondaries) notify(origin string) {
	for _, addr := range s.Addrs {
		go func() {
			client := dns.Client{TsigSecret: s.Key.secrets(), Timeout: 3 * time.Second}
			var err error
			for range 3 {
				m := new(dns.Msg).SetNotify(origin).SetTsig(s.Key.name, dns.HmacSHA256, tsigFudge, time.Now().Unix())
				_, _, err = client.Exchange(m, addr.String())
				if err == nil {
					return
				}
			}
			slog.Warn("cannot notify a secondary", "zone", origin, "secondary", addr, "error", err)
		}()
	}
}

// Lagging returns an error that names a secondary whose copy of a domain is out of date.
func (zs *Zones) Lagging(ctx context.Context, domain string) error {
	z, err := zs.find(dns.Fqdn(domain))
	if z == nil {
		return err
	}
	own, _ := z.records[0].(*dns.SOA)
	for _, addr := range zs.secondaries.Addrs {
		reply, _ := lookup.Ask(ctx, addr.String(), z.origin, dns.TypeSOA, false)
		if soas := lookup.OfType[*dns.SOA](reply, z.origin); len(soas) == 0 || soas[0].Serial < own.Serial {
			zs.secondaries.notify(z.origin)
			return errs.Unavailable.Errorf("the secondary %s does not have the latest zone of %s", addr, domain)
		}
	}
	return nil
}

// transfer sends a whole zone, also when only its changes were asked for.
func (s *Server) transfer(w dns.ResponseWriter, query *dns.Msg) {
	name := strings.ToLower(query.Question[0].Name)
	if !isSigned(w, query) {
		_ = w.WriteMsg(new(dns.Msg).SetRcode(query, dns.RcodeRefused))
		return
	}
	z := s.zones.findCatalog(name)
	if z == nil {
		z, _ = s.zones.find(name)
	}
	if z == nil || z.origin != name {
		_ = w.WriteMsg(signLike(new(dns.Msg).SetRcode(query, dns.RcodeRefused), query))
		return
	}
	if _, isTCP := w.RemoteAddr().(*net.TCPAddr); !isTCP {
		writeSOA(w, query, z) // which tells the secondary to come back over TCP
		return
	}
	envelopes := make(chan *dns.Envelope, len(z.records)+1)
	var batch []dns.RR
	size := 0
	for _, rr := range append(slices.Clone(z.records), z.records[0]) {
		size += dns.Len(rr)
		if size > 16<<10 && len(batch) > 0 {
			envelopes <- &dns.Envelope{RR: batch}
			batch, size = nil, dns.Len(rr)
		}
		batch = append(batch, rr)
	}
	envelopes <- &dns.Envelope{RR: batch}
	close(envelopes)
	_ = new(dns.Transfer).Out(w, query, envelopes) // the secondary asks again
}

func writeSOA(w dns.ResponseWriter, query *dns.Msg, z *zone) {
	m := new(dns.Msg).SetReply(query)
	m.Authoritative, m.Answer = true, z.records[:1]
	_ = w.WriteMsg(signLike(m, query)) // the secondary asks again
}

func isSigned(w dns.ResponseWriter, query *dns.Msg) bool {
	return query.IsTsig() != nil && w.TsigStatus() == nil
}

func signLike(m, query *dns.Msg) *dns.Msg {
	return m.SetTsig(query.IsTsig().Hdr.Name, query.IsTsig().Algorithm, tsigFudge, time.Now().Unix())
}
