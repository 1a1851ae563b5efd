package precheck

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	fetchTimeout = 5 * time.Second
	maxRedirects = 5
	maxAnswer    = 512
)

// fetched is how one request for a challenge has gone.
type fetched struct {
	err error
	// proxy names the one that has answered, if its headers tell.
	proxy string
}

func (f fetched) noRoute() bool {
	return errors.Is(f.err, syscall.ENETUNREACH) || errors.Is(f.err, syscall.EHOSTUNREACH) ||
		errors.Is(f.err, syscall.EADDRNOTAVAIL) || errors.Is(f.err, syscall.EAFNOSUPPORT)
}

// fetch asks one address for a challenge. As a CA does, it follows a redirect to HTTPS and trusts any certificate.
func (s Site) fetch(ctx context.Context, scheme string, ip netip.Addr) fetched {
	token := NewToken()
	want, err := s.Answer(token)
	if err != nil {
		return fetched{err: err}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+s.Host+store.ChallengePath+token, nil)
	if err != nil {
		return fetched{err: err}
	}
	resp, err := s.clientAt(ip).Do(req)
	if err != nil {
		return fetched{err: briefly(err)}
	}
	defer func() { _ = resp.Body.Close() }()
	got, _ := io.ReadAll(io.LimitReader(resp.Body, maxAnswer)) // a part is not the answer
	switch {
	case resp.StatusCode != http.StatusOK:
		return fetched{fmt.Errorf("the answer has the status %d", resp.StatusCode), proxyOf(resp.Header)}
	case strings.TrimSpace(string(got)) != want:
		return fetched{errors.New("the answer is another page"), proxyOf(resp.Header)}
	}
	return fetched{}
}

func (s Site) clientAt(ip netip.Addr) *http.Client {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		port := uint16(80)
		if strings.HasSuffix(address, ":443") {
			port = 443
		}
		return s.Dial(ctx, netip.AddrPortFrom(ip, port))
	}
	return &http.Client{
		Timeout: fetchTimeout,
		Transport: &http.Transport{
			DialContext: dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		},
		CheckRedirect: func(next *http.Request, before []*http.Request) error {
			if len(before) > maxRedirects || next.URL.Hostname() != s.Host {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// briefly leaves out of an error what changes from one try to the next, such as the token and the local port.
func briefly(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if refusal, ok := errors.AsType[errs.Coder](err); ok {
		return refusal
	}
	if os.IsTimeout(err) {
		return fmt.Errorf("no answer within %s", fetchTimeout)
	}
	return errors.New("no valid answer")
}

func proxyOf(h http.Header) string {
	if h.Get("Cf-Ray") != "" {
		return "Cloudflare"
	}
	return text.Shorten(text.Line(cmp.Or(h.Get("Via"), h.Get("X-Cache"))), 40)
}
