package ingress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/store"
	"dodo/store/util/errs"
)

// No watch tells when Traefik has loaded a route, so it is asked for the page.

const (
	// routeTimeout is above the two seconds in which Traefik by default takes up a change.
	routeTimeout = 3 * time.Second
	// callbackTimeout covers a Traefik that takes up changes every two seconds.
	callbackTimeout = 7 * time.Second
)

// question is one request to the ingress, in HTTPS unless it is plain.
type question struct {
	host, path string
	plain      bool
}

// answer is what the ingress has said to one request.
type answer struct {
	status int
	// certified means that Traefik has loaded the host's certificate.
	certified bool
	// probed is set if dodo has answered: to the app whose route has asked, if one has.
	probed string
	// visitor is the address that dodo was given with that question.
	visitor string
	// unrouted means that the answer is Traefik's own, for want of a route or a pod.
	unrouted bool
	// words are the body of a short answer that may be Traefik's or dodo's.
	words string
}

// AwaitWebsite returns once a website is served, behind its guard if it has one.
// It gives up quietly: an app's own 404 can look like Traefik's.
func (c *Client) AwaitWebsite(ctx context.Context, app string, site Website) {
	path, want := site.Path, ""
	if site.Guarded {
		path, want = site.probePath(), app
	}
	isServed := func(a answer) bool { return (a.certified || site.Outside) && !a.unrouted && a.probed == want }
	c.poll(ctx, routeTimeout, site.Host, path, isServed)
}

// AwaitUnguarded returns once a website has lost its guard, and maybe for a moment its route. Until then the gate lets
// everybody pass, so the page itself does not tell the old route from the new.
func (c *Client) AwaitUnguarded(ctx context.Context, site Website) {
	c.poll(ctx, routeTimeout, site.Host, site.probePath(), func(a answer) bool { return a.probed == "" })
}

func (w Website) probePath() string { return strings.TrimSuffix(w.Path, "/") + store.ProbePath }

// AwaitWithdrawn returns once an address has lost its route.
func (c *Client) AwaitWithdrawn(ctx context.Context, url string) {
	host, path, _ := strings.Cut(strings.TrimPrefix(url, "https://"), "/")
	c.poll(ctx, routeTimeout, host, "/"+path, func(a answer) bool { return a.unrouted })
}

// ProbeCallback has Traefik itself ask dodo, and returns why that fails.
func (c *Client) ProbeCallback(ctx context.Context) error {
	var last answer
	reached := c.poll(ctx, callbackTimeout, c.Callback().probeHost(), store.ProbePath, func(a answer) bool {
		last = a
		return a.probed != ""
	})
	switch {
	case reached:
		return nil
	case last.status == 0:
		return errs.Unavailable.Errorf("Traefik does not answer")
	case last.status == http.StatusNotFound:
		return errs.Unavailable.Errorf("Traefik has not taken up dodo's route")
	}
	return errs.Unavailable.Errorf("Traefik answers %d %s", last.status, strings.ToLower(http.StatusText(last.status)))
}

var errNotYet = errors.New("not the answer that is waited for")

// poll asks Traefik until an answer is good, and reports whether one was.
func (c *Client) poll(ctx context.Context, timeout time.Duration, host, path string, good func(answer) bool) bool {
	return c.pollFor(ctx, timeout, question{host: host, path: path}, good)
}

func (c *Client) pollFor(ctx context.Context, timeout time.Duration, q question, good func(answer) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pods, err := c.traefikPods(ctx)
	return err == nil && len(pods) > 0 && c.pollPod(ctx, &pods[0], q, good)
}

func (c *Client) traefikPods(ctx context.Context) ([]corev1.Pod, error) {
	pods, err := c.conn.Admin.Core.Pods(c.Controller().Namespace).List(ctx, metav1.ListOptions{
		LabelSelector: TraefikLabel + "=traefik", FieldSelector: "status.phase=Running", ResourceVersion: "0",
	})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

func (c *Client) pollPod(ctx context.Context, pod *corev1.Pod, q question, good func(answer) bool) bool {
	// The pauses grow slowly, as a person is waiting.
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 15 * time.Millisecond, Multiplier: 1.15, MaxInterval: 250 * time.Millisecond,
	}
	port := "websecure"
	if q.plain {
		port = "web"
	}
	_, err := backoff.Retry(ctx, func() (answer, error) {
		conn, err := c.conn.DialPod(ctx, pod, port)
		if err != nil {
			return answer{}, backoff.Permanent(err)
		}
		a, err := ask(ctx, conn, q)
		if err != nil {
			return a, err
		}
		if !good(a) {
			return a, errNotYet
		}
		return a, nil
	}, backoff.WithBackOff(pauses))
	return err == nil
}

// ask makes one request over a connection, and closes it.
func ask(ctx context.Context, plain net.Conn, q question) (answer, error) {
	defer func() { _ = plain.Close() }()
	stop := context.AfterFunc(ctx, func() { _ = plain.Close() })
	defer stop()
	host := strings.Replace(q.host, "*", "dodo-check", 1)
	// The certificate only shows whether Traefik has loaded it; nothing is trusted.
	secure := tls.Client(plain, &tls.Config{ServerName: host, InsecureSkipVerify: true})
	conn := net.Conn(secure)
	if q.plain {
		conn = plain
	}
	req, err := http.NewRequest(http.MethodGet, "https://"+host+q.path, nil)
	if err != nil {
		return answer{}, err
	}
	if err := req.Write(conn); err != nil {
		return answer{}, err
	}
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 64<<10)), req)
	if err != nil {
		return answer{}, err
	}
	defer func() {
		_ = conn.Close() // first, or closing the body would read all of it
		_ = resp.Body.Close()
	}()
	a := answer{
		status:    resp.StatusCode,
		certified: !q.plain && secure.ConnectionState().PeerCertificates[0].VerifyHostname(host) == nil,
		probed:    resp.Header.Get(store.ProbeHeader),
		visitor:   resp.Header.Get(store.VisitorHeader),
		unrouted:  resp.StatusCode == http.StatusBadGateway,
	}
	isMiss := a.status == http.StatusNotFound || a.status == http.StatusServiceUnavailable
	if isMiss || strings.HasPrefix(q.path, store.ChallengePath) {
		body, _ := io.ReadAll(resp.Body) // a long one is neither's
		a.words = strings.TrimSpace(string(body))
		a.unrouted = a.words == "404 page not found" || a.words == "no available server"
	}
	return a, nil
}
