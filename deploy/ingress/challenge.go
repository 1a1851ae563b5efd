package ingress

import (
	"context"
	"net/http"
	"strconv"

	"dodo/deploy/kube"
	"dodo/store"
)

// challengePriority is above that of every website, which is the length of its rule, and above that of the redirect to
// HTTPS in the catalogue's Traefik. Where a redirect does come first, the CA follows it.
const challengePriority = 2000000

func challengeName(ns kube.Namespace) string { return kube.OwnPrefix + "challenge-" + ns.ID }

// challengeRoutes lead a CA's requests for some hosts to dodo, over HTTP and HTTPS. They name each host, as a Traefik
// may have other users with a CA of their own, and stand out of the tenant's sight.
func (c *Client) challengeRoutes(ns kube.Namespace, hosts []string) []any {
	if len(hosts) == 0 {
		return nil
	}
	cb := c.Callback()
	ingress := func(name, annotation, value string) any {
		r := route{ns: kube.System, path: store.ChallengePath, service: cb.name()}
		return r.ingress(name, c.Controller(), hosts...).WithAnnotations(map[string]string{
			routerAnnotation + annotation:    value,
			routerAnnotation + "priority":    strconv.Itoa(challengePriority),
			routerAnnotation + "middlewares": cb.keyMiddleware(),
		})
	}
	name := challengeName(ns)
	return []any{ingress(name, "tls", "true"), ingress(name+plainSuffix, "entrypoints", "web")}
}

// AwaitChallenge asks Traefik itself for a host's challenge, and reports whether that comes from dodo in good time.
func (c *Client) AwaitChallenge(ctx context.Context, host, token, want string) bool {
	path := store.ChallengePath + token
	if !c.poll(ctx, routeTimeout, host, path, func(a answer) bool { return a.words == want }) {
		return false
	}
	// The CA begins in plain HTTP, whose route Traefik may take up later. A Traefik need not have that port, if a proxy
	// in front redirects.
	c.pollFor(ctx, routeTimeout, question{host: host, path: path, plain: true}, func(a answer) bool {
		return a.words == want || a.status >= http.StatusMultipleChoices && a.status < http.StatusBadRequest
	})
	return true
}
