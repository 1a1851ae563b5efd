package k3s

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"dodo/deploy/internal/deploytest"
	"dodo/deploy/kube"
	"dodo/store/util/expect"
)

func TestPolicyIsLateOnlyUnderK3ssOwnController(t *testing.T) {
	for _, c := range []struct {
		args []string
		want bool
	}{
		{[]string{""}, false},
		{[]string{`["server"]`, `["agent"]`}, true},
		{[]string{`["agent"]`, `["server","--disable-network-policy"]`}, false},
		{[]string{`["server","--disable-network-policy","true","--flannel-backend","none"]`}, false},
		{[]string{`["server","--disable-network-policy","--flannel-backend","none"]`}, false},
		{[]string{`["server","--disable-network-policy","false"]`}, true},
	} {
		nodes := make([]corev1.Node, len(c.args))
		for i, args := range c.args {
			nodes[i].Annotations = map[string]string{kube.K3sArgsAnnotation: args}
		}
		if got := runsPolicyController(nodes); got != c.want {
			t.Errorf("%q: got %v", c.args, got)
		}
	}
}

func TestGapsAreTheFlagsThatNobodyHasSet(t *testing.T) {
	const address = "--entrypoints.websecure.address=:8443/tcp"
	all := Gaps{CutsUploads: true, LoosePaths: true, slow: true}
	old := all
	old.TooOld = true
	for _, c := range []struct {
		image string
		args  []string
		want  Gaps
	}{
		{"rancher/mirrored-library-traefik:3.6.7", []string{address}, all},
		{"registry.example:5000/traefik:v3.5.0@sha256:00", []string{address}, all},
		{"rancher/mirrored-library-traefik:2.11.24", []string{address}, old},
		{"traefik:latest", []string{address}, old},
		{"traefik:v3.7.1", []string{"--configFile=/traefik.yaml"}, Gaps{}},
		{"traefik:v3.7.1", []string{
			address, throttleFlag, "--providers.kubernetesingress.strictPrefixMatching=false",
			"--entryPoints.websecure.transport.respondingTimeouts.readTimeout=5m",
		}, Gaps{}},
	} {
		if got := gapsOf(corev1.Container{Image: c.image, Args: c.args}); got != c.want {
			t.Errorf("%s %q: got %+v", c.image, c.args, got)
		}
	}
	expect.Equal(t, "the values", old.Values(), "additionalArguments: ["+readTimeoutFlag+"]")
}

func TestValuesAreOnlyAddedTo(t *testing.T) {
	gaps := Gaps{CutsUploads: true, HidesVisitors: true}
	const (
		flag   = "  - " + readTimeoutFlag + " # added by dodo\n"
		policy = "  spec:\n    externalTrafficPolicy: Local # added by dodo\n"
		both   = "additionalArguments:\n" + flag + "service:\n" + policy
	)
	for _, c := range []struct{ name, before, after string }{
		{"none", "", both},
		{"a comment", "# Later.", "# Later.\n" + both},
		{"others", "# Ours.\nlogs:\n  level: DEBUG # for now\n", "# Ours.\nlogs:\n  level: DEBUG # for now\n" + both},
		{
			"the same keys",
			"additionalArguments: [--api]\nservice:\n  type: NodePort\n",
			"additionalArguments:\n  - --api\n" + flag + "service:\n  type: NodePort\n" + policy,
		},
		{
			"one choice",
			"service: {spec: {externalTrafficPolicy: Cluster}}\n",
			"service: {spec: {externalTrafficPolicy: Cluster}}\nadditionalArguments:\n" + flag,
		},
		{"done", both, both},
		{"not YAML", "a: [", "a: ["},
		{"a list", "- a\n", "- a\n"},
		{"anchors", "additionalArguments: &a []\nservice: &b {}\n", "additionalArguments: &a []\nservice: &b {}\n"},
	} {
		after, changed := addValues(c.before, gaps)
		if after != c.after || changed != (c.before != c.after) {
			t.Errorf("%s: changed is %v, with:\n%s", c.name, changed, after)
		}
	}
}

func TestASharedAddressIsNeverMadeLocal(t *testing.T) {
	var service corev1.Service
	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
	var alone, shared Gaps
	alone.readService(service)
	service.Annotations = map[string]string{"metallb.universe.tf/allow-shared-ip": "dodo"}
	shared.readService(service)
	expect.Equal(t, "alone", alone, Gaps{HidesVisitors: true})
	expect.Equal(t, "shared", shared, Gaps{SharesAddress: true})
}

func TestAChartWithTheOperatorsOwnValuesIsLeftAlone(t *testing.T) {
	for spec, want := range map[string]bool{
		`{valuesContent: "priorityClassName: high"}`:           false,
		`{valuesContent: "additionalArguments: [--api]"}`:      true,
		`{set: {service.spec.externalTrafficPolicy: Cluster}}`: true,
		`{valuesSecrets: [{name: mine}]}`:                      true,
	} {
		chart := deploytest.Object(t, "{apiVersion: helm.cattle.io/v1, kind: HelmChart, spec: "+spec+"}")
		expect.Equal(t, spec, mayHaveSameValues(chart), want)
	}
}

func TestDetoursThroughServiceLB(t *testing.T) {
	nodes := make([]corev1.Node, 2)
	for i, internal := range []string{"10.0.0.1", "10.0.0.2"} {
		nodes[i].Name = internal
		nodes[i].Status.Addresses = []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: internal}, {Type: corev1.NodeExternalIP, Address: "192.0.2.1"},
		}
	}
	traefik := []corev1.Pod{{Spec: corev1.PodSpec{NodeName: "10.0.0.1"}}}
	got := detoursOf(nodes, traefik, func(ip string) bool { return ip == "10.0.0.1" })
	expect.Equal(t, "behind NAT", fmt.Sprint(got), "{[10.0.0.2] [10.0.0.1]}")
	got = detoursOf(nodes[:1], traefik, func(string) bool { return true })
	expect.Equal(t, "with the address", fmt.Sprint(got), "{[] []}")
}

func TestOnlyTheProxiesThatDodoHasNamedAreRenewed(t *testing.T) {
	values := func(proxies, comment string) string {
		return "additionalArguments:\n  - " + TrustFlag(proxies) + comment + "\n"
	}
	const added = " # added by dodo"
	for before, want := range map[string]string{
		"":                           values("192.0.2.2", added),
		values("192.0.2.1", added):   values("192.0.2.2", added),
		values("203.0.113.0/24", ""): values("203.0.113.0/24", ""),
	} {
		after, _ := addValues(before, Gaps{proxies: "192.0.2.2"})
		expect.Equal(t, "the values", after, want)
	}
}
