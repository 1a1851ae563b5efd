package unsplit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

// The cluster enforces the walls. What is here finds a breach before anything
// is committed or applied, so that a refused chart leaves nothing behind.

var podChecks = sync.OnceValues(func() (policy.Evaluator, error) { return policy.NewEvaluator(policy.DefaultChecks(), nil) })

func refuse(obj *unstructured.Unstructured, format string, args ...any) error {
	return refusedError{fmt.Errorf("%s is refused: %s", identify(obj), fmt.Sprintf(format, args...))}
}

// Vet checks what a tenant's chart holds, as far as that needs no cluster.
func (p *Preview) Vet() error {
	if p.space == System {
		return nil
	}
	var errs []error
	for _, obj := range p.objects {
		errs = append(errs, p.vet(obj.Unstructured))
	}
	return errors.Join(errs...)
}

func (p *Preview) vet(obj *unstructured.Unstructured) error {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	clusterIP, _, _ := unstructured.NestedString(obj.Object, "spec", "clusterIP")
	switch ns := obj.GetNamespace(); {
	case obj.GetKind() == "NetworkPolicy":
		return refuse(obj, "an environment's network policy is dodo's, and a chart cannot widen it; turn it off in the chart's values, often with networkPolicy.enabled=false")
	case !isWritable(resource):
		return refuse(obj, "an environment's charts may not make this kind, which is cluster-wide or reaches past the environment's walls; turn it off in the chart's values")
	case ns != "" && ns != p.space.Namespace():
		return refuse(obj, "it is in the namespace %s, and this environment has only %s", ns, p.space.Namespace())
	case obj.GetName() == "":
		return refuse(obj, "it has no name")
	case strings.HasPrefix(obj.GetName(), ownPrefix):
		return refuse(obj, "names that start with %s are dodo's own", ownPrefix)
	case obj.GetKind() == "Secret" && obj.GetLabels()["owner"] == "helm":
		return refuse(obj, "the label owner=helm marks Helm's own records; leave it out")
	case obj.GetKind() == "Service" && clusterIP != "" && clusterIP != corev1.ClusterIPNone:
		return refuse(obj, "a Service may not claim an address; leave clusterIP out")
	}
	return vetPods(obj)
}

// vetPods applies Pod Security to a pod's template. The cluster would take the
// Deployment, and only then refuse each of its pods.
func vetPods(obj *unstructured.Unstructured) error {
	path, ok := podTemplates[obj.GetKind()]
	if !ok {
		return nil
	}
	var template corev1.PodTemplateSpec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(mapAt(obj.DeepCopy().Object, path...), &template); err != nil {
		return refuse(obj, "its pod is not valid: %v", err)
	}
	checks, err := podChecks()
	if err != nil {
		return err
	}
	baseline := psa.LevelVersion{Level: psa.LevelBaseline, Version: psa.LatestVersion()}
	if result := policy.AggregateCheckResults(checks.EvaluatePod(baseline, &template.ObjectMeta, &template.Spec)); !result.Allowed {
		return refuse(obj, "it violates Pod Security baseline: %s", result.ForbiddenDetail())
	}
	if strings.HasPrefix(template.Spec.PriorityClassName, "system-") {
		return refuse(obj, "a pod may not have one of the system's priority classes")
	}
	return nil
}

// Rehearse has the API server judge the objects that its admission policy or
// the installer's rights may refuse, and changes nothing. The space must exist.
func (c *Cluster) Rehearse(ctx context.Context, p *Preview, app string) error {
	a, err := c.asInstaller(p.space, app)
	if err != nil || p.space == System {
		return err
	}
	var errs []error
	for _, obj := range a.adaptIngresses(p.all()) {
		if !needsRehearsal(obj) {
			continue
		}
		mapping, err := c.api.mapping(ctx, obj.GroupVersionKind())
		if err == nil {
			obj = a.stamp(obj, mapping)
			_, err = a.as.resource(mapping, obj.GetNamespace()).Apply(ctx, obj.GetName(), obj,
				metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: []string{metav1.DryRunAll}})
		}
		// A binding is not found while the chart's own Role is not there.
		if err = objectError(identify(obj), err); errors.As(err, new(refusedError)) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func needsRehearsal(obj *unstructured.Unstructured) bool {
	spec, _ := obj.Object["spec"].(map[string]any)
	switch obj.GetKind() {
	case "Ingress", "Role", "RoleBinding":
		return true
	case "Service":
		return spec["type"] != nil && spec["type"] != "ClusterIP" || spec["externalIPs"] != nil || len(obj.GetAnnotations()) > 0
	}
	return spec["volumeName"] != nil
}
