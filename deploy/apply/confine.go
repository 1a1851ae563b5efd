package apply

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/dynamic"

	"dodo/deploy/kube"
	"dodo/deploy/object"
)

// These patches close two ways around a tenant's network policy.

// dropRawSockets takes from each container the capability with which it could forge packets.
func dropRawSockets(pod map[string]any) {
	for _, container := range object.Containers(pod) {
		capabilities := object.MapAt(container, "securityContext", "capabilities")
		dropped, _ := capabilities["drop"].([]any)
		if !slices.Contains(dropped, "ALL") && !slices.Contains(dropped, "NET_RAW") {
			capabilities["drop"] = append(dropped, "NET_RAW")
		}
	}
}

// awaitPolicyScript ends once the policy refuses the way to the kubelet. No other failure counts, as a pod's own
// settings can cause those. The kernel reports the refusal only with its second try, after a second. The script gives
// up after 30 seconds, so that apps still start if the policy is not enforced.
//
// It is part of each app's record: a change to it needs a new field in store.Patches.
const awaitPolicyScript = `case $NODE in *:*) NODE=[$NODE] ;; esac
end=$(expr $(date +%s) + 30)
until timeout 3 wget -q -O /dev/null "http://$NODE:10250" 2>&1 | grep -q refused; do
  [ $(date +%s) -lt $end ] || exit 0
  sleep 0.1
done`

// awaitPolicy holds a pod's own containers back until its network policy is in force.
func awaitPolicy(pod map[string]any) {
	node := coreac.EnvVarSource().
		WithFieldRef(coreac.ObjectFieldSelector().WithAPIVersion("v1").WithFieldPath("status.hostIP"))
	const nobody = 65534
	harmless := coreac.SecurityContext().WithRunAsUser(nobody).WithRunAsGroup(nobody).
		WithAllowPrivilegeEscalation(false).WithCapabilities(coreac.Capabilities().WithDrop("ALL")).
		WithSeccompProfile(coreac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault))
	waiter := object.FromConfigs(coreac.Container().WithName(kube.AwaitPolicyContainer).WithImage(kube.HelperImage).
		WithCommand("sh", "-c", awaitPolicyScript).WithEnv(coreac.EnvVar().WithName("NODE").WithValueFrom(node)).
		WithSecurityContext(harmless))[0].Object
	// With the amounts of a container that runs later, it changes neither the pod's use of the quota nor its class.
	if containers := object.MapsIn(pod["containers"]); len(containers) > 0 {
		copyAmounts(waiter, containers[0])
	}
	others, _ := pod["initContainers"].([]any)
	pod["initContainers"] = append([]any{waiter}, others...)
}

func copyAmounts(to, from map[string]any) {
	for _, side := range []string{"requests", "limits"} {
		for _, name := range []string{"cpu", "memory"} {
			amount, given, _ := unstructured.NestedFieldNoCopy(from, "resources", side, name)
			if given {
				object.MapAt(to, "resources", side)[name] = amount
			}
		}
	}
}

// sendAsConfined applies a Job or a Pod that exists already, with the confinement that it was made with.
// Kubernetes lets neither change, and a chart that keeps one as it is must not fail for dodo's sake.
func sendAsConfined(
	ctx context.Context, resource dynamic.ResourceInterface, obj *unstructured.Unstructured, refusal error,
) (*unstructured.Unstructured, error) {
	live, err := resource.Get(ctx, obj.GetName(), metav1.GetOptions{})
	if err != nil {
		return nil, refusal
	}
	copyConfinement(podSpec(obj), podSpec(live))
	return write(ctx, resource, obj)
}

func podSpec(obj *unstructured.Unstructured) map[string]any {
	path, _ := object.PodTemplatePath(obj.GetKind())
	return object.MapAt(object.MapAt(obj.Object, path...), "spec")
}

func copyConfinement(to, from map[string]any) {
	isWaiter := func(item any) bool {
		container, _ := item.(map[string]any)
		return container["name"] == kube.AwaitPolicyContainer
	}
	wanted, _ := to["initContainers"].([]any)
	live, _ := from["initContainers"].([]any)
	wanted = slices.DeleteFunc(wanted, isWaiter)
	if len(live) > 0 && isWaiter(live[0]) {
		wanted = slices.Insert(wanted, 0, live[0])
	}
	delete(to, "initContainers")
	if len(wanted) > 0 {
		to["initContainers"] = wanted
	}
	for _, container := range object.Containers(to) {
		for _, old := range object.Containers(from) {
			if old["name"] == container["name"] {
				copyCapabilities(container, old)
			}
		}
	}
}

func copyCapabilities(to, from map[string]any) {
	old, hasContext := from["securityContext"].(map[string]any)
	security := object.MapAt(to, "securityContext")
	if capabilities, given := old["capabilities"]; given {
		security["capabilities"] = capabilities
	} else {
		delete(security, "capabilities")
	}
	if !hasContext && len(security) == 0 {
		delete(to, "securityContext")
	}
}
