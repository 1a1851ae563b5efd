package relocate

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
)

// ownedKinds are those that hold what no chart would make again: what a hook has made, or a removed app has kept.
var ownedKinds = []string{"secrets", "configmaps", "serviceaccounts"}

// CopyObjects gives a namespace in another cluster those of its apps, and Helm's records of the apps that have none
// there. An install there is then an upgrade, which finds the chart's passwords and runs no hook of a first install.
func (c *Client) CopyObjects(ctx context.Context, ns kube.Namespace, to *Client) error {
	var copies []*unstructured.Unstructured
	for _, kind := range ownedKinds {
		list, err := c.conn.Admin.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(kind)).Namespace(ns.Name()).
			List(ctx, metav1.ListOptions{LabelSelector: kube.AppLabel})
		if err != nil {
			return err
		}
		for _, obj := range list.Items {
			// dodo's own pods have a dot in their app's name, and a token is of no use in another cluster.
			isToken := object.StringAt(obj.Object, "type") == string(corev1.SecretTypeServiceAccountToken)
			if !isToken && !strings.Contains(obj.GetLabels()[kube.AppLabel], ".") {
				delete(obj.Object, "secrets")
				copies = append(copies, portable(&obj))
			}
		}
	}
	if _, err := apply.AsAdmin(to.conn, ns, "").Apply(ctx, copies); err != nil {
		return err
	}
	return c.copyHelmRecords(ctx, ns, to)
}

// portable leaves an object only the metadata that its maker gave it.
func portable(obj *unstructured.Unstructured) *unstructured.Unstructured {
	name, labels, annotations := obj.GetName(), obj.GetLabels(), obj.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return key == kube.HashAnnotation || strings.Contains(key, "kubernetes.io/")
	})
	obj.Object["metadata"] = map[string]any{"name": name}
	obj.SetLabels(labels)
	obj.SetAnnotations(annotations)
	return obj
}

func (c *Client) copyHelmRecords(ctx context.Context, ns kube.Namespace, to *Client) error {
	deployed := metav1.ListOptions{LabelSelector: "owner=helm,status=deployed"}
	records, err := c.conn.Admin.Core.Secrets(ns.Name()).List(ctx, deployed)
	if err != nil {
		return err
	}
	secrets := to.conn.Admin.Core.Secrets(ns.Name())
	present, err := secrets.List(ctx, deployed)
	if err != nil {
		return err
	}
	for _, record := range records.Items {
		isOfSameApp := func(other corev1.Secret) bool { return other.Labels["name"] == record.Labels["name"] }
		if slices.ContainsFunc(present.Items, isOfSameApp) {
			continue
		}
		record.ObjectMeta = metav1.ObjectMeta{Name: record.Name, Labels: record.Labels}
		_, err := secrets.Create(ctx, &record, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

// CopyClaims makes in another cluster those claims of a namespace that its releases have not made there: a
// StatefulSet's, and those of removed apps. One of a default class gets the default class there.
func (c *Client) CopyClaims(ctx context.Context, ns kube.Namespace, to *Client) error {
	isDefault, err := c.conn.StorageClasses(ctx)
	if err != nil {
		return err
	}
	claims, err := c.claims(ctx, ns)
	if err != nil {
		return err
	}
	present, err := to.claims(ctx, ns)
	if err != nil {
		return err
	}
	var copies []*unstructured.Unstructured
	for _, claim := range claims {
		isSame := func(other corev1.PersistentVolumeClaim) bool { return other.Name == claim.Name }
		if slices.ContainsFunc(present, isSame) {
			continue
		}
		claim.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		spec := corev1.PersistentVolumeClaimSpec{AccessModes: claim.Spec.AccessModes, Resources: claim.Spec.Resources}
		if class := claim.Spec.StorageClassName; class != nil && !isDefault[*class] {
			spec.StorageClassName = class
		}
		claim.Spec = spec
		copies = append(copies, portable(object.FromConfigs(&claim)[0]))
	}
	_, err = apply.AsAdmin(to.conn, ns, "").Apply(ctx, copies)
	return err
}
