package ingress

import (
	"maps"
	"slices"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	traefikAnnotation = "traefik.ingress.kubernetes.io/"
	routerAnnotation  = traefikAnnotation + "router."
	serviceAnnotation = traefikAnnotation + "service."
)

// CheckAnnotation refuses those of Traefik's annotations with which a tenant could
// reach past its environment. The admission policy of package tenancy has the same rules.
func CheckAnnotation(key, value string) error {
	switch key {
	case routerAnnotation + "tls", routerAnnotation + "entrypoints", serviceAnnotation + "passhostheader":
		return nil
	case routerAnnotation + "pathmatcher":
		if !slices.Contains([]string{"Path", "PathPrefix", "PathRegexp"}, value) {
			return errs.Invalid.Errorf("router.pathmatcher must be Path, PathPrefix or PathRegexp")
		}
		return nil
	case serviceAnnotation + "serversscheme":
		if !slices.Contains([]string{"", "http", "https", "h2c"}, strings.ToLower(value)) {
			return errs.Invalid.Errorf("service.serversscheme must be http, https or h2c")
		}
		return nil
	}
	if strings.HasPrefix(key, serviceAnnotation+"sticky.") || !strings.HasPrefix(strings.ToLower(key), "traefik.") {
		return nil
	}
	return errs.Invalid.Errorf("of Traefik's annotations only router.tls, router.entrypoints, router.pathmatcher, "+
		"service.serversscheme, service.passhostheader and service.sticky.* are allowed").
		Hint("leave out %q, and for sign-in use --expose with --auth", text.Shorten(key, 100))
}

// backendAnnotations picks from a Service's annotations those that tell Traefik
// how to reach its pods. dodo applies routes past the admission policy, so it picks only safe ones.
func backendAnnotations(all map[string]string) map[string]string {
	picked := maps.Clone(all)
	maps.DeleteFunc(picked, func(key, value string) bool {
		return !strings.HasPrefix(key, serviceAnnotation) || CheckAnnotation(key, value) != nil
	})
	return picked
}
