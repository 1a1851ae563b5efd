package apps

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestAFileNeedsItsSource(t *testing.T) {
	_, err := Parse("a.yaml", []byte("version: 1\n"))
	expect.Refused(t, err, errs.Invalid, "a.yaml:1: source is missing")
	if hint := errs.HintOf(err); hint != "add a line such as `source: hello`" {
		t.Errorf("the hint is %q", hint)
	}
}

func TestAFileReplacesItsChartsWebsitesAndPorts(t *testing.T) {
	chart := chartOf(t, "dodo.yaml", "websites: [{port: 80}]\nports: [{port: 22}]\noidc: [/back]")
	for file, want := range map[string]string{
		"":                                   "1 websites, [tcp:22], [/back]",
		"websites: []\nports: []":            "0 websites, [], []",
		"network: private":                   "1 websites, [], [/back]",
		"portsWhenPublic: [{port: 23}]":      "1 websites, [tcp:23], [/back]",
		"ports: [{protocol: udp, port: 53}]": "1 websites, [udp:53], [/back]",
		"oidc: []":                           "1 websites, [tcp:22], []",
	} {
		f := fileOf(t, file)
		websites := len(f.WebsitesWith(chart))
		got := fmt.Sprintf("%d websites, %v, %v", websites, f.PortsWith(chart), f.CallbacksWith(chart))
		_, hasSecret := f.Generated(chart)[ClientSecretKey]
		if got != want || hasSecret != strings.Contains(want, "back") {
			t.Errorf("%q has %s, and a client secret: %v", file, got, hasSecret)
		}
	}
}

var wikiSites = []store.Site{{Host: "home.test", Path: "/wiki"}}

func TestAccessComesFromTheFileAndThenTheChart(t *testing.T) {
	chart := chartOf(t, "dodo.yaml", "auth: required\nsessions: {signOut: /logout}")
	for file, want := range map[string]store.Access{
		"":                            {Auth: store.AuthRequired, Sites: wikiSites},
		"auth: off":                   {},
		"auth: off\nnetwork: private": {Private: true, Sites: wikiSites},
		"groups: [b, a, b]\nauthExempt: [api/*]": {
			Auth: store.AuthRequired, Sites: wikiSites, Groups: []string{"a", "b"}, Exempt: []string{"/api"},
		},
		"auth: off\noidc: [/back, 'http://localhost:8000/']": {
			Callbacks: []string{"https://home.test/wiki/back", "http://localhost:8000/"}, SignOut: "/logout",
		},
	} {
		if got, err := fileOf(t, file).Access(chart, wikiSites); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", file, got, err)
		}
	}
}

func TestAccessThatWouldNotHoldIsRefusedAtItsLine(t *testing.T) {
	chart := chartOf(t)
	for file, reason := range map[string]string{
		"network: secret":                  "a.yaml:2: the network is either public or private",
		"auth: maybe":                      "a.yaml:2: auth is required, optional or off",
		"authExempt:\n- /api\n- /a/..":     `a.yaml:4: "/a/.." cannot be exempt`,
		"oidc: ['http://wiki.test/back']":  "is no callback",
		"oidc: ['https://wiki.test/#top']": "is no callback",
		"groups: [crew]":                   "a.yaml:2: groups count only where visitors sign in; " + GroupsHint,
	} {
		_, err := fileOf(t, file).Access(chart, wikiSites)
		expect.Refused(t, err, errs.Invalid, reason)
	}
	_, err := fileOf(t, "auth: required").Access(chart, nil)
	expect.Refused(t, err, errs.Invalid, "in front of websites, and the app has none")
}

func TestWhereAWebsiteIs(t *testing.T) {
	for _, c := range []struct {
		website      Website
		private      bool
		want, reason string
	}{
		{Website{}, false, "wiki.home.test/", ""},
		{Website{Subdomain: "Docs", Path: "a//b/"}, true, "docs.p.home.test/a/b", ""},
		{Website{Subdomain: "@"}, false, "home.test/", ""},
		{Website{Host: "WWW.shop.test."}, false, "www.shop.test/", ""},
		{Website{Host: "shop.test"}, false, "shop.test/", ""},
		{Website{Host: "a.p.shop.test"}, true, "a.p.shop.test/", ""},
		{Website{Host: "myshop.test"}, true, "myshop.test/", ""},
		{Website{Host: "https://Bücher.example/"}, false, "xn--bcher-kva.example/", ""},
		{Website{Host: "*.customer.example"}, false, "*.customer.example/", ""},
		{Website{Subdomain: "a.b"}, true, "a.b.p.home.test/", ""},
		{Website{Subdomain: "pr--12"}, false, "pr--12.home.test/", ""},
		{Website{Host: "shop"}, false, "", "not a whole host name; give it with its domain, as in shop.home.test"},
		{Website{Host: "*.co.uk"}, false, "", "not a whole host name"},
		{Website{Host: "192.0.2.1"}, false, "", "is an address"},
		{Website{Host: "a.*.example"}, false, "", "only the first may be *"},
		{Website{Host: "a.example:8443"}, false, "", "leave out any port"},
		{Website{Host: "a`b.example"}, false, "", "is not a host name"},
		{Website{Subdomain: "x.portal"}, false, "", "reserved for dodo itself"},
		{Website{Host: "a.home.test", Subdomain: "a"}, false, "", "either a host or a subdomain"},
		{Website{Subdomain: "@"}, true, "", "needs a name below p.home.test"},
		{Website{Subdomain: "a.p"}, false, "", "is a private name"},
		{Website{Subdomain: "portal"}, false, "", "reserved for dodo itself"},
		{Website{Path: "/a b"}, false, "", "may hold only letters"},
	} {
		got, err := c.website.Address("wiki", []string{"home.test", "shop.test"}, c.private)
		if c.reason != "" {
			expect.Refused(t, err, errs.Invalid, c.reason)
		} else if err != nil || got.Host+got.Path != c.want {
			t.Errorf("%+v is at %+v, %v", c.website, got, err)
		}
	}
}

func TestPublishedPorts(t *testing.T) {
	for typed, want := range map[string]string{"TCP:5432": "tcp:5432", "udp:dns:53": "udp:dns:53"} {
		if got, err := ParsePublished(typed); err != nil || got.String() != want {
			t.Errorf("%s is %s, %v", typed, got, err)
		}
	}
	for _, typed := range []string{"5432", "tcp:", "sctp:9"} {
		_, err := ParsePublished(typed)
		expect.Refused(t, err, errs.Invalid, "is not a port to publish")
	}
}

func TestNames(t *testing.T) {
	expect.Must(t, CheckName("app", "my-wiki2"))
	expect.Must(t, CheckName("user", "dodo"))
	for name, reason := range map[string]string{
		strings.Repeat("a", 41): "the limit is 40",
		"portal":                "reserved for dodo itself",
		"dodo-wiki":             "every name that starts with dodo-",
		"My  Wiki!":             `such as "my-wiki"`,
		"a--b":                  "single hyphens",
		"":                      "is not valid",
	} {
		expect.Refused(t, CheckName("app", name), errs.Invalid, reason)
	}
}
