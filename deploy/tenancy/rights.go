package tenancy

import (
	"maps"
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"dodo/deploy/kube"
)

const installerRole = kube.OwnPrefix + "installer"

// writable is all that a tenant's chart may hold, by API group. It is written
// out, because the stock admin role grows with every operator. It has no
// Endpoints, quotas, network policies or Traefik resources.
var writable = map[string][]string{
	"": {
		"configmaps", "secrets", "services", "serviceaccounts", "persistentvolumeclaims", "pods",
		"replicationcontrollers", "events",
	},
	"apps": {"deployments", "statefulsets", "daemonsets", "replicasets", "deployments/scale", "statefulsets/scale"},

	"batch":                     {"jobs", "cronjobs"},
	"autoscaling":               {"horizontalpodautoscalers"},
	"policy":                    {"poddisruptionbudgets"},
	"coordination.k8s.io":       {"leases"},
	"networking.k8s.io":         {"ingresses"},
	"rbac.authorization.k8s.io": {"roles", "rolebindings"},
}

func isWritable(resource schema.GroupVersionResource) bool {
	return slices.Contains(writable[resource.Group], resource.Resource)
}

// installerRights has neither bind nor escalate, so a chart can give its pods no more than this.
var installerRights = sync.OnceValue(func() *rbacac.ClusterRoleApplyConfiguration {
	read := []string{"get", "list", "watch"}
	role := rbacac.ClusterRole(installerRole).WithRules(
		rbacac.PolicyRule().WithVerbs(read...).WithAPIGroups("").WithResources("pods/log", "endpoints"),
		rbacac.PolicyRule().WithVerbs(read...).WithAPIGroups("discovery.k8s.io").WithResources("endpointslices"))
	for _, group := range slices.Sorted(maps.Keys(writable)) {
		role.WithRules(rbacac.PolicyRule().WithAPIGroups(group).WithResources(writable[group]...).
			WithVerbs(read...).WithVerbs("create", "update", "patch", "delete", "deletecollection"))
	}
	return role
})

// everybodysRights are those that Kubernetes gives all users, to ask about themselves.
var everybodysRights = map[string][]string{
	"authorization.k8s.io":  {"selfsubjectaccessreviews", "selfsubjectrulesreviews"},
	"authentication.k8s.io": {"selfsubjectreviews"},
}

func installerMay(verb, group, resource string) bool {
	for _, rule := range installerRights().Rules {
		covered := rule.APIGroups[0] == group && slices.Contains(rule.Resources, resource)
		if covered && slices.Contains(rule.Verbs, verb) {
			return true
		}
	}
	return verb == "create" && slices.Contains(everybodysRights[group], resource)
}

func installerBinding(ns kube.Namespace) *rbacac.RoleBindingApplyConfiguration {
	return rbacac.RoleBinding(installerRole, ns.Name()).
		WithRoleRef(rbacac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(installerRole)).
		WithSubjects(rbacac.Subject().WithAPIGroup(rbacv1.GroupName).WithKind("User").WithName(ns.Installer()))
}
