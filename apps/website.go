package apps

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"dodo/store/util/errs"
)

// Website is an address at which a port of an app answers over HTTPS.
type Website struct {
	// Subdomain is the app's name unless it or Host is given; "@" is the domain itself.
	Subdomain string `yaml:"subdomain,omitempty"`
	Host      string `yaml:"host,omitempty"`
	Path      string `yaml:"path,omitempty"`
	// StripPrefix takes Path off a request before the app sees it.
	StripPrefix bool `yaml:"stripPrefix,omitempty"`
	// Service and Port, a number or a name, may be left out where there is no doubt.
	Service string `yaml:"service,omitempty"`
	Port    Port   `yaml:"port,omitempty"`
}

// Address is where a website is.
type Address struct{ Host, Path string }

var (
	labelForm = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	pathForm  = regexp.MustCompile(`^[\w./~@-]{1,200}$`)
)

// Address places the website of an app in the first of some domains, or in the one that its Host names.
func (w Website) Address(app string, domains []string, private bool) (Address, error) {
	label, domain, err := w.place(app, domains)
	if err != nil {
		return Address{}, err
	}
	if private {
		label, domain = strings.TrimSuffix(label, ".p"), "p."+domain
	}
	a := Address{Host: label + "." + domain, Path: path.Clean("/" + w.Path)}
	switch {
	case label == "@" && private:
		return a, errs.Invalid.Errorf("a private website needs a name below %s", domain).
			Hint("give one with --subdomain")
	case strings.HasSuffix(label, ".p"):
		return a, errs.Invalid.Errorf("%s is a private name", a.Host).
			Hint("use --network private, or another --subdomain")
	case label == "@":
		a.Host = domain
	case IsReserved(label):
		return a, errs.Invalid.Errorf("%s is reserved for dodo itself", a.Host).Hint("choose another subdomain")
	case !labelForm.MatchString(label):
		return a, errs.Invalid.Errorf("the subdomain %q must be a single label of letters, digits and hyphens, "+
			"as the certificate covers only *.%s", label, domain)
	}
	if !pathForm.MatchString(a.Path) {
		return a, errs.Invalid.Errorf("the path %q may hold only letters, digits and . / _ ~ @ -", w.Path)
	}
	return a, nil
}

// place returns the domain that the website is in, and its label there.
func (w Website) place(app string, domains []string) (label, domain string, err error) {
	domain = domains[0]
	if w.Host == "" {
		return strings.ToLower(cmp.Or(w.Subdomain, app)), domain, nil
	}
	if w.Subdomain != "" {
		return "", "", errs.Invalid.Errorf("a website has either a host or a subdomain").Hint("leave one out")
	}
	host := strings.TrimSuffix(strings.ToLower(w.Host), ".")
	for _, other := range domains {
		if host == other || strings.HasSuffix(host, "."+other) {
			domain = other
		}
	}
	if host == domain {
		return "@", domain, nil
	}
	label, inside := strings.CutSuffix(host, "."+domain)
	if !inside {
		return "", "", errs.Invalid.Errorf("the host %q is outside this environment's domain", w.Host).
			Hint("use one such as %s.%s, or add its domain with `env set --add-domain`", app, domain)
	}
	return label, domain, nil
}
