package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/store/util/errs"
)

// MinVersion is the first with admission policies.
const MinVersion = "1.30"

// Version asks the API server for its own.
func (c *Conn) Version(ctx context.Context) (string, error) {
	data, err := c.Admin.Core.RESTClient().Get().AbsPath("version").MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var info struct{ GitVersion string }
	err = json.Unmarshal(data, &info)
	if err != nil || info.GitVersion == "" {
		return "", errs.Invalid.Errorf("that is no Kubernetes API server")
	}
	return info.GitVersion, nil
}

// Identity tells a cluster from every other, whatever its address.
func (c *Conn) Identity(ctx context.Context) (string, error) {
	ns, err := c.Admin.Core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	return string(ns.GetUID()), err
}

// EnvNamespaces returns the environments that have a namespace in the cluster, of any dodo.
func (c *Conn) EnvNamespaces(ctx context.Context) (found []Namespace, err error) {
	list, err := c.Admin.Core.Namespaces().List(ctx, metav1.ListOptions{LabelSelector: IDLabel})
	if err != nil {
		return nil, err
	}
	for _, ns := range list.Items {
		if ns.DeletionTimestamp == nil {
			found = append(found, Namespace{Env: strings.TrimPrefix(ns.Name, "env-"), ID: ns.Labels[IDLabel]})
		}
	}
	return found, nil
}

// HasDefaultStorageClass reports whether claims that name no storage class get a volume.
func (c *Conn) HasDefaultStorageClass(ctx context.Context) (bool, error) {
	isDefault, err := c.StorageClasses(ctx)
	return slices.Contains(slices.Collect(maps.Values(isDefault)), true), err
}

// StorageClasses returns, by name, whether each is a default one.
func (c *Conn) StorageClasses(ctx context.Context) (map[string]bool, error) {
	list, err := c.Admin.Dynamic.Resource(storageClassResource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	isDefault := map[string]bool{}
	for _, class := range list.Items {
		isDefault[class.GetName()] = class.GetAnnotations()["storageclass.kubernetes.io/is-default-class"] == "true"
	}
	return isDefault, nil
}
