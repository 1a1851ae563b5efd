package dns

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/netip"
	"regexp"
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
	origin := dns.Fqdn(domain)
	z, err := zs.find(nameOf(origin))
	if z == nil {
		return err
	}
	serial := z.Serial()
	for _, addr := range zs.secondaries.Addrs {
		reply, _ := lookup.Ask(ctx, addr.String(), origin, dns.TypeSOA, false)
		if soas := lookup.OfType[*dns.SOA](reply, origin); len(soas) == 0 || soas[0].Serial < serial {
			zs.secondaries.notify(origin)
			return errs.Unavailable.Errorf("the secondary %s does not have the latest zone of %s", addr, domain)
		}
	}
	return nil
}

func isSigned(w dns.ResponseWriter, query *dns.Msg) bool {
	return query.IsTsig() != nil && w.TsigStatus() == nil
}

func signLike(m, query *dns.Msg) *dns.Msg {
	return m.SetTsig(query.IsTsig().Hdr.Name, query.IsTsig().Algorithm, tsigFudge, time.Now().Unix())
}
