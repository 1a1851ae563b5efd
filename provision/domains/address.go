package domains

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"dodo/provision/background"
	"dodo/store"
	"dodo/store/util/errs"
)

// foundSetting holds the addresses that were last found, for a start at which nobody can be asked.
const foundSetting = "found-addresses"

// Follow says how a server whose public address changes finds it out.
type Follow struct {
	// URLs each answer with the address from which they are called.
	URLs  []string
	Every time.Duration
}

// IsOn reports whether the address is followed.
func (f Follow) IsOn() bool { return len(f.URLs) > 0 }

// Check refuses flags that cannot work.
func (f Follow) Check() error {
	for _, address := range f.URLs {
		if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errs.Invalid.Errorf("--public-ip-from: give an http or https URL that answers with your address")
		}
	}
	if f.IsOn() && f.Every < time.Second {
		return errs.Invalid.Errorf("--public-ip-every: give a second or more, such as 1m")
	}
	return nil
}

// PublicIPs are the server's addresses now.
func (s *Service) PublicIPs() []netip.Addr {
	if found := s.foundIPs.Load(); found != nil {
		return *found
	}
	return s.GivenIPs
}

// RecallAddresses takes up those that were found before dodo last stopped.
func (s *Service) RecallAddresses(tx *store.Tx) {
	if !s.Follow.IsOn() {
		return
	}
	stored, _ := store.Settings.Get(tx, foundSetting)
	var found []netip.Addr
	for word := range strings.FieldsSeq(stored) {
		found = append(found, netip.MustParseAddr(word))
	}
	ips := withFound(s.GivenIPs, found)
	s.foundIPs.Store(&ips)
}

// withFound has each address that was found take the place of those of its kind, and of the default.
func withFound(ips, found []netip.Addr) []netip.Addr {
	ips = slices.Clone(ips)
	for _, ip := range found {
		ips = slices.DeleteFunc(ips, func(old netip.Addr) bool { return old.Is4() == ip.Is4() || old.IsLoopback() })
		ips = append(ips, ip)
	}
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return ips
}

// FollowAddress keeps the server's addresses current, until ctx ends.
func (s *Service) FollowAddress(ctx context.Context) {
	failing := map[string]bool{}
	for {
		var found []netip.Addr
		for _, address := range s.Follow.URLs {
			ip, err := fetchAddress(ctx, address)
			if err == nil {
				found = append(found, ip)
			} else if !failing[address] && ctx.Err() == nil {
				slog.Warn("cannot find the public address; keeping the last", "from", HostOf(address), "error", err)
			}
			failing[address] = err != nil
		}
		background.LogError(ctx, s.useFound(found))
		if !background.Sleep(ctx, s.Follow.Every) {
			return
		}
	}
}

func (s *Service) useFound(found []netip.Addr) error {
	before := s.PublicIPs()
	now := withFound(before, found)
	if slices.Equal(now, before) {
		return nil
	}
	slog.Info("the public address has changed", "from", before, "to", now)
	s.foundIPs.Store(&now)
	err := s.Store.Update(func(tx *store.Tx) error {
		isGiven := func(ip netip.Addr) bool { return slices.Contains(s.GivenIPs, ip) }
		kept := slices.DeleteFunc(slices.Clone(now), isGiven)
		store.Settings.Put(tx, foundSetting, strings.Trim(fmt.Sprint(kept), "[]"))
		s.publishAddresses(tx)
		return nil
	})
	if err != nil {
		s.foundIPs.Store(&before) // so that the next look tries again
	}
	return err
}

func fetchAddress(ctx context.Context, address string) (netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return netip.Addr{}, err
	}
	req.Close = true // a connection does not outlive its address
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return netip.Addr{}, errors.Unwrap(err) // the URL may hold a password
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, 100))
	if err != nil {
		return netip.Addr{}, err
	}
	ip, err := netip.ParseAddr(strings.TrimSpace(string(body)))
	if ip = ip.Unmap(); err != nil || resp.StatusCode != http.StatusOK || !ip.IsGlobalUnicast() || ip.Zone() != "" {
		return netip.Addr{}, fmt.Errorf("the answer, with the status %d, is no public address", resp.StatusCode)
	}
	return ip, nil
}
