package clusters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// CheckAdvertiseURL refuses what is not http://HOST[:PORT] or the same with https.
func CheckAdvertiseURL(typed string) error {
	u, err := url.Parse(typed)
	if err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
		strings.Trim(u.Path, "/") == "" && u.User == nil && u.RawQuery == "" {
		return nil
	}
	return errs.Invalid.Errorf("%q is not where an ingress can reach dodo", text.Shorten(typed, 80)).
		Hint("write it like http://192.0.2.7:8280, or with https across the internet")
}

// AdvertiseURLOf is where a cluster's ingress is to reach dodo.
func (r *Registry) AdvertiseURLOf(record store.Cluster) string {
	if record.AdvertiseURL == "" && record.Agent != nil {
		return "http://" + record.Agent.Callback.String()
	}
	return cmp.Or(record.AdvertiseURL, r.AdvertiseURL)
}

func isLoopback(address string) bool {
	u, _ := url.Parse(address) // it has been checked
	ip, _ := netip.ParseAddr(u.Hostname())
	return ip.IsLoopback()
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// locate finds the address behind a URL. One that stands for all of this machine's becomes the one that the cluster
// is most likely to reach.
func (r *Registry) locate(ctx context.Context, c *Cluster, address string) (netip.AddrPort, error) {
	u, err := url.Parse(address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%s does not resolve", u.Hostname())
	}
	ip := ips[max(0, slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() }))].Unmap()
	if ip.IsUnspecified() {
		ip, err = c.Kube.LocalNodeAddress(ctx)
		if err != nil {
			return netip.AddrPort{}, err
		}
		if !ip.IsValid() {
			ip = r.addressToward(c.Kube.APIHost())
		}
	}
	if ip.IsLoopback() {
		return netip.AddrPort{}, errors.New("to a pod, that address is the pod itself")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16)
	return netip.AddrPortFrom(ip, uint16(port)), err
}

func (r *Registry) addressToward(host string) netip.Addr {
	// This only asks the kernel for a route, and sends nothing.
	conn, err := net.Dial("udp", net.JoinHostPort(host, "443"))
	if err != nil {
		return r.PublicIP
	}
	defer func() { _ = conn.Close() }()
	ip := netip.MustParseAddrPort(conn.LocalAddr().String()).Addr()
	if ip.IsLoopback() {
		return r.PublicIP
	}
	return ip.Unmap()
}
