// Package preflight finds out what a cluster is like before dodo writes to it: its version,
// what the given credentials may do, and what another dodo has left there.
package preflight

import (
	"context"
	"errors"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"dodo/deploy/account"
	"dodo/deploy/kube"
	"dodo/deploy/object"
)

// Findings are what dodo sees of a cluster before it writes to it. What its
// credentials may not read is left out, and named in Missing.
type Findings struct {
	Identity, Version string
	TooOld, NoStorage bool
	Missing           []string
	Servers           []string
	Namespaces        []kube.Namespace
}

// Inspect changes nothing.
func Inspect(ctx context.Context, conn *kube.Conn) (f Findings, err error) {
	f.Version, err = conn.Version(ctx)
	if err != nil {
		return f, err
	}
	f.TooOld = isTooOld(f.Version)
	f.Missing, err = missingRights(ctx, conn)
	if err != nil {
		return f, err
	}
	var failures []error
	note := func(err error) {
		if !apierrors.IsForbidden(err) || len(f.Missing) == 0 {
			failures = append(failures, err)
		}
	}
	f.Identity, err = conn.Identity(ctx)
	note(err)
	f.Servers, err = account.New(conn).Servers(ctx)
	note(err)
	f.Namespaces, err = conn.EnvNamespaces(ctx)
	note(err)
	hasStorage, err := conn.HasDefaultStorageClass(ctx)
	note(err)
	f.NoStorage = err == nil && !hasStorage
	return f, errors.Join(failures...)
}

func isTooOld(serverVersion string) bool {
	parsed, err := version.ParseGeneric(serverVersion)
	return err != nil || !parsed.AtLeast(version.MustParseGeneric(kube.MinVersion))
}

type right struct{ verb, group, resource, description string }

var (
	allRights = right{"*", "*", "*", "all that cluster-admin may do"}
	// usualGaps are named too, as the lack of allRights alone would tell little.
	usualGaps = []right{
		{"create", "", "namespaces", "create namespaces"},
		{"create", "apiextensions.k8s.io", "customresourcedefinitions", "create custom resource definitions"},
		{"create", "rbac.authorization.k8s.io", "clusterrolebindings", "create cluster role bindings"},
		{"create", "admissionregistration.k8s.io", "validatingadmissionpolicies", "create admission policies"},
		{"impersonate", "", "users", "impersonate users"},
	}
)

func missingRights(ctx context.Context, conn *kube.Conn) ([]string, error) {
	isAdmin, err := allRights.isHeld(ctx, conn)
	if err != nil || isAdmin {
		return nil, err
	}
	missing := []string{allRights.description}
	for _, r := range usualGaps {
		held, err := r.isHeld(ctx, conn)
		if err != nil {
			return nil, err
		}
		if !held {
			missing = append(missing, r.description)
		}
	}
	return missing, nil
}

func (r right) isHeld(ctx context.Context, conn *kube.Conn) (bool, error) {
	api := authorizationv1.SchemeGroupVersion
	question := &authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: api.String(), Kind: "SelfSubjectAccessReview"},
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: r.verb, Group: r.group, Resource: r.resource},
		},
	}
	answer, err := conn.Admin.Dynamic.Resource(api.WithResource("selfsubjectaccessreviews")).
		Create(ctx, object.FromConfigs(question)[0], metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	allowed, _, _ := unstructured.NestedBool(answer.Object, "status", "allowed")
	return allowed, nil
}
