package provider

import (
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/provider/providertest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var webAPIs = []string{"cloudflare", "route53", "porkbun"}

// eachAPI runs one test against each provider's web API, with a zone a.test that has the user's own records.
func eachAPI(t *testing.T, test func(t *testing.T, api *providertest.API, open func(secret string) Provider)) {
	t.Parallel()
	for _, name := range webAPIs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			api := &providertest.API{Zone: "a.test"}
			for _, line := range theirs {
				expect.Must(t, api.Enter(strings.Replace(line, " ", ". 3600 ", 1), false))
			}
			server := httptest.NewServer(api.Handler(name))
			t.Cleanup(server.Close)
			test(t, api, func(secret string) Provider {
				c, err := ReadCredentials(name, []byte(providertest.Credentials(name, secret, server.URL)))
				expect.Must(t, err)
				p, err := Open(name, c, new(net.Dialer).DialContext)
				expect.Must(t, err)
				return p
			})
		})
	}
}

var theirs = []string{
	"a.test MX 10 mail.a.test.", `a.test TXT "v=spf1 mx -all"`, "mail.a.test A 192.0.2.25",
	"mail.a.test SSHFP 4 2 0A1B", "www.a.test CNAME pages.example.net.",
}

func records(t *testing.T, lines ...string) (list []Record) {
	t.Helper()
	parsed, err := dns.FromLines(lines)
	expect.Must(t, err)
	for _, rr := range parsed {
		list = append(list, fromRR(rr))
	}
	return list
}

func TestEveryTypeComesBackAsItWasWrittenAndGoesAlone(t *testing.T) {
	eachAPI(t, func(t *testing.T, api *providertest.API, open func(string) Provider) {
		p := open(providertest.Secret)
		zone, err := p.FindZone(t.Context(), "home.a.test")
		expect.Must(t, err)
		expect.Equal(t, "the zone", zone.Name, "a.test")
		mine := records(t, "a.test. 300 A 192.0.2.1", "*.home.a.test. 300 AAAA 2001:db8::1",
			"a.test. 3600 MX 20 Backup.a.test.", "none.a.test. 300 MX 0 .", `a.test. 3600 TXT "ends in a dot."`,
			`long.a.test. 0 TXT "`+strings.Repeat("k; ", 130)+`x"`, "x.a.test. 300 CNAME y.example.net.",
			"_sip._tcp.a.test. 300 SRV 1 2 5060 sip.a.test.", `a.test. 300 CAA 0 issue "letsencrypt.org"`)
		for _, r := range mine {
			expect.Must(t, p.Add(t.Context(), zone, r))
		}
		have, err := p.List(t.Context(), zone)
		expect.Must(t, err)
		expect.Equal(t, "records over all pages", len(have), len(mine)+len(theirs))
		for _, r := range mine {
			i := slices.IndexFunc(have, r.Same)
			if i < 0 {
				t.Fatalf("%s is not among %v", r, have)
			}
			expect.Must(t, p.Remove(t.Context(), zone, have[i]))
		}
		expect.Equal(t, "what is left", api.Lines(), theirs)
	})
}

func TestCredentialsWithTooFewRightsAreRefusedWithWhatTheyNeed(t *testing.T) {
	eachAPI(t, func(t *testing.T, api *providertest.API, open func(string) Provider) {
		for _, secret := range []string{providertest.ReadOnly, "wr0ng-s3cr3t"} {
			p := open(secret)
			zone, err := p.FindZone(t.Context(), "a.test")
			if err == nil {
				err = p.Add(t.Context(), zone, Record{Name: "x.a.test", Type: "A", Value: "192.0.2.1", TTL: 300})
			}
			expect.Refused(t, err, errs.Denied, "refuses")
			if errs.HintOf(err) == "" || regexp.MustCompile("s3cr3t|AKID").MatchString(err.Error()) {
				t.Errorf("the error has no hint, or has the key: %v", err)
			}
		}
		if _, err := open(providertest.Secret).FindZone(t.Context(), "b.test"); errs.HintOf(err) == "" {
			t.Errorf("another's domain gives %v", err)
		}
		expect.Equal(t, "the zone", api.Lines(), theirs)
	})
}

func TestAShortRateLimitIsWaitedOutAndALongOneIsNamed(t *testing.T) {
	eachAPI(t, func(t *testing.T, api *providertest.API, open func(string) Provider) {
		p := open(providertest.Secret)
		api.Throttle(1, "")
		zone, err := p.FindZone(t.Context(), "a.test")
		expect.Must(t, err)
		api.Throttle(2, "300")
		_, err = p.List(t.Context(), zone)
		expect.Refused(t, err, errs.Limit, "takes no more requests")
		limit, _ := errors.AsType[*LimitError](err)
		expect.Equal(t, "the pause", time.Until(limit.Until).Round(time.Minute), 5*time.Minute)
	})
}

func TestAPlanTouchesOnlyWhatDodoHasMade(t *testing.T) {
	const (
		old, now = "h.a.test. 300 A 192.0.2.1", "h.a.test. 300 A 192.0.2.2"
		alias    = "h.a.test. 300 CNAME b.test."
		text     = `h.a.test. 300 TXT "mine"`
	)
	for name, c := range map[string]struct {
		wanted, made, have []string
		want               string
	}{
		"a new address": {[]string{now}, []string{old}, []string{old},
			"add A 192.0.2.2 300, remove A 192.0.2.1 300"},
		"their address":    {[]string{now}, nil, []string{old}, "blocked by A 192.0.2.1 300"},
		"their AAAA":       {[]string{now}, nil, []string{"h.a.test. 9 AAAA ::1"}, "blocked by AAAA ::1 9"},
		"their same":       {[]string{old}, nil, []string{old}, ""},
		"theirs, unwanted": {nil, nil, []string{old}, ""},
		"mine, edited":     {[]string{old}, []string{old}, []string{now}, "blocked by A 192.0.2.2 300"},
		"their alias":      {[]string{text}, nil, []string{alias}, "blocked by CNAME b.test. 300"},
		"their subzone": {[]string{"*." + now}, nil, []string{"h.a.test. 9 NS b.test."},
			"blocked by NS b.test. 9"},
		"beside their text": {[]string{text}, nil, []string{`h.a.test. 77 TXT "theirs"`}, "add TXT mine 77"},
		"mine to an alias": {[]string{alias}, []string{old}, []string{old},
			"clear A 192.0.2.1 300, add CNAME b.test. 300"},
		"another TTL": {[]string{"h.a.test. 60 A 192.0.2.1"}, []string{old}, []string{old},
			"clear A 192.0.2.1 300, add A 192.0.2.1 60"},
		"the provider's own TTL": {[]string{old}, []string{old}, []string{"h.a.test. 600 A 192.0.2.1"}, ""},
	} {
		plan := NewPlan("a.test", records(t, c.wanted...), records(t, c.made...), records(t, c.have...))
		var got []string
		note := func(verb string, list ...Record) {
			for _, r := range list {
				got = append(got, fmt.Sprint(verb, " ", r.Type, " ", r.Value, " ", r.TTL))
			}
		}
		note("clear", plan.Clear...)
		note("add", plan.Add...)
		note("remove", plan.Remove...)
		for _, conflict := range plan.Conflicts {
			note("blocked by", conflict.Obstacle)
		}
		expect.Equal(t, name, strings.Join(got, ", "), c.want)
	}
}

func TestANewAddressKeepsTheProxyThatTheUserTurnedOn(t *testing.T) {
	old, now := records(t, "h.a.test. 300 A 192.0.2.1"), records(t, "h.a.test. 300 A 192.0.2.2")
	have := slices.Clone(old)
	have[0].proxied = true
	expect.Equal(t, "proxied", NewPlan("a.test", now, old, have).Add[0].proxied, true)
}
