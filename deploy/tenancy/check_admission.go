package tenancy

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// CheckAdmission holds a tenant's chart against the rules of admission.yaml and the
// installer's rights, with no cluster to ask. The two must be changed together.
func CheckAdmission(m *manifest.Manifest, app string, p Policy) error {
	if m.Namespace == kube.System {
		return nil
	}
	adapter := ingress.Adapter{Class: ingress.OwnController.Class, Namespace: m.Namespace, App: app}
	return checkEach(adapter.Adapt(m.All()), func(obj *unstructured.Unstructured) error {
		return p.admit(m.Namespace, obj)
	})
}

func (p Policy) admit(ns kube.Namespace, obj *unstructured.Unstructured) error {
	switch obj.GetKind() {
	case "Ingress":
		return admitAs(obj, func(in *netv1.Ingress) error { return p.admitIngress(ns, in) })
	case "Service":
		return admitAs(obj, admitService)
	case "Role":
		return admitAs(obj, func(role *rbacv1.Role) error { return admitRole(role, p.Allowed.Groups) })
	case "RoleBinding":
		return admitAs(obj, func(binding *rbacv1.RoleBinding) error { return admitBinding(ns, binding) })
	}
	for _, claim := range claimSpecs(obj) {
		if object.StringAt(claim, "volumeName") != "" {
			return errs.Invalid.Errorf("a claim may not name the volume that it wants").Hint("leave volumeName out")
		}
	}
	return admitImages(ns, obj)
}

var imageID = regexp.MustCompile(`^(sha256:[^/]*|[0-9a-f]{64})$`)

func admitImages(ns kube.Namespace, obj *unstructured.Unstructured) error {
	path, hasPods := object.PodTemplatePath(obj.GetKind())
	if !hasPods {
		return nil
	}
	const kept = "/" + kube.KeptImages + "/"
	for _, container := range object.Containers(object.MapAt(object.MapAt(obj.DeepCopy().Object, path...), "spec")) {
		switch image := object.StringAt(container, "image"); {
		case imageID.MatchString(image):
			return errs.Invalid.Errorf("an image must be given by its name, and not by its ID").
				Hint("send one from your machine with: docker save IMAGE | ssh dodo app run ENV NAME --image -")
		case strings.Contains(image, kept) && !strings.Contains(image, kept+ns.ID+"/"):
			return errs.Denied.Errorf("the image is another environment's").Hint("push or upload it to this one")
		}
	}
	return nil
}

func admitAs[T any](obj *unstructured.Unstructured, admit func(*T) error) error {
	typed, err := object.As[T](obj.Object)
	if err != nil {
		return errs.Invalid.Errorf("it is not valid: %w", err)
	}
	return admit(typed)
}

// claimSpecs returns the specs of the claims that an object is, or has Kubernetes make.
func claimSpecs(obj *unstructured.Unstructured) (specs []map[string]any) {
	if obj.GetKind() == "PersistentVolumeClaim" {
		return append(specs, object.MapAt(obj.DeepCopy().Object, "spec"))
	}
	path, hasPods := object.PodTemplatePath(obj.GetKind())
	if !hasPods {
		return nil
	}
	obj = obj.DeepCopy() // MapAt adds what is missing
	for _, template := range object.ClaimTemplates(obj) {
		specs = append(specs, object.MapAt(template, "spec"))
	}
	for _, volume := range object.MapsIn(object.MapAt(object.MapAt(obj.Object, path...), "spec")["volumes"]) {
		specs = append(specs, object.MapAt(volume, "ephemeral", "volumeClaimTemplate", "spec"))
	}
	return specs
}

func (p Policy) admitIngress(ns kube.Namespace, in *netv1.Ingress) error {
	hostless := slices.ContainsFunc(in.Spec.Rules, func(rule netv1.IngressRule) bool { return rule.Host == "" })
	if hostless || in.Spec.DefaultBackend != nil {
		return errs.Invalid.Errorf(
			"an Ingress needs a host in every rule, such as app.%s, and may have no default backend", p.Domains[0])
	}
	for _, rule := range in.Spec.Rules {
		if err := p.admitHost(ns, rule.Host); err != nil {
			return err
		}
		if rule.HTTP == nil {
			continue
		}
		for _, path := range rule.HTTP.Paths {
			if err := admitPath(ns, path); err != nil {
				return err
			}
		}
	}
	for _, tls := range in.Spec.TLS {
		if tls.SecretName != ingress.TLSSecret {
			return errs.Invalid.
				Errorf("an Ingress may use only the environment's certificate, the Secret %s", ingress.TLSSecret).
				Hint("leave secretName out")
		}
	}
	return admitAnnotations(in.Annotations)
}

func (p Policy) admitHost(ns kube.Namespace, host string) error {
	isUnder := func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) }
	closed := slices.Clone(p.ForeignHosts)
	for _, domain := range p.Domains {
		closed = append(closed, "portal."+domain, "p."+domain, "ns1."+domain, "ns2."+domain)
	}
	shown := text.Shorten(host, 100)
	cause := errs.Invalid.Errorf("an Ingress host must be in %s or be proved, and not a wildcard, nor at or below "+
		"portal, p, ns1, ns2 or the domain of another environment", strings.Join(p.Domains, " or "))
	switch {
	case strings.HasPrefix(host, "*"):
		return cause.Hint("turn the Ingress off, and use --expose with --host %q", shown)
	case slices.Contains(p.Domains, host) || slices.Contains(p.ProvedHosts, host):
		return nil
	case slices.ContainsFunc(closed, isUnder):
		return cause.Hint("change %q in the chart's values", shown)
	case !slices.ContainsFunc(p.Domains, isUnder):
		return cause.Hint("change %q in the chart's values, or prove it first with `ssh dodo host add %s`",
			shown, ns.Env+" NAME")
	}
	return nil
}

func admitPath(ns kube.Namespace, path netv1.HTTPIngressPath) error {
	// The adapter has led all that it could follow to a stand-in.
	if service := path.Backend.Service; service == nil || !strings.HasSuffix(service.Name, "-"+ns.ID) {
		return errs.Invalid.Errorf(
			"an Ingress must lead to a TCP port of a Service of the same chart, which has a selector")
	}
	if strings.ContainsAny(path.Path, "`\"") {
		return errs.Invalid.Errorf("an Ingress path may hold no backtick or double quote")
	}
	return nil
}

func admitService(service *corev1.Service) error {
	inside := []corev1.ServiceType{"", corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName}
	if !slices.Contains(inside, service.Spec.Type) || len(service.Spec.ExternalIPs) > 0 {
		return errs.Invalid.Errorf("a Service must be of type ClusterIP, with no externalIPs").
			Hint("set the chart's service type so, and open a port with --publish")
	}
	return admitAnnotations(service.Annotations)
}

func admitAnnotations(annotations map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if err := ingress.CheckAnnotation(key, annotations[key]); err != nil {
			return err
		}
	}
	return nil
}

func admitRole(role *rbacv1.Role, allowedGroups []string) error {
	for _, rule := range role.Rules {
		// Without repeats, a long list soon comes to something that is not held.
		resources, verbs := distinct(rule.Resources), distinct(rule.Verbs)
		for _, group := range distinct(rule.APIGroups) {
			if slices.Contains(allowedGroups, group) {
				continue
			}
			for _, resource := range resources {
				if err := admitVerbs(verbs, group, resource); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func admitVerbs(verbs []string, group, resource string) error {
	for _, verb := range verbs {
		if !installerMay(verb, group, resource) {
			right := text.Shorten(verb+" "+strings.TrimSuffix(resource+"."+group, "."), 100)
			return errs.Invalid.Errorf("it grants rights that an environment's apps may not have, such as %q", right).
				Hint(kube.WithoutRBACHint)
		}
	}
	return nil
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func admitBinding(ns kube.Namespace, binding *rbacv1.RoleBinding) error {
	for _, subject := range binding.Subjects {
		if subject.Kind != "ServiceAccount" || subject.Namespace != "" && subject.Namespace != ns.Name() {
			return errs.Invalid.Errorf("a role may be bound only to the environment's own service accounts")
		}
	}
	// Only the cluster knows what its other roles hold.
	stock := []string{"cluster-admin", "admin", "edit", "view"}
	if role := binding.RoleRef; role.Kind == "ClusterRole" && slices.Contains(stock, role.Name) {
		return errs.Invalid.Errorf("the role %s grants rights that an environment's apps may not have", role.Name).
			Hint(kube.WithoutRBACHint)
	}
	return nil
}
