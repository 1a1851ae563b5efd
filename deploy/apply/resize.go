package apply

import (
	"context"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/errs"
)

// Kubernetes lets a claim change in almost nothing but growth, and a StatefulSet's
// claim templates not at all. This file does what can be done, and explains the rest.

// MoveDataHint ends the advice on a change that a volume cannot take.
const MoveDataHint = "To move the data to a new volume, save it with `app backup`, run `app remove --purge`, " +
	"and then `app restore` with the new value"

// templateLike returns a StatefulSet's claim template that has the name of another, or nil.
func templateLike(set *unstructured.Unstructured, other map[string]any) map[string]any {
	for _, template := range object.ClaimTemplates(set) {
		if object.StringAt(template, "metadata", "name") == object.StringAt(other, "metadata", "name") {
			return template
		}
	}
	return nil
}

func copySize(to, from map[string]any) {
	size, _, _ := unstructured.NestedFieldNoCopy(from, "spec", "resources", "requests", "storage")
	object.MapAt(to, "spec", "resources", "requests")["storage"] = size
}

// keepSize lets a claim stay as large as it has become. A rollback, a repair or
// a restore may well be of a release from before it grew.
func keepSize(want, live *unstructured.Unstructured) bool {
	grown := want.GetKind() == "PersistentVolumeClaim" && object.ClaimSize(live.Object) > object.ClaimSize(want.Object)
	if grown {
		copySize(want.Object, live.Object)
	}
	return grown
}

// DryRunResize has the API server judge the change to a claim or a StatefulSet that the app has already.
func (a Applier) DryRunResize(ctx context.Context, obj *unstructured.Unstructured) error {
	obj, mapping, err := a.prepare(ctx, obj)
	if err != nil {
		return err
	}
	live, err := a.conn.Admin.Resource(mapping, obj.GetNamespace()).Get(ctx, obj.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	if live.GetLabels()[kube.AppLabel] != a.App {
		return nil // Helm names the owner of another app's object
	}
	_, err = a.send(ctx, mapping, obj, metav1.DryRunAll)
	return err
}

// send applies an object. Where the API server refuses a new size of a claim, it finds the way around.
func (a Applier) send(
	ctx context.Context, mapping *meta.RESTMapping, obj *unstructured.Unstructured, dryRun ...string,
) (*unstructured.Unstructured, error) {
	resource := a.client.Resource(mapping, obj.GetNamespace())
	result, refusal := write(ctx, resource, obj, dryRun...)
	if kind := obj.GetKind(); (kind == "Job" || kind == "Pod") && apierrors.IsInvalid(refusal) && len(dryRun) == 0 {
		return sendAsConfined(ctx, resource, obj, refusal)
	}
	if !object.HoldsClaims(obj) || !apierrors.IsInvalid(refusal) && !apierrors.IsForbidden(refusal) {
		return result, refusal
	}
	live, err := resource.Get(ctx, obj.GetName(), metav1.GetOptions{})
	if err != nil {
		return nil, refusal
	}
	if obj.GetKind() == "StatefulSet" {
		return a.resizeSet(ctx, resource, obj, live, len(dryRun) > 0)
	}
	if isUnused(live) && object.ClaimSize(obj.Object) > object.ClaimSize(live.Object) {
		return a.replaceClaim(ctx, resource, obj, live, len(dryRun) > 0)
	}
	grown := keepSize(obj, live)
	if grown {
		result, refusal = write(ctx, resource, obj, dryRun...)
	}
	return result, explainClaim(obj.Object, live.Object, refusal)
}

// isUnused reports whether a claim has no volume, and none is being made. So it stays until a pod first mounts it.
func isUnused(claim *unstructured.Unstructured) bool {
	return object.StringAt(claim.Object, "spec", "volumeName") == "" &&
		claim.GetAnnotations()["volume.kubernetes.io/selected-node"] == ""
}

// replaceClaim makes an unused claim anew, as Kubernetes grows only one that has its volume.
func (a Applier) replaceClaim(
	ctx context.Context, claims dynamic.ResourceInterface, want, live *unstructured.Unstructured, dryRun bool,
) (*unstructured.Unstructured, error) {
	oldSize := want.DeepCopy()
	copySize(oldSize.Object, live.Object)
	if _, err := write(ctx, claims, oldSize, metav1.DryRunAll); err != nil || dryRun {
		return nil, explainClaim(oldSize.Object, live.Object, err)
	}
	ctx, cancel := kube.WithGrace(ctx)
	defer cancel()
	// One that has got its volume meanwhile must stay.
	unchanged := &metav1.Preconditions{ResourceVersion: new(live.GetResourceVersion())}
	if err := claims.Delete(ctx, live.GetName(), metav1.DeleteOptions{Preconditions: unchanged}); err != nil {
		return nil, err
	}
	if err := a.conn.AwaitGone(ctx, object.Identify(live), nil); err != nil {
		return nil, err
	}
	// The quota counts the old one for a moment more.
	var made *unstructured.Unstructured
	soon := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 8}
	err := retry.OnError(soon, apierrors.IsForbidden, func() (err error) {
		made, err = write(ctx, claims, want)
		return err
	})
	return made, err
}

// resizeSet grows a StatefulSet's claims, and then replaces the set under its running pods.
func (a Applier) resizeSet(
	ctx context.Context, sets dynamic.ResourceInterface, want, live *unstructured.Unstructured, dryRun bool,
) (*unstructured.Unstructured, error) {
	oldSizes := want.DeepCopy()
	for _, template := range object.ClaimTemplates(oldSizes) {
		if old := templateLike(live, template); old != nil {
			copySize(template, old)
		}
	}
	if _, err := write(ctx, sets, oldSizes, metav1.DryRunAll); err != nil {
		return nil, explainSet(want, live, err)
	}
	// No claim grows unless each one can.
	if err := a.growClaims(ctx, want, live, metav1.DryRunAll); err != nil {
		return nil, err
	}
	if dryRun {
		return nil, nil
	}
	if err := a.growClaims(ctx, want, live); err != nil {
		return nil, err
	}
	// A cancel should not leave the pods without their set.
	ctx, cancel := kube.WithGrace(ctx)
	defer cancel()
	orphan := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}
	err := sets.Delete(ctx, live.GetName(), orphan)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if err := a.conn.AwaitGone(ctx, object.Identify(live), nil); err != nil {
		return nil, err
	}
	return write(ctx, sets, want)
}

func (a Applier) growClaims(ctx context.Context, want, live *unstructured.Unstructured, dryRun ...string) error {
	claims := a.client.Core.PersistentVolumeClaims(live.GetNamespace())
	list, err := claims.List(ctx, kube.OfApp(a.App))
	if err != nil {
		return err
	}
	for _, template := range object.ClaimTemplates(want) {
		size := object.ClaimSize(template)
		if size <= object.ClaimSize(templateLike(live, template)) {
			continue
		}
		patch := map[string]any{}
		copySize(patch, template)
		prefix := object.StringAt(template, "metadata", "name") + "-" + want.GetName() + "-"
		for _, claim := range list.Items {
			ordinal, ofSet := strings.CutPrefix(claim.Name, prefix)
			have := claim.Spec.Resources.Requests.Storage().AsApproximateFloat64()
			if !ofSet || !digits.MatchString(ordinal) || have >= size {
				continue
			}
			options := metav1.PatchOptions{FieldManager: kube.FieldManager, DryRun: dryRun}
			if _, err := claims.Patch(ctx, claim.Name, types.MergePatchType, object.JSON(patch), options); err != nil {
				failed := store.Object{Kind: "PersistentVolumeClaim", Name: claim.Name}
				return kube.ObjectError(failed, explainGrowth(have, size, err))
			}
		}
	}
	return nil
}

var digits = regexp.MustCompile(`^\d+$`)

func explainGrowth(have, want float64, refusal error) error {
	if !strings.Contains(refusal.Error(), "must support resize") {
		return refusal
	}
	from, to := object.FormatBytes(have), object.FormatBytes(want)
	err := errs.Invalid.Errorf("it cannot grow from %s to %s, as its storage class does not allow expansion", from, to)
	return kube.RefusedError{Err: err.Hint("keep the size at %s. %s", from, MoveDataHint)}
}

// checkClass refuses a claim, or a template of one, that names another class than it has.
func checkClass(want, live map[string]any) error {
	class, old := object.StringAt(want, "spec", "storageClassName"), object.StringAt(live, "spec", "storageClassName")
	if live == nil || class == old || class == "" {
		return nil
	}
	name := object.StringAt(want, "metadata", "name")
	err := errs.Invalid.Errorf("the storage class of the volume %s cannot change to %q", name, class)
	return kube.RefusedError{Err: err.Hint("keep the value that it had. %s", MoveDataHint)}
}

func explainClaim(want, live map[string]any, refusal error) error {
	if refusal == nil {
		return nil
	}
	if !strings.Contains(refusal.Error(), "immutable") {
		return explainGrowth(object.ClaimSize(live), object.ClaimSize(want), refusal)
	}
	if err := checkClass(want, live); err != nil {
		return err
	}
	err := errs.Invalid.Errorf("a claim cannot change, except to grow once it has its volume")
	return kube.RefusedError{Err: err.Hint("undo that change. %s", MoveDataHint)}
}

func explainSet(want, live *unstructured.Unstructured, refusal error) error {
	if !strings.Contains(refusal.Error(), "updates to statefulset spec") {
		return refusal
	}
	for _, template := range object.ClaimTemplates(want) {
		if err := checkClass(template, templateLike(live, template)); err != nil {
			return err
		}
	}
	field := "volumeClaimTemplates"
	wanted, have := object.MapAt(want.Object, "spec"), object.MapAt(live.Object, "spec")
	for _, name := range []string{"podManagementPolicy", "serviceName", "selector"} {
		if wanted[name] != nil && asJSON(wanted[name]) != asJSON(have[name]) {
			field = name
		}
	}
	return kube.RefusedError{Err: errs.Invalid.Errorf("spec.%s is immutable", field).
		Hint("undo that change, or run `app remove`, which keeps the data, and install the app again")}
}
