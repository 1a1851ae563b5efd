package tenancy

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"dodo/deploy/apply"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
)

// Public charts are written for a whole cluster. Where leaving something out, or changing it, gives a tenant no new
// right, dodo does that and says so. It touches only what would otherwise be refused.

// adaptation is the work on one release.
type adaptation struct {
	*manifest.Manifest
	domains []string
	values  []byte
	// changed are the templates whose objects it has touched, and remarks have the objects that each is about.
	changed map[string]bool
	remarks map[string][]string
}

// Adapt fits a tenant's release to its environment, and adds a note for each kind of change. values are the user's
// own, as JSON. It returns the templates whose objects have changed.
func Adapt(m *manifest.Manifest, domains []string, values []byte) (templates []string) {
	if m.Namespace == kube.System {
		return nil
	}
	a := adaptation{
		Manifest: m, domains: domains, values: values, changed: map[string]bool{}, remarks: map[string][]string{},
	}
	a.adaptClusterRoles()
	m.Objects = slices.DeleteFunc(m.Objects, func(obj manifest.Object) (isLeftOut bool) {
		switch obj.GetKind() {
		case "NetworkPolicy":
			a.remark(obj, "left out, as the environment has dodo's network policy, "+
				"by which its apps all reach one another")
			return true
		case "Ingress":
			return a.adaptIngress(obj)
		case "Service":
			a.adaptService(obj)
		case "Role":
			a.adaptRole(obj)
		}
		a.adaptPod(obj)
		return false
	})
	for _, remark := range slices.Sorted(maps.Keys(a.remarks)) {
		m.Notes = append(m.Notes, listSome(a.remarks[remark])+": "+remark)
	}
	return slices.Sorted(maps.Keys(a.changed))
}

// listSome names the first few of some objects.
func listSome(names []string) string {
	const few = 4
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few-1], ", "), len(names)-few+1)
	}
	return strings.Join(names, ", ")
}

func (a adaptation) note(obj manifest.Object, remark string) {
	a.remarks[remark] = append(a.remarks[remark], object.Identify(obj.Unstructured).String())
}

// remark is note for an object that is changed here.
func (a adaptation) remark(obj manifest.Object, remark string) {
	a.note(obj, remark)
	a.changed[obj.Template] = true
}

// placeholder matches the hosts that charts have by default, and no host at all.
var placeholder = regexp.MustCompile(`(^|\.)(example\.(com|org|net)|local|localhost|domain|tld|)$`)

func (a adaptation) adaptIngress(obj manifest.Object) (isLeftOut bool) {
	spec, _ := obj.Object["spec"].(map[string]any)
	isMeant := func(rule map[string]any) bool {
		host := object.StringAt(rule, "host")
		isOwn := slices.ContainsFunc(a.domains,
			func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) })
		return isOwn || !placeholder.MatchString(host) || host != "" && bytes.Contains(a.values, []byte(host))
	}
	if rules := object.MapsIn(spec["rules"]); spec["defaultBackend"] == nil && !slices.ContainsFunc(rules, isMeant) {
		a.remark(obj, "left out, as it has no host of yours; "+
			"serve the app with --expose, or set the host in its values")
		return true
	}
	hasOwn := false
	for _, tls := range object.MapsIn(spec["tls"]) {
		if name := object.StringAt(tls, "secretName"); name != "" && name != ingress.TLSSecret {
			hasOwn = true
			delete(tls, "secretName")
		}
	}
	annotations, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "annotations")
	own, _ := annotations.(map[string]any)
	const resolver = "traefik.ingress.kubernetes.io/router.tls.certresolver"
	if hasOwn || own[resolver] != nil {
		// cert-manager would write its certificate over dodo's.
		maps.DeleteFunc(own, func(key string, _ any) bool {
			return strings.Contains(key, "cert-manager.io/") || key == "kubernetes.io/tls-acme" || key == resolver
		})
		a.remark(obj, "served with dodo's certificate, in place of its own")
	}
	return false
}

func (a adaptation) adaptService(obj manifest.Object) {
	kind := corev1.ServiceType(object.StringAt(obj.Object, "spec", "type"))
	if kind != corev1.ServiceTypeLoadBalancer && kind != corev1.ServiceTypeNodePort {
		return
	}
	spec := object.MapAt(obj.Object, "spec")
	spec["type"] = string(corev1.ServiceTypeClusterIP)
	maps.DeleteFunc(spec, func(key string, _ any) bool {
		return strings.Contains(strings.ToLower(key), "loadbalancer") || key == "externalTrafficPolicy" ||
			key == "healthCheckNodePort"
	})
	for _, port := range object.MapsIn(spec["ports"]) {
		delete(port, "nodePort")
	}
	a.remark(obj, "of type ClusterIP in place of "+string(kind)+"; open a port with --expose or --publish")
}

// adaptRole drops the right to use a kind that Kubernetes no longer has.
func (a adaptation) adaptRole(obj manifest.Object) {
	rules, _ := obj.Object["rules"].([]any)
	left := slices.DeleteFunc(slices.Clone(rules), func(rule any) bool {
		fields, _ := rule.(map[string]any)
		return string(object.JSON(fields["resources"])) == `["podsecuritypolicies"]`
	})
	if len(left) < len(rules) {
		obj.Object["rules"] = left
		a.remark(obj, "its rule for PodSecurityPolicies is left out, as Kubernetes has none")
	}
}

func (a adaptation) adaptPod(obj manifest.Object) {
	path, hasPods := object.PodTemplatePath(obj.GetKind())
	found, _, _ := unstructured.NestedFieldNoCopy(obj.Object, append(slices.Clip(path), "spec")...)
	pod, _ := found.(map[string]any)
	if !hasPods || pod == nil {
		return
	}
	before, _ := pod["initContainers"].([]any)
	if left := slices.DeleteFunc(slices.Clone(before), tunesKernel); len(left) < len(before) {
		pod["initContainers"] = left
		a.remark(obj, "its privileged container that raises vm.max_map_count is left out; "+
			"if the program misses that, a server admin sets it on each node")
	}
	// Every apply makes this patch.
	if slices.ContainsFunc(object.Containers(runtime.DeepCopyJSON(pod)), apply.FitMemoryLimit) {
		a.note(obj, "a container asks for more memory than the default limit, so its limit is its request and "+
			apply.DefaultMemoryLimit.String())
	}
}

// tunesKernel finds the container that charts of Elasticsearch and its kin have. Newer systems need none.
func tunesKernel(container any) bool {
	fields, _ := container.(map[string]any)
	isPrivileged, _, _ := unstructured.NestedBool(fields, "securityContext", "privileged")
	return isPrivileged && bytes.Contains(object.JSON([]any{fields["command"], fields["args"]}),
		[]byte("vm.max_map_count"))
}

// adaptClusterRoles leaves out one that grants nothing, with its bindings. Where pods may read from the API server,
// one that reads only what a Role may read becomes a Role.
func (a adaptation) adaptClusterRoles() {
	empty, narrowed := map[string]bool{}, map[string]bool{}
	for _, obj := range a.Objects {
		if obj.GetKind() != "ClusterRole" {
			continue
		}
		role, err := object.As[rbacv1.ClusterRole](obj.Object)
		if err == nil && role.AggregationRule == nil {
			empty[role.Name] = len(role.Rules) == 0
			narrowed[role.Name] = a.Allowed.ReadAPI && isNarrowable(obj.Unstructured, a.Allowed.Groups) &&
				!a.has("Role", role.Name)
		}
	}
	a.Objects = slices.DeleteFunc(a.Objects, func(obj manifest.Object) (isLeftOut bool) {
		kind, name := obj.GetKind(), obj.GetName()
		if kind != "ClusterRole" && object.StringAt(obj.Object, "roleRef", "kind") != "ClusterRole" {
			return false
		}
		if kind != "ClusterRole" {
			name = object.StringAt(obj.Object, "roleRef", "name")
		}
		switch {
		case empty[name]:
			a.remark(obj, "left out, as the role grants nothing")
		case narrowed[name]:
			a.remark(obj, "narrowed to the environment's namespace")
			obj.SetKind(strings.TrimPrefix(kind, "Cluster"))
			if kind != "ClusterRole" {
				object.MapAt(obj.Object, "roleRef")["kind"] = "Role"
			}
		}
		return empty[name]
	})
}

func (a adaptation) has(kind, name string) bool {
	return slices.ContainsFunc(a.Objects,
		func(obj manifest.Object) bool { return obj.GetKind() == kind && obj.GetName() == name })
}

// isNarrowable reports whether an object is a ClusterRole that only reads, and only what a Role may.
func isNarrowable(obj *unstructured.Unstructured, allowedGroups []string) bool {
	role, err := object.As[rbacv1.Role](obj.Object)
	if obj.GetKind() != "ClusterRole" || err != nil || admitRole(role, allowedGroups) != nil {
		return false
	}
	return !slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
		writes := func(verb string) bool { return !slices.Contains(readVerbs, verb) }
		return len(rule.NonResourceURLs) > 0 || slices.ContainsFunc(rule.Verbs, writes)
	})
}
