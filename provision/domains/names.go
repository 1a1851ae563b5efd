package domains

import (
	"net/mail"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// maxLength leaves room for a 63-character label and "p." in a name of 253.
const maxLength = 187

var profile = idna.New(idna.MapForLookup(), idna.VerifyDNSLength(true), idna.BidiRule())

// Normalize returns a domain in lower-case ASCII, with no final dot.
func Normalize(typed string) (string, error) {
	name := strings.TrimSpace(typed)
	if u, err := url.Parse(name); err == nil && u.Host != "" && u.Port() == "" && strings.Trim(u.Path, "/") == "" {
		name = u.Hostname()
	}
	domain, err := profile.ToASCII(strings.TrimSuffix(name, "."))
	labels := strings.Split(domain, ".")
	endsInNumber := strings.Trim(labels[len(labels)-1], "0123456789") == ""
	if err != nil || len(labels) < 2 || slices.Contains(labels, "") || endsInNumber {
		return "", errs.Invalid.Errorf("%q is not a domain", text.Shorten(typed, 80)).
			Hint("write it like home.example.org")
	}
	if len(domain) > maxLength {
		return "", errs.Limit.Errorf("the domain has %d characters, and the limit is %d", len(domain), maxLength).
			Hint("choose a shorter one")
	}
	return domain, nil
}

// NormalizeAll leaves out the empty ones.
func NormalizeAll(typed []string) (list []string, err error) {
	for _, one := range typed {
		if one == "" {
			continue
		}
		domain, err := Normalize(one)
		if err != nil {
			return nil, err
		}
		list = append(list, domain)
	}
	return list, nil
}

// IsInside reports whether a name lies below a domain.
func IsInside(name, domain string) bool { return strings.HasSuffix(name, "."+domain) }

// HostOf returns the host of a URL, or nothing.
func HostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Host
}

// CheckEmail refuses what is neither empty nor a bare address.
func CheckEmail(email string) error {
	if email == "" {
		return nil
	}
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
		return errs.Invalid.Errorf("%q is not an email address", text.Shorten(email, 80)).
			Hint("write it like ana@example.org")
	}
	return nil
}
