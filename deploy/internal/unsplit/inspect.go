package unsplit

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
)

// MinVersion is the first with admission policies.
const MinVersion = "1.30"

// Node is one machine of a cluster.
type Node struct {
	Name    string `json:"name"`
	Ready   bool   `json:"ready"`
	Version string `json:"version"`
}

// Version asks the API server for its own.
func (c *Cluster) Version(ctx context.Context) (string, error) {
	var info struct{ GitVersion string }
	data, err := c.admin.core.RESTClient().Get().AbsPath("version").MaxRetries(0).DoRaw(ctx)
	if err == nil && (json.Unmarshal(data, &info) != nil || info.GitVersion == "") {
		err = errors.New("that is no Kubernetes API server")
	}
	return info.GitVersion, err
}

// Nodes lists the cluster's.
func (c *Cluster) Nodes(ctx context.Context) (nodes []Node, err error) {
	list, err := c.admin.core.Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	for _, node := range list.Items {
		nodes = append(nodes, Node{node.Name, slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}), node.Status.NodeInfo.KubeletVersion})
	}
	return nodes, nil
}

// Identity tells a cluster from every other, whatever its address.
func (c *Cluster) Identity(ctx context.Context) (string, error) {
	ns, err := c.admin.core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	return string(ns.GetUID()), err
}

// Spaces returns the environments that have a namespace in the cluster, of any dodo.
func (c *Cluster) Spaces(ctx context.Context) (spaces []Space, err error) {
	list, err := c.admin.core.Namespaces().List(ctx, metav1.ListOptions{LabelSelector: idLabel})
	if err != nil {
		return nil, err
	}
	for _, ns := range list.Items {
		if ns.DeletionTimestamp == nil {
			spaces = append(spaces, Space{strings.TrimPrefix(ns.Name, "env-"), ns.Labels[idLabel]})
		}
	}
	return spaces, nil
}

// HasVolumes reports whether an app has any claim.
func (c *Cluster) HasVolumes(ctx context.Context, space Space, app string) (bool, error) {
	list, err := c.admin.core.PersistentVolumeClaims(space.Namespace()).List(ctx, ofApp(app))
	return err == nil && len(list.Items) > 0, err
}

// Findings are what dodo sees of a cluster before it writes to it. What its
// credentials may not read is left out, and named in Missing.
type Findings struct {
	Identity, Version string
	TooOld, NoStorage bool
	Missing           []string
	Servers           []string
	Namespaces        []Space
}

// Inspect changes nothing.
func (c *Cluster) Inspect(ctx context.Context) (f Findings, err error) {
	if f.Version, err = c.Version(ctx); err != nil {
		return f, err
	}
	parsed, bad := version.ParseGeneric(f.Version)
	f.TooOld = bad != nil || !parsed.AtLeast(version.MustParseGeneric(MinVersion))
	if f.Missing, err = c.missingRights(ctx); err != nil {
		return f, err
	}
	var errs [4]error
	var hasStorage bool
	f.Identity, errs[0] = c.Identity(ctx)
	f.Servers, errs[1] = c.Servers(ctx)
	f.Namespaces, errs[2] = c.Spaces(ctx)
	hasStorage, errs[3] = c.HasStorage(ctx)
	f.NoStorage = errs[3] == nil && !hasStorage
	return f, errors.Join(slices.DeleteFunc(errs[:], func(err error) bool { return apierrors.IsForbidden(err) && len(f.Missing) > 0 })...)
}

// missingRights names the usual gaps, as "everything" alone would tell little.
func (c *Cluster) missingRights(ctx context.Context) (missing []string, err error) {
	reviews := c.admin.dynamic.Resource(schema.GroupVersionResource{Group: "authorization.k8s.io", Version: "v1", Resource: "selfsubjectaccessreviews"})
	for _, right := range [][4]string{
		{"*", "*", "*", "all that cluster-admin may do"},
		{"create", "", "namespaces", "create namespaces"},
		{"create", "apiextensions.k8s.io", "customresourcedefinitions", "create custom resource definitions"},
		{"create", "rbac.authorization.k8s.io", "clusterrolebindings", "create cluster role bindings"},
		{"create", "admissionregistration.k8s.io", "validatingadmissionpolicies", "create admission policies"},
		{"impersonate", "", "users", "impersonate users"},
	} {
		review, err := reviews.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
			"spec": map[string]any{"resourceAttributes": map[string]any{"verb": right[0], "group": right[1], "resource": right[2]}},
		}}, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		if allowed, _, _ := unstructured.NestedBool(review.Object, "status", "allowed"); !allowed {
			missing = append(missing, right[3])
		} else if right[0] == "*" {
			return nil, nil
		}
	}
	return missing, nil
}
