package unsplit

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"time"

	"dodo/store"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// No watch tells when Traefik has loaded a route, so it is asked for the page.

// routeTimeout is above the two seconds in which Traefik by default takes up a change.
const routeTimeout = 3 * time.Second

// answer is what the ingress has said to one request.
type answer struct {
	status int
	// certified means that Traefik has loaded the host's certificate.
	certified bool
	// probed is set if dodo has answered: to the app whose route has asked, if one has.
	probed string
	// unrouted means that the answer is Traefik's own, for want of a route or a pod.
	unrouted bool
}

// AwaitWebsite returns once a website is served, behind its guard if it has one.
// It gives up quietly: an app's own 404 can look like Traefik's.
func (c *Cluster) AwaitWebsite(ctx context.Context, app string, site Website) {
	path, want := site.Path, ""
	if site.Guarded {
		path, want = site.probePath(), app
	}
	c.askIngress(ctx, routeTimeout, site.Host, path, func(a answer) bool { return a.certified && !a.unrouted && a.probed == want })
}

// AwaitUnguarded returns once a website has lost its guard, and maybe for a moment its route. Until then the gate lets
// everybody pass, so the page itself does not tell the old route from the new.
func (c *Cluster) AwaitUnguarded(ctx context.Context, site Website) {
	c.askIngress(ctx, routeTimeout, site.Host, site.probePath(), func(a answer) bool { return a.probed == "" })
}

func (w Website) probePath() string { return strings.TrimSuffix(w.Path, "/") + store.ProbePath }

// AwaitWithdrawn returns once an address has lost its route.
func (c *Cluster) AwaitWithdrawn(ctx context.Context, url string) {
	host, path, _ := strings.Cut(strings.TrimPrefix(url, "https://"), "/")
	c.askIngress(ctx, routeTimeout, host, "/"+path, func(a answer) bool { return a.unrouted })
}

// askIngress asks until an answer is good, and reports whether one was.
func (c *Cluster) askIngress(ctx context.Context, timeout time.Duration, host, path string, good func(answer) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pods, err := c.admin.core.Pods(c.ingress().Namespace).List(ctx, metav1.ListOptions{
		LabelSelector: traefikLabel + "=traefik", FieldSelector: "status.phase=Running", ResourceVersion: "0",
	})
	if err != nil || len(pods.Items) == 0 {
		return false
	}
	for pause := 10 * time.Millisecond; ; pause = min(pause+10*time.Millisecond, 250*time.Millisecond) {
		conn, err := c.dialPod(ctx, &pods.Items[0], "websecure")
		if err != nil {
			return false
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		// The certificate only shows whether Traefik has loaded it; nothing is trusted.
		a, err := askOnce(tls.Client(conn, &tls.Config{ServerName: host, InsecureSkipVerify: true}), host, path)
		stop()
		if _ = conn.Close(); err == nil && good(a) {
			return true
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
}

func askOnce(conn *tls.Conn, host, path string) (a answer, err error) {
	req, err := http.NewRequest(http.MethodGet, "https://"+host+path, nil)
	if err == nil {
		err = req.Write(conn)
	}
	if err != nil {
		return a, err
	}
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 64<<10)), req)
	if err != nil {
		return a, err
	}
	defer func() {
		_ = conn.Close() // first, or closing the body would read all of it
		_ = resp.Body.Close()
	}()
	a = answer{
		status: resp.StatusCode, certified: conn.ConnectionState().PeerCertificates[0].VerifyHostname(host) == nil,
		probed: resp.Header.Get(store.ProbeHeader), unrouted: resp.StatusCode == http.StatusBadGateway,
	}
	if a.status == http.StatusNotFound || a.status == http.StatusServiceUnavailable {
		body, _ := io.ReadAll(resp.Body) // a long one is not Traefik's
		words := strings.TrimSpace(string(body))
		a.unrouted = words == "404 page not found" || words == "no available server"
	}
	return a, nil
}
