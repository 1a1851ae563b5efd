package unsplit

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"dodo/store/util/text"
)

// Admit holds a tenant's chart against the rules of admission.yaml and the
// installer's rights, with no cluster to ask. The two must be changed together.
func (p *Preview) Admit(app string, w Walls) error {
	if p.space == System {
		return nil
	}
	var errs []error
	offline := applier{Cluster: new(Cluster), space: p.space, app: app}
	for _, obj := range offline.adaptIngresses(p.all()) {
		if err := w.admit(p.space, obj); err != nil {
			errs = append(errs, refuse(obj, "%v", err))
		}
	}
	return errors.Join(errs...)
}

func (w Walls) admit(space Space, obj *unstructured.Unstructured) error {
	switch obj.GetKind() {
	case "Ingress":
		return admitAs(obj, func(ingress *netv1.Ingress) error { return w.admitIngress(space, ingress) })
	case "Service":
		return admitAs(obj, admitService)
	case "Role":
		return admitAs(obj, admitRole)
	case "RoleBinding":
		return admitAs(obj, func(binding *rbacv1.RoleBinding) error { return admitBinding(space, binding) })
	}
	for _, claim := range claimSpecs(obj) {
		if name, _ := claim["volumeName"].(string); name != "" {
			return errors.New("a claim may not name the volume that it wants; leave volumeName out")
		}
	}
	return nil
}

func admitAs[T any](obj *unstructured.Unstructured, admit func(*T) error) error {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed); err != nil {
		return fmt.Errorf("it is not valid: %w", err)
	}
	return admit(typed)
}

// claimSpecs returns the specs of the claims that an object is, or has Kubernetes make.
func claimSpecs(obj *unstructured.Unstructured) (specs []map[string]any) {
	if obj.GetKind() == "PersistentVolumeClaim" {
		return append(specs, mapAt(obj.DeepCopy().Object, "spec"))
	}
	path, hasPods := podTemplates[obj.GetKind()]
	if !hasPods {
		return nil
	}
	obj = obj.DeepCopy() // mapAt adds what is missing
	for _, template := range claimTemplates(obj) {
		specs = append(specs, mapAt(template, "spec"))
	}
	for _, volume := range mapsIn(mapAt(mapAt(obj.Object, path...), "spec")["volumes"]) {
		specs = append(specs, mapAt(volume, "ephemeral", "volumeClaimTemplate", "spec"))
	}
	return specs
}

func (w Walls) admitIngress(space Space, ingress *netv1.Ingress) error {
	hostless := slices.ContainsFunc(ingress.Spec.Rules, func(rule netv1.IngressRule) bool { return rule.Host == "" })
	if hostless || ingress.Spec.DefaultBackend != nil {
		return fmt.Errorf("an Ingress needs a host in every rule, such as app.%s, and may have no default backend",
			w.Domains[0])
	}
	for _, rule := range ingress.Spec.Rules {
		if !w.allowsHost(rule.Host) {
			return fmt.Errorf("an Ingress host must be %s, or one label below, and not portal, p, ns1, ns2, a wildcard "+
				"or another environment's domain; change %q in the chart's values",
				strings.Join(w.Domains, " or "), text.Shorten(rule.Host, 100))
		}
		if rule.HTTP == nil {
			continue
		}
		for _, path := range rule.HTTP.Paths {
			if err := admitPath(space, path); err != nil {
				return err
			}
		}
	}
	for _, tls := range ingress.Spec.TLS {
		if tls.SecretName != tlsSecret {
			return fmt.Errorf("an Ingress may use only the environment's certificate, the Secret %s; leave secretName out",
				tlsSecret)
		}
	}
	return admitAnnotations(ingress.Annotations)
}

func (w Walls) allowsHost(host string) bool {
	if slices.Contains(w.Domains, host) {
		return true
	}
	label, domain, _ := strings.Cut(host, ".")
	reserved := slices.Contains([]string{"*", "portal", "p", "ns1", "ns2"}, label)
	return slices.Contains(w.Domains, domain) && !reserved && !slices.Contains(w.ForeignHosts, host)
}

func admitPath(space Space, path netv1.HTTPIngressPath) error {
	// adaptIngresses has led all that it could follow to a stand-in.
	if service := path.Backend.Service; service == nil || !strings.HasSuffix(service.Name, "-"+space.ID) {
		return errors.New("an Ingress must lead to a TCP port of a Service of the same chart, which has a selector")
	}
	if strings.ContainsAny(path.Path, "`\"") {
		return errors.New("an Ingress path may hold no backtick or double quote")
	}
	return nil
}

func admitService(service *corev1.Service) error {
	inside := []corev1.ServiceType{"", corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName}
	if !slices.Contains(inside, service.Spec.Type) || len(service.Spec.ExternalIPs) > 0 {
		return errors.New("a Service must be of type ClusterIP, with no externalIPs; " +
			"set the chart's service type so, and open a port with --publish")
	}
	return admitAnnotations(service.Annotations)
}

func admitAnnotations(annotations map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if err := checkTraefikAnnotation(key, annotations[key]); err != nil {
			return err
		}
	}
	return nil
}

const withoutRBAC = "turn it off in the chart's values, often with rbac.create=false"

func admitRole(role *rbacv1.Role) error {
	for _, rule := range role.Rules {
		// Without repeats, a long list soon comes to something that is not held.
		resources, verbs := distinct(rule.Resources), distinct(rule.Verbs)
		for _, group := range distinct(rule.APIGroups) {
			for _, resource := range resources {
				for _, verb := range verbs {
					if !installerMay(verb, group, resource) {
						right := text.Shorten(verb+" "+strings.TrimSuffix(resource+"."+group, "."), 100)
						return fmt.Errorf("it grants rights that an environment's apps may not have, such as %q; %s",
							right, withoutRBAC)
					}
				}
			}
		}
	}
	return nil
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func admitBinding(space Space, binding *rbacv1.RoleBinding) error {
	for _, subject := range binding.Subjects {
		if subject.Kind != "ServiceAccount" || subject.Namespace != "" && subject.Namespace != space.Namespace() {
			return errors.New("a role may be bound only to the environment's own service accounts")
		}
	}
	// Only the cluster knows what its other roles hold.
	stock := []string{"cluster-admin", "admin", "edit", "view"}
	if role := binding.RoleRef; role.Kind == "ClusterRole" && slices.Contains(stock, role.Name) {
		return fmt.Errorf("the role %s grants rights that an environment's apps may not have; %s", role.Name, withoutRBAC)
	}
	return nil
}
