package ingress

import (
	"fmt"
	"testing"

	"dodo/deploy/internal/deploytest"
)

func TestFindBackend(t *testing.T) {
	service := func(name, ports string) string {
		const format = "{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {a: b}, ports: [%s]}}"
		return fmt.Sprintf(format, name, ports)
	}
	m := deploytest.Manifest(t,
		service("web", "{name: http, port: 80, targetPort: main}, {port: 53, protocol: UDP}"),
		service("headless", "{port: 80, targetPort: main}"),
		service("admin", "{port: 8080}"),
		deploytest.StatefulSet(1, "ports: [{name: main, containerPort: 8080}]", ""))
	for _, c := range []struct{ service, port, protocol, target, cause string }{
		{"", "80", "TCP", "main", ""},
		{"", "http", "TCP", "main", ""},
		{"admin", "", "TCP", "8080", ""},
		{"", "", "UDP", "53", ""},
		{"", "", "TCP", "", "several ports fit; name one as SERVICE:PORT from web:80, headless:80, admin:8080"},
		{"web", "53", "TCP", "", "the app has no TCP port web:53"},
		{"", "", "SCTP", "", "nothing to expose"},
	} {
		backend, err := FindBackend(m, c.service, c.port, c.protocol)
		deploytest.WantRefusal(t, fmt.Sprint(c), err, c.cause)
		if backend.Target != c.target {
			t.Errorf("%v: got %+v", c, backend)
		}
	}
	for target, want := range map[string]bool{"8080": true, "53": false} {
		if got := SharePort(m, Backend{Target: "main"}, Backend{Target: target}); got != want {
			t.Errorf("main and %s share a port: %v", target, got)
		}
	}
}
