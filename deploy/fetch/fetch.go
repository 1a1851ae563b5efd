// Package fetch gets charts, images and code from other hosts, at
// addresses that tenants choose.
package fetch

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// timeout bounds a whole fetch.
const timeout = 2 * time.Minute

// Request names a chart.
type Request struct {
	// Source is an oci:// reference, or a chart's name in the repository Repo.
	Source, Repo string
	// Version is exact, a range such as ^1.2, or empty for the latest.
	Version            string
	Username, Password string
	Rule               Rule
	// MaxSize is the largest archive to accept.
	MaxSize int
}

// IsOCI reports whether a source is in a registry.
func IsOCI(source string) bool { return strings.HasPrefix(source, "oci://") }

// Chart returns a chart's archive.
func Chart(ctx context.Context, req Request) (archive []byte, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errs.Unavailable.Errorf("no answer within %s", timeout))
	defer cancel()
	transport := req.Rule.transport()
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, CheckRedirect: keepCredentialsHome}
	if IsOCI(req.Source) {
		archive, err = fromRegistry(ctx, client, req)
	} else {
		archive, err = fromRepository(ctx, client, req)
	}
	if forbidden, ok := errors.AsType[*ForbiddenError](err); ok {
		return nil, forbidden
	}
	return archive, err
}

// keepCredentialsHome is stricter than Go, which sends them on to a subdomain and to plain HTTP.
func keepCredentialsHome(next *http.Request, before []*http.Request) error {
	if first := before[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
		next.Header.Del("Authorization")
	}
	if len(before) >= 10 {
		return errs.Limit.Errorf("it redirects more than 10 times")
	}
	return nil
}

// CheckURL refuses an address that must not go into a repository.
func CheckURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "oci":
		return errs.Invalid.Errorf("that is no chart's address").
			Hint("write it like https://charts.example.org or oci://registry.example.org/charts/app")
	case u.User != nil:
		return errs.Invalid.Errorf("the address holds credentials, which would be stored in the clear").
			Hint(credentialsHint)
	}
	return nil
}

const credentialsHint = "put USER:PASSWORD in a secret, and name that with --credentials"

var errCredentials = errs.Denied.Errorf("the server refuses the credentials, or needs some").Hint(credentialsHint)

// choose returns the index of the newest version that fits.
func choose(versions []string, want string) (best int, err error) {
	for i, version := range versions {
		if version == want {
			return i, nil
		}
	}
	if want == "" {
		want = "*"
	}
	fits, err := semver.NewConstraint(want)
	if err != nil {
		return 0, errs.Invalid.Errorf("%q is not a version, nor a range such as ^1.2", want)
	}
	var newest *semver.Version
	for i, version := range versions {
		v, err := semver.NewVersion(version)
		if err == nil && fits.Check(v) && (newest == nil || v.GreaterThan(newest)) {
			best, newest = i, v
		}
	}
	if newest == nil {
		return 0, errs.NotFound.Errorf("the chart has no version %s", want).
			Hint("it has %s", text.Shorten(strings.Join(versions, ", "), 200))
	}
	return best, nil
}

func readAtMost(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, errs.Limit.Errorf("it is larger than the limit of %s", text.Size(limit))
	}
	return data, err
}
