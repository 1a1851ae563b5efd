package apps

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Website is an address at which a port of an app answers over HTTPS.
type Website struct {
	// Subdomain is the app's name unless it or Host is given; "@" is the domain itself. It may hold AppPlaceholder.
	Subdomain string `yaml:"subdomain,omitempty"`
	Host      string `yaml:"host,omitempty"`
	Path      string `yaml:"path,omitempty"`
	// StripPrefix takes Path off a request before the app sees it.
	StripPrefix bool `yaml:"stripPrefix,omitempty"`
	// Service and Port, a number or a name, may be left out where there is no doubt.
	Service string `yaml:"service,omitempty"`
	Port    Port   `yaml:"port,omitempty"`
	// RedirectFrom are further hosts, whose visitors are sent here.
	RedirectFrom []string `yaml:"redirectFrom,omitempty"`
}

// Address is where a website is.
type Address struct{ Host, Path string }

var (
	labelForm = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	pathForm  = regexp.MustCompile(`^[\w./~@-]{1,200}$`)
)

// maxHost leaves room for a CA's label in a name of 253 characters.
const maxHost = 253 - len("_acme-challenge.")

// Address places the website of an app: at its Host, or else in the first of some domains.
func (w Website) Address(app string, domains []string, private bool) (Address, error) {
	host, err := w.host(app, domains[0])
	if err != nil {
		return Address{}, err
	}
	a := Address{Path: path.Clean("/" + w.Path)}
	a.Host, err = PlaceHost(host, domains, private)
	if err != nil {
		return a, err
	}
	if !pathForm.MatchString(a.Path) {
		return a, errs.Invalid.Errorf("the path %q may hold only letters, digits and . / _ ~ @ -", w.Path)
	}
	return a, nil
}

func (w Website) host(app, domain string) (string, error) {
	switch {
	case w.Host != "" && w.Subdomain != "":
		return "", errs.Invalid.Errorf("a website has either a host or a subdomain").Hint("leave one out")
	case w.Host != "":
		return w.Host, nil
	case w.Subdomain == "@":
		return domain, nil
	}
	return strings.ReplaceAll(cmp.Or(w.Subdomain, app), AppPlaceholder, app) + "." + domain, nil
}

// PlaceHost checks a host name, and returns it as DNS spells it. In one of the domains, a private one goes below p.
func PlaceHost(typed string, domains []string, private bool) (string, error) {
	host, err := readHost(typed)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(domains, func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) })
	switch {
	case i < 0:
		return host, checkOutside(host, domains[0])
	case host == domains[i] && private:
		return "", errs.Invalid.Errorf("a private website needs a name below p.%s", host).
			Hint("give one with --subdomain")
	case host == domains[i]:
		return host, nil
	}
	name, domain := strings.TrimSuffix(host, "."+domains[i]), domains[i]
	if private {
		name, domain = strings.TrimSuffix(name, ".p"), "p."+domain
	}
	host = name + "." + domain
	switch {
	case strings.HasSuffix(name, ".p"):
		return "", errs.Invalid.Errorf("%s is a private name", host).
			Hint("use --network private, or another --subdomain")
	case IsReserved(name[strings.LastIndex(name, ".")+1:]):
		return "", errs.Invalid.Errorf("%s is reserved for dodo itself", host).Hint("choose another subdomain")
	case strings.Contains(name, "."):
		return host, checkLength(host)
	}
	return host, nil
}

// readHost takes a name in any script, and as it is copied from a browser.
func readHost(typed string) (string, error) {
	host := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(typed), "https://"), "http://")
	host = strings.TrimSuffix(host, "/")
	if strings.ContainsAny(host, ":/") {
		return "", errs.Invalid.Errorf("%q is not a host name", text.Shorten(typed, 80)).
			Hint("leave out any port, as websites are at 443, and give a path with --path")
	}
	labels := strings.Split(strings.TrimSuffix(host, "."), ".")
	for i, label := range labels {
		if labelForm.MatchString(label) || i == 0 && label == "*" {
			continue
		}
		ascii, err := idna.Lookup.ToASCII(label)
		if err != nil || !labelForm.MatchString(ascii) {
			return "", errs.Invalid.Errorf("%q is not a host name", text.Shorten(typed, 80)).
				Hint("use labels of letters, digits and hyphens, with dots between them; only the first may be *")
		}
		labels[i] = ascii
	}
	return strings.Join(labels, "."), nil
}

// checkOutside refuses a name that nobody can hold.
func checkOutside(host, domain string) error {
	name := strings.TrimPrefix(host, "*.")
	suffix, isRegistry := publicsuffix.PublicSuffix(name)
	switch {
	case strings.Trim(name[strings.LastIndex(name, ".")+1:], "0123456789") == "":
		return errs.Invalid.Errorf("%s is an address, and a website needs a name", host).
			Hint("use one such as www.%s", domain)
	case name == suffix && (isRegistry || !strings.Contains(name, ".")):
		return errs.Invalid.Errorf("%s is not a whole host name", host).
			Hint("give it with its domain, as in %s.%s", host, domain)
	}
	return checkLength(host)
}

func checkLength(host string) error {
	if len(host) > maxHost {
		return errs.Limit.Errorf("the host name has %d characters, and the limit is %d", len(host), maxHost).
			Hint("choose a shorter one")
	}
	return nil
}
