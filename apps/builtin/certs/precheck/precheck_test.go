package precheck

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path"
	"strings"
	"syscall"
	"testing"

	"dodo/apps/builtin/dns/lookup"
	"dodo/apps/builtin/dns/lookup/lookuptest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestACAARecordIsReadAsACADoes(t *testing.T) {
	resolver := lookuptest.Start(t)
	world := &lookup.World{Resolver: lookup.Resolver(resolver.Address)}
	const other, own = `a.test. CAA 0 issue "other.test"`, `a.test. CAA 0 issue "CA.test"`
	for _, c := range []struct {
		host, refusal string
		records       []string
	}{
		{"x.y.a.test", "", nil},
		{"x.y.a.test", "", []string{other, own}},
		{"x.y.a.test", other + ` does not allow the CA to issue by HTTP-01; add: a.test. CAA 0 issue "ca.test"`,
			[]string{other}},
		{"x.y.a.test", "", []string{other, `y.a.test. CAA 0 iodef "mailto:a@a.test"`}},
		{"x.a.test", `b.test. CAA 0 issue ";"`, []string{own, "x.a.test. CNAME b.test.", `b.test. CAA 0 issue ";"`}},
		{"x.a.test", "", []string{own, `a.test. CAA 0 issuewild ";"`}},
		{"*.a.test", `add: a.test. CAA 0 issuewild "ca.test"`, []string{own, `a.test. CAA 0 issuewild ";"`}},
		{"a.test", "by HTTP-01", []string{`a.test. CAA 0 issue "ca.test; validationmethods=dns-01"`}},
		{"a.test", "", []string{`a.test. CAA 0 issue "ca.test; validationmethods=dns-01,http-01"`}},
		{"a.test", "forbids every CA", []string{own, `a.test. CAA 128 future "x"`}},
	} {
		resolver.Set(c.records...)
		err := CAA(t.Context(), world, c.host, CA{Identities: []string{"ca.test"}, Challenge: "http-01"})
		if c.refusal != "" {
			expect.Refused(t, err, errs.Conflict, c.refusal)
		} else if err != nil {
			t.Errorf("%s with %v: %v", c.host, c.records, err)
		}
	}
}

func answer(token string) (string, error) { return token + ".thumbprint", nil }

// What can be at an address.
var (
	dodo http.HandlerFunc = func(w http.ResponseWriter, r *http.Request) {
		want, _ := answer(path.Base(r.URL.Path))
		_, _ = fmt.Fprint(w, want)
	}
	toHTTPS http.HandlerFunc = func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://"+r.Host+r.URL.Path, http.StatusMovedPermanently)
	}
	elsewhere                  = http.RedirectHandler("http://b.test/", http.StatusFound)
	page      http.HandlerFunc = func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "Router login") }
	shield    http.HandlerFunc = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cf-Ray", "1")
		w.WriteHeader(http.StatusForbidden)
	}
)

type network map[string]http.Handler

// dial reaches the handlers, and finds all other ports closed. It has no IPv6.
func (n network) dial(t *testing.T) func(context.Context, netip.AddrPort) (net.Conn, error) {
	listening := map[string]string{}
	for address, handler := range n {
		server := httptest.NewUnstartedServer(handler)
		if strings.HasSuffix(address, ":443") {
			server.StartTLS()
		} else {
			server.Start()
		}
		t.Cleanup(server.Close)
		listening[address] = server.Listener.Addr().String()
	}
	return func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
		if address, ok := listening[to.String()]; ok {
			return net.Dial("tcp", address)
		}
		if to.Addr().Is6() {
			return nil, syscall.ENETUNREACH
		}
		return nil, syscall.ECONNREFUSED
	}
}

func TestATryTellsTheCausesApart(t *testing.T) {
	const own, other, six = "192.0.2.1", "192.0.2.9", "2001:db8::9"
	for name, c := range map[string]struct {
		addresses string
		network   network
		behindNAT bool
		reach     store.Reach
		problem   string
	}{
		"all is well":         {own, network{own + ":80": dodo}, false, store.ReachHTTP, ""},
		"a redirect to HTTPS": {own, network{own + ":80": toHTTPS, own + ":443": dodo}, false, store.ReachHTTP, ""},
		"port 80 closed":      {own, nil, false, "", "A 192.0.2.1 is right, but port 80 there does not lead to dodo"},
		"only 443 forwarded":  {own, network{own + ":443": dodo}, true, "", "open port 80"},
		"no hairpin":          {own, nil, true, store.ReachUntested, ""},
		"the router's page":   {own, network{own + ":80": page, own + ":443": page}, true, store.ReachUntested, ""},
		"a stale AAAA":        {own + " " + six, network{own + ":80": dodo}, false, "", "AAAA 2001:db8::9 does"},
		"a second A":          {own + " " + other, network{own + ":80": dodo}, false, "", "; remove that record"},
		"the old server":      {other, network{other + ":80": page}, false, "", "page); change it to 192.0.2.1"},
		"a redirect away":     {other, network{other + ":80": elsewhere}, false, "", "the status 302"},
		"a proxy":             {other + " " + six, network{other + ":80": dodo}, false, store.ReachHTTP, ""},
		"a shield":            {other + " " + six, network{other + ":80": shield}, false, store.ReachProxy, "proxy"},
	} {
		found := Addresses{Owner: "a.test"}
		for word := range strings.FieldsSeq(c.addresses) {
			found.IPs = append(found.IPs, netip.MustParseAddr(word))
		}
		site := Site{
			Host: "a.test", Ingress: []netip.Addr{netip.MustParseAddr(own)}, Answer: answer, Dial: c.network.dial(t),
			IsLocal: func(netip.Addr) bool { return !c.behindNAT },
		}
		reach, err := site.Try(t.Context(), found)
		if reach != c.reach || (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%s gives %q, %v", name, reach, err)
		}
	}
}
