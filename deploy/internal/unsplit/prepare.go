package unsplit

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"
)

const (
	installerRole = ownPrefix + "installer"
	podSecurity   = "pod-security.kubernetes.io/enforce"
)

//go:embed admission.yaml
var admissionPolicies []byte

// writable is all that a tenant's chart may hold, by API group. It is written
// out, because the stock admin role grows with every operator. It has no
// Endpoints, quotas, network policies or Traefik resources.
var writable = map[string][]string{
	"":                          {"configmaps", "secrets", "services", "serviceaccounts", "persistentvolumeclaims", "pods", "replicationcontrollers", "events"},
	"apps":                      {"deployments", "statefulsets", "daemonsets", "replicasets", "deployments/scale", "statefulsets/scale"},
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
		if rule.APIGroups[0] == group && slices.Contains(rule.Resources, resource) && slices.Contains(rule.Verbs, verb) {
			return true
		}
	}
	return verb == "create" && slices.Contains(everybodysRights[group], resource)
}

// Prepare gives a cluster what all environments share.
func (c *Cluster) Prepare(ctx context.Context) error {
	policies, err := parseManifest(bytes.NewReader(admissionPolicies))
	if err != nil {
		return err
	}
	// The ingress needs host ports.
	shared := c.own(System, "", coreac.Namespace(System.Namespace()).WithLabels(map[string]string{podSecurity: "privileged"}), installerRights())
	shared.objects = append(shared.objects, policies...)
	if _, err = shared.Apply(ctx, nil); errors.As(err, new(unknownKindError)) {
		return errors.Join(errors.New("dodo needs Kubernetes "+MinVersion+" or later, for its admission policies; upgrade the cluster"), err)
	}
	return err
}

// CheckPolicy returns a TransientError until the API server enforces what Prepare applied.
func (c *Cluster) CheckPolicy(ctx context.Context) error {
	probe := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: ownPrefix + "walls-probe"}}
	_, err := c.admin.core.Secrets(System.Namespace()).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil:
		return TransientError{errors.New("the API server does not enforce dodo's admission policy yet")}
	case apierrors.IsInvalid(err):
		return nil
	}
	return err
}

// HasStorage reports whether claims that name no storage class get a volume.
func (c *Cluster) HasStorage(ctx context.Context) (bool, error) {
	classes := schema.GroupVersionResource{Group: "storage.k8s.io", Version: "v1", Resource: "storageclasses"}
	list, err := c.admin.dynamic.Resource(classes).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	for _, class := range list.Items {
		if class.GetAnnotations()["storageclass.kubernetes.io/is-default-class"] == "true" {
			return true, nil
		}
	}
	return false, nil
}
