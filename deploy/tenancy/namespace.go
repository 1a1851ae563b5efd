package tenancy

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/errs"
)

// ErrForeignNamespace means that a namespace exists, and is not the environment's own.
var ErrForeignNamespace error = errs.Exists.Errorf("exists already, and dodo did not make it for this environment")

// liveNamespace returns nil if there is none.
func (c *Client) liveNamespace(ctx context.Context, ns kube.Namespace) (*corev1.Namespace, error) {
	live, err := c.conn.Admin.Core.Namespaces().Get(ctx, ns.Name(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case live.Labels[kube.IDLabel] != ns.ID:
		return nil, fmt.Errorf("the namespace %s %w", live.Name, ErrForeignNamespace)
	}
	return live, nil
}

// CheckNamespace returns ErrForeignNamespace if the namespace's name is taken.
func (c *Client) CheckNamespace(ctx context.Context, ns kube.Namespace) error {
	_, err := c.liveNamespace(ctx, ns)
	return err
}

// HasIsolation reports whether a namespace is there, is the environment's own, and lets its installer work.
func (c *Client) HasIsolation(ctx context.Context, ns kube.Namespace) (bool, error) {
	live, err := c.liveNamespace(ctx, ns)
	if errors.Is(err, ErrForeignNamespace) {
		return false, nil
	}
	return live != nil && live.DeletionTimestamp == nil && live.Labels[podSecurityLabel] != "", err
}

// ClaimNamespace sees that a namespace exists, which must come before its Isolation
// is applied: an apply would adopt someone else's. isolation is what the last apply returned.
func (c *Client) ClaimNamespace(
	ctx context.Context, ns kube.Namespace, isolation []store.Object, progress kube.Progress,
) error {
	suspect, err := c.conn.Watches.MayHaveDrifted(ctx, isolation)
	if err != nil {
		return err
	}
	if !suspect && len(isolation) > 0 {
		return nil
	}
	options := metav1.CreateOptions{FieldManager: kube.FieldManager}
	want := &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: ns.Name(), Labels: map[string]string{kube.IDLabel: ns.ID}},
	}
	for {
		_, err := c.conn.Admin.Core.Namespaces().Create(ctx, want, options)
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
		live, err := c.liveNamespace(ctx, ns)
		if err != nil {
			return err
		}
		if live != nil && live.DeletionTimestamp == nil {
			return nil
		}
		if err := c.awaitNamespaceGone(ctx, ns, progress); err != nil {
			return err
		}
	}
}

// DeleteNamespace removes an environment's namespace and that of its builders, with all in them, and waits until they
// are gone. It leaves alone one that is not the environment's own.
func (c *Client) DeleteNamespace(ctx context.Context, ns kube.Namespace, progress kube.Progress) error {
	if err := c.ingress.RemoveOutside(ctx, ns); err != nil {
		return err
	}
	var both errgroup.Group
	for _, ns := range []kube.Namespace{ns, ns.ForBuilds()} {
		both.Go(func() error { return c.deleteNamespace(ctx, ns, progress) })
	}
	return both.Wait()
}

func (c *Client) deleteNamespace(ctx context.Context, ns kube.Namespace, progress kube.Progress) error {
	live, err := c.liveNamespace(ctx, ns)
	if errors.Is(err, ErrForeignNamespace) {
		return nil
	}
	if err != nil || live == nil {
		return err
	}
	if live.DeletionTimestamp == nil {
		sameUID := metav1.NewPreconditionDeleteOptions(string(live.UID))
		err := c.conn.Admin.Core.Namespaces().Delete(ctx, live.Name, *sameUID)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return c.awaitNamespaceGone(ctx, ns, progress)
}

func (c *Client) awaitNamespaceGone(ctx context.Context, ns kube.Namespace, progress kube.Progress) error {
	namespace := store.Object{APIVersion: "v1", Kind: "Namespace", Name: ns.Name()}
	return c.conn.AwaitGone(ctx, namespace, func(live *unstructured.Unstructured) {
		for _, obj := range c.remaining(ctx, live) {
			if note, stuck := kube.WhyNotGone(&obj); stuck {
				progress(note, true)
				return
			}
		}
		progress("Kubernetes is emptying the namespace "+ns.Name(), false)
	})
}

// The namespace's status names only the kinds that are left in it.
var remainingKinds = regexp.MustCompile(`([a-z0-9]+)\.([a-z0-9.-]*) has \d+ resource`)

// remaining lists some of what is left in a namespace. It only explains a wait, so it passes over errors.
func (c *Client) remaining(ctx context.Context, ns *unstructured.Unstructured) (left []unstructured.Unstructured) {
	api, err := c.conn.Discovery.API(ctx)
	if err != nil {
		return nil
	}
	for _, match := range remainingKinds.FindAllStringSubmatch(string(object.JSON(ns.Object["status"])), -1) {
		resource, err := api.Resource(schema.GroupResource{Resource: match[1], Group: match[2]})
		if err != nil {
			continue
		}
		list, err := c.conn.Admin.Dynamic.Resource(resource).Namespace(ns.GetName()).
			List(ctx, metav1.ListOptions{Limit: 20})
		if err != nil {
			continue
		}
		left = append(left, list.Items...)
	}
	return left
}
