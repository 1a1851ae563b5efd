package tenancy

import (
	"maps"
	"regexp"
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"dodo/deploy/kube"
	"dodo/store/util/errs"
	"dodo/store/util/text"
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

var readVerbs = []string{"get", "list", "watch"}

// installerRights has neither bind nor escalate, so a chart can give its pods no more than this.
var installerRights = sync.OnceValue(func() *rbacac.ClusterRoleApplyConfiguration {
	role := rbacac.ClusterRole(installerRole).WithRules(
		rbacac.PolicyRule().WithVerbs(readVerbs...).WithAPIGroups("").WithResources("pods/log", "endpoints"),
		rbacac.PolicyRule().WithVerbs(readVerbs...).WithAPIGroups("discovery.k8s.io").WithResources("endpointslices"))
	for _, group := range slices.Sorted(maps.Keys(writable)) {
		role.WithRules(rbacac.PolicyRule().WithAPIGroups(group).WithResources(writable[group]...).
			WithVerbs(readVerbs...).WithVerbs("create", "update", "patch", "delete", "deletecollection"))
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
	return bindInstaller(ns, "ClusterRole", installerRole)
}

func bindInstaller(ns kube.Namespace, kind, role string) *rbacac.RoleBindingApplyConfiguration {
	return rbacac.RoleBinding(role, ns.Name()).
		WithRoleRef(rbacac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind(kind).WithName(role)).
		WithSubjects(rbacac.Subject().WithAPIGroup(rbacv1.GroupName).WithKind("User").WithName(ns.Installer()))
}

// operatorRights are those for the allowed groups. As they are in a Role, they cover no kind that is cluster-wide.
func operatorRights(ns kube.Namespace, groups []string) []any {
	if len(groups) == 0 {
		return nil
	}
	const name = kube.OwnPrefix + "operators"
	all := rbacac.PolicyRule().WithAPIGroups(groups...).WithResources("*").WithVerbs("*")
	return []any{rbacac.Role(name, ns.Name()).WithRules(all), bindInstaller(ns, "Role", name)}
}

// closedGroups are Kubernetes' own, and those whose namespaced kinds route any host, run as the cluster's admin, or
// widen a network policy.
var closedGroups = regexp.MustCompile(
	`^[^.]*$|(^|\.)(k8s\.io|traefik\.io|traefik\.containo\.us|cattle\.io|cilium\.io|projectcalico\.org)$`)

// CheckGroup refuses an API group that no environment can be allowed.
func CheckGroup(group string) error {
	if len(validation.IsDNS1123Subdomain(group)) > 0 || closedGroups.MatchString(group) {
		return errs.Invalid.Errorf("%q is no operator's API group, or its kinds reach outside an environment",
			text.Shorten(group, 80)).
			Hint("give the part of its objects' apiVersion before the slash, such as postgresql.cnpg.io")
	}
	return nil
}
