package unsplit

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/store"
)

// ErrForeignNamespace means that a space's namespace exists, and is not its own.
var ErrForeignNamespace = errors.New("exists already, and dodo did not make it for this environment")

// namespace returns a space's namespace, or nil if there is none.
func (c *Cluster) namespace(ctx context.Context, space Space) (*corev1.Namespace, error) {
	ns, err := c.admin.core.Namespaces().Get(ctx, space.Namespace(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case ns.Labels[idLabel] != space.ID:
		return nil, fmt.Errorf("the namespace %s %w", ns.Name, ErrForeignNamespace)
	}
	return ns, nil
}

// CheckNamespace returns ErrForeignNamespace if the space's namespace is taken.
func (c *Cluster) CheckNamespace(ctx context.Context, space Space) error {
	_, err := c.namespace(ctx, space)
	return err
}

// ClaimNamespace sees that a space has its namespace, which must come before
// its Walls are applied: an apply would adopt someone else's.
func (c *Cluster) ClaimNamespace(ctx context.Context, space Space, walls []store.Object, progress Progress) error {
	if touched, err := c.Touched(ctx, walls); err != nil || !touched && len(walls) > 0 {
		return err
	}
	for {
		_, err := c.admin.core.Namespaces().Create(ctx, &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: space.Namespace(), Labels: map[string]string{idLabel: space.ID}},
		}, metav1.CreateOptions{FieldManager: fieldManager})
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
		ns, err := c.namespace(ctx, space)
		if err != nil || ns != nil && ns.DeletionTimestamp == nil {
			return err
		}
		if err := c.awaitNamespaceGone(ctx, space, progress); err != nil {
			return err
		}
	}
}

// DeleteNamespace removes a space with all in it, and waits until it is gone.
// It leaves alone a namespace that is not the space's own.
func (c *Cluster) DeleteNamespace(ctx context.Context, space Space, progress Progress) error {
	if err := c.removePortal(ctx, space); err != nil {
		return err
	}
	ns, err := c.namespace(ctx, space)
	if errors.Is(err, ErrForeignNamespace) {
		return nil
	}
	if ns == nil {
		return err
	}
	if ns.DeletionTimestamp == nil {
		err = c.admin.core.Namespaces().Delete(ctx, ns.Name, *metav1.NewPreconditionDeleteOptions(string(ns.UID)))
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return c.awaitNamespaceGone(ctx, space, progress)
}

func (c *Cluster) awaitNamespaceGone(ctx context.Context, space Space, progress Progress) error {
	return c.awaitGone(ctx, store.Object{APIVersion: "v1", Kind: "Namespace", Name: space.Namespace()}, func(ns *unstructured.Unstructured) {
		for _, obj := range c.remaining(ctx, ns) {
			if note, stuck := lingering(&obj); stuck {
				progress(note, true)
				return
			}
		}
		progress("Kubernetes is emptying the namespace "+ns.GetName(), false)
	})
}

// The namespace's status names only the kinds that are left in it.
var remainingKinds = regexp.MustCompile(`([a-z0-9]+)\.([a-z0-9.-]*) has \d+ resource`)

func (c *Cluster) remaining(ctx context.Context, ns *unstructured.Unstructured) (left []unstructured.Unstructured) {
	served, err := c.api.served(ctx)
	if err != nil {
		return nil
	}
	for _, match := range remainingKinds.FindAllSubmatch(toJSON(ns.Object["status"]), -1) {
		for _, mapping := range served.mappings {
			if mapping.Resource.Resource == string(match[1]) && mapping.Resource.Group == string(match[2]) {
				if list, err := c.admin.resource(mapping, ns.GetName()).List(ctx, metav1.ListOptions{Limit: 20}); err == nil {
					left = append(left, list.Items...)
				}
				break
			}
		}
	}
	return left
}

// lingering says why a deleted object is still there.
func lingering(obj *unstructured.Unstructured) (note string, stuck bool) {
	for _, finalizer := range obj.GetFinalizers() {
		// Kubernetes lifts its own as soon as the object is no longer in use.
		if !strings.Contains(finalizer, "kubernetes.io/") && finalizer != metav1.FinalizerDeleteDependents {
			return fmt.Sprintf("%s is held by the finalizer %s; start the controller that owns it, or remove the finalizer", identify(obj), finalizer), true
		}
	}
	return fmt.Sprintf("%s is being deleted", identify(obj)), false
}
