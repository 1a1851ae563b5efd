package tenancy

import (
	"errors"
	"strings"
	"testing"

	"dodo/deploy/internal/deploytest"
	"dodo/deploy/manifest"
	"dodo/store/util/expect"
)

var homePolicy = Policy{Domains: []string{"home.example.org"}}

func adapted(t *testing.T, values string, documents ...string) *manifest.Manifest {
	t.Helper()
	m := deploytest.Manifest(t, documents...)
	Adapt(m, homePolicy.Domains, []byte(values))
	return m
}

func TestOnlyAnIngressThatNobodyHasAskedForIsLeftOut(t *testing.T) {
	for _, c := range []struct {
		host, values string
		stays        bool
	}{
		{"chart-example.local", "{}", false},
		{"core.harbor.domain", "{}", false},
		{"git.example.com", "{}", false},
		{"git.example.com", `{"host": "git.example.com"}`, true},
		{"git.home.example.org", "{}", true},
		{"git.other.net", "{}", true},
	} {
		m := adapted(t, c.values, deploytest.Ingress(c.host, "web", ""))
		expect.Equal(t, c.host+" stays", len(m.Objects) == 1, c.stays)
		expect.Equal(t, c.host+" has a note", len(m.Notes) == 1, !c.stays)
	}
}

func TestWhatWouldGiveANewRightIsNotAdapted(t *testing.T) {
	const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: a}, "
	const service = "{apiVersion: v1, kind: Service, metadata: {name: a}, "
	for document, cause := range map[string]string{
		rbac + "kind: ClusterRole, rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]}": "cluster-wide",
		rbac + "kind: ClusterRole, aggregationRule: {}}":                                            "cluster-wide",
		rbac + "kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: cluster-admin}}":       "cluster-wide",
		service + "spec: {type: NodePort, externalIPs: [a]}}":                                       "externalIPs",
		"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, " +
			"command: [vm.max_map_count], securityContext: {privileged: true}}]}}": "privileged",
	} {
		m := adapted(t, "{}", document)
		deploytest.WantRefusal(t, document, errors.Join(CheckObjects(m), CheckAdmission(m, "a", homePolicy)), cause)
	}
}

func TestRefusalsAreGroupedByCauseAndSubchart(t *testing.T) {
	node := func(name string) string { return "{apiVersion: v1, kind: Node, metadata: {name: " + name + "}}" }
	m := deploytest.Manifest(t, node("a"), node("b"), node("c"))
	m.Objects[2].Template = "charts/redis/charts/common/templates/node.yaml"
	lines := strings.Split(Group(m, RefusalsIn(CheckObjects(m))).Error(), "\n")
	expect.Equal(t, "the lines", len(lines), 2)
	expect.Contains(t, lines[0], "Node/a, Node/b are refused")
	expect.Contains(t, lines[1], "Node/c, of the subchart redis/common, is refused")
}

func TestOnlyAnOperatorsGroupCanBeAllowed(t *testing.T) {
	expect.Must(t, CheckGroup("postgresql.cnpg.io"))
	for _, group := range []string{"", "*", "apps", "networking.k8s.io", "traefik.io", "helm.cattle.io", "a.io/v1"} {
		deploytest.WantRefusal(t, group, CheckGroup(group), "is no operator's API group")
	}
}
