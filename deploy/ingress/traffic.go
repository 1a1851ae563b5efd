package ingress

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	"dodo/deploy/kube"
	"dodo/store"
	"dodo/store/util/errs"
)

// requestsLife spares Traefik when many apps are looked at together.
const requestsLife = time.Second

// Requests count those that Traefik has answered, by the namespace and name of a Service. A count starts anew when
// its Traefik does, and when its route has been away.
type Requests map[string]int64

// Of sums up the requests to an app, which has these objects.
func (r Requests) Of(ns kube.Namespace, objects ...[]store.Object) (count int64) {
	for _, o := range slices.Concat(objects...) {
		if o.Kind == "Service" {
			count += r[ns.Name()+"-"+o.Name]
		}
	}
	return count
}

// Requests reads Traefik's metrics.
func (c *Client) Requests(ctx context.Context) (Requests, error) {
	return c.requests.Get(ctx, requestsLife, func(ctx context.Context) (Requests, error) {
		pods, err := c.traefikPods(ctx)
		if err != nil {
			return nil, err
		}
		counts := Requests{}
		for i := range pods {
			if err := c.scrape(ctx, &pods[i], counts); err != nil {
				return nil, errs.Unavailable.Errorf("Traefik's metrics cannot be read (%v)", err).Hint(
					"a server admin can turn them on with `ssh dodo infra update CLUSTER traefik`, " +
						"or in the cluster's own Traefik, on a port named metrics")
			}
		}
		return counts, nil
	})
}

func (c *Client) scrape(ctx context.Context, pod *corev1.Pod, counts Requests) error {
	dial := func(context.Context, string, string) (net.Conn, error) { return c.conn.DialPod(ctx, pod, "metrics") }
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://traefik/metrics", nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("it answers %s", resp.Status)
	}
	return counts.read(resp.Body)
}

// Traefik calls a Service NAMESPACE-NAME-PORT. The names of dodo's end in the environment's ID, which has no hyphen.
var requestsLine = regexp.MustCompile(`^traefik_service_requests_total\{.*` +
	`service="([^"]*?-` + kube.OwnPrefix + `[^"]*-[0-9a-f]{6}-\w+)-[^"]*@kubernetes".*\} (\S+)$`)

func (r Requests) read(metrics io.Reader) error {
	lines := bufio.NewScanner(metrics)
	for lines.Scan() {
		if m := requestsLine.FindSubmatch(lines.Bytes()); m != nil {
			count, _ := strconv.ParseFloat(string(m[2]), 64)
			r[string(m[1])] += int64(count)
		}
	}
	return lines.Err()
}

// HasConnections reports whether Traefik has one open to a pod of an app. Its metrics count a request only at its
// end, and so miss a WebSocket or a long download.
func (c *Client) HasConnections(ctx context.Context, ns kube.Namespace, app string) (bool, error) {
	own, err := c.conn.Admin.Core.Pods(ns.Name()).List(ctx, kube.OfApp(app))
	if err != nil {
		return false, err
	}
	pods, err := c.traefikPods(ctx)
	if err != nil {
		return false, err
	}
	var peers []netip.Addr
	for _, pod := range pods {
		var table bytes.Buffer
		list := []string{"sh", "-c", "cat /proc/net/tcp*"}
		streams := remotecommand.StreamOptions{Stdout: &table}
		if err := c.conn.ExecIn(ctx, pod.Namespace, pod.Name, pod.Spec.Containers[0].Name, list, streams); err != nil {
			return false, fmt.Errorf("list Traefik's connections: %w", err)
		}
		peers = append(peers, establishedPeers(table.String())...)
	}
	for _, pod := range own.Items {
		for _, address := range pod.Status.PodIPs {
			if ip, _ := netip.ParseAddr(address.IP); slices.Contains(peers, ip) {
				return true, nil
			}
		}
	}
	return false, nil
}

// establishedPeers reads the kernel's table, which spells an address as 32-bit words in the machine's order.
func establishedPeers(table string) (peers []netip.Addr) {
	const remote, state, established = 2, 3, "01"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) <= state || fields[state] != established {
			continue
		}
		spelled, _, _ := strings.Cut(fields[remote], ":")
		raw, _ := hex.DecodeString(spelled) // what is no address is passed over below
		for i := 0; i+4 <= len(raw); i += 4 {
			binary.LittleEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
		}
		if ip, ok := netip.AddrFromSlice(raw); ok {
			peers = append(peers, ip.Unmap())
		}
	}
	return peers
}
