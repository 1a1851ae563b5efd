package tenancy

import (
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/store/util/errs"
)

// The cluster enforces the isolation. The checks here find a breach before anything
// is committed or applied, so that a refused chart leaves nothing behind.

var podChecks = sync.OnceValues(func() (policy.Evaluator, error) {
	return policy.NewEvaluator(policy.DefaultChecks(), nil)
})

// CheckObjects checks the kinds, names and pods of a tenant's chart, as far as that needs no cluster.
func CheckObjects(m *manifest.Manifest) error {
	if m.Namespace == kube.System {
		return nil
	}
	return checkEach(m.All(), func(obj *unstructured.Unstructured) error { return checkObject(m, obj) })
}

func checkObject(m *manifest.Manifest, obj *unstructured.Unstructured) error {
	ns := m.Namespace
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	clusterIP := object.StringAt(obj.Object, "spec", "clusterIP")
	switch named := obj.GetNamespace(); {
	case CheckGroup(resource.Group) == nil && !slices.Contains(m.Allowed.Groups, resource.Group):
		return errs.Invalid.Errorf("an environment's charts may not make this kind, which is an operator's").
			Hint("turn it off in the chart's values, or have a server admin allow it: "+
				"ssh dodo env set %s --allow-kinds %s", ns.Env, resource.Group)
	case !m.Allowed.ReadAPI && isNarrowable(obj, m.Allowed.Groups):
		return errs.Invalid.Errorf("an environment's charts may not make this kind, which is cluster-wide").
			Hint("turn it off in the chart's values. If the app must watch its own namespace, "+
				"a server admin can allow that: ssh dodo env set %s --allow-api read", ns.Env)
	case !isWritable(resource) && !slices.Contains(m.Allowed.Groups, resource.Group):
		return errs.Invalid.Errorf("an environment's charts may not make this kind, " +
			"which is cluster-wide or reaches outside the environment").Hint("turn it off in the chart's values")
	case named != "" && named != ns.Name():
		return errs.Invalid.Errorf("it is in the namespace %s, and this environment has only %s", named, ns.Name())
	case obj.GetName() == "":
		return errs.Invalid.Errorf("it has no name")
	case strings.HasPrefix(obj.GetName(), kube.OwnPrefix):
		return errs.Invalid.Errorf("names that start with %s are dodo's own", kube.OwnPrefix)
	case obj.GetKind() == "Secret" && obj.GetLabels()["owner"] == "helm":
		return errs.Invalid.Errorf("the label owner=helm marks Helm's own records").Hint("leave it out")
	case obj.GetKind() == "Service" && clusterIP != "" && clusterIP != corev1.ClusterIPNone:
		return errs.Invalid.Errorf("a Service may not claim an address").Hint("leave clusterIP out")
	}
	return checkPodSecurity(obj)
}

// checkPodSecurity applies Pod Security to a pod's template. The cluster would take the
// Deployment, and only then refuse each of its pods.
func checkPodSecurity(obj *unstructured.Unstructured) error {
	path, hasPods := object.PodTemplatePath(obj.GetKind())
	if !hasPods {
		return nil
	}
	template, err := object.As[corev1.PodTemplateSpec](object.MapAt(obj.DeepCopy().Object, path...))
	if err != nil {
		return errs.Invalid.Errorf("its pod is not valid: %w", err)
	}
	checks, err := podChecks()
	if err != nil {
		return err
	}
	baseline := psa.LevelVersion{Level: psa.LevelBaseline, Version: psa.LatestVersion()}
	result := policy.AggregateCheckResults(checks.EvaluatePod(baseline, &template.ObjectMeta, &template.Spec))
	if !result.Allowed {
		return errs.Invalid.Errorf("it violates Pod Security baseline: %s", result.ForbiddenDetail())
	}
	if strings.HasPrefix(template.Spec.PriorityClassName, "system-") {
		return errs.Invalid.Errorf("a pod may not have one of the system's priority classes")
	}
	return nil
}
