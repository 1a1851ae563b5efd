package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

const pageSize = 250

// listSummaries holds only one page of whole objects at a time. An informer's own list would hold them all, which
// takes many times the memory of their summaries.
func listSummaries(ctx context.Context, client dynamic.ResourceInterface, selector string) (runtime.Object, error) {
	all := &internalversion.List{}
	opts := metav1.ListOptions{LabelSelector: selector, Limit: pageSize}
	for {
		page, err := client.List(ctx, opts)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			all.Items = append(all.Items, Summarize(&page.Items[i]))
		}
		all.ResourceVersion, opts.Continue = page.GetResourceVersion(), page.GetContinue()
		if opts.Continue == "" {
			return all, nil
		}
	}
}

// GetObjectMeta is how client-go's cache finds an object's name and version.
func (s *Summary) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Name: s.Name, Namespace: s.Namespace, UID: s.UID, ResourceVersion: s.ResourceVersion}
}

// GetObjectKind implements runtime.Object.
func (s *Summary) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. Nothing changes a summary, so it is its own copy.
func (s *Summary) DeepCopyObject() runtime.Object { return s }
