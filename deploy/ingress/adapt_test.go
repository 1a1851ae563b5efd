package ingress

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"dodo/deploy/internal/deploytest"
)

func TestStandInsGetSafeAnnotations(t *testing.T) {
	safe := map[string]string{serviceAnnotation + "serversscheme": "h2c", serviceAnnotation + "sticky.cookie": "true"}
	site := deploytest.Ingress("home.test", "web", "")
	chart := deploytest.Manifest(t, site, deploytest.Service(strings.Join([]string{
		serviceAnnotation + "serversscheme: h2c", serviceAnnotation + "sticky.cookie: 'true'",
		serviceAnnotation + "serverstransport: other@kubernetescrd", routerAnnotation + "tls: 'true'", "note: mine",
	}, ", ")))
	standIn := func(annotations bool) map[string]string {
		list := Adapter{Namespace: deploytest.Home, App: "app", ServiceAnnotations: annotations}.Adapt(chart.All())
		return list[len(list)-1].GetAnnotations()
	}
	if got := standIn(true); !maps.Equal(got, safe) {
		t.Errorf("the stand-in has %v, want %v", got, safe)
	}
	if got := standIn(false); got != nil {
		t.Errorf("the stand-in of a release that was applied without annotations has %v", got)
	}
	if got := backendAnnotations(map[string]string{serviceAnnotation + "serversscheme": "gopher"}); len(got) > 0 {
		t.Errorf("an unknown scheme is passed on: %v", got)
	}
}

func TestURLs(t *testing.T) {
	site := deploytest.Ingress("home.test", "web", "")
	if got := URLs(deploytest.Manifest(t, site, site)); !slices.Equal(got, []string{"https://home.test"}) {
		t.Errorf("got %v", got)
	}
}
