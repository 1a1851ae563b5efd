package unsplit

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"dodo/store"
)

// Kubernetes lets a claim change in almost nothing but growth, and a StatefulSet's
// claim templates not at all. This file does what can be done, and explains the rest.

const moveData = "To move the data to a new volume, save it with `app backup`, run `app remove --purge`, " +
	"and then `app restore` with the new value"

var sizePath = []string{"spec", "resources", "requests", "storage"}

func holdsClaims(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "PersistentVolumeClaim" || obj.GetKind() == "StatefulSet"
}

func claimTemplates(obj *unstructured.Unstructured) []map[string]any {
	templates, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "volumeClaimTemplates")
	return mapsIn(templates)
}

func stringAt(m map[string]any, path ...string) string {
	s, _, _ := unstructured.NestedString(m, path...)
	return s
}

// templateLike returns a StatefulSet's claim template that has the name of another, or nil.
func templateLike(set *unstructured.Unstructured, other map[string]any) map[string]any {
	for _, template := range claimTemplates(set) {
		if stringAt(template, "metadata", "name") == stringAt(other, "metadata", "name") {
			return template
		}
	}
	return nil
}

func claimSize(claim map[string]any) float64 { return amountAt(claim, sizePath...) }

func copySize(to, from map[string]any) {
	mapAt(to, "spec", "resources", "requests")["storage"], _, _ = unstructured.NestedFieldNoCopy(from, sizePath...)
}

// keepSize lets a claim stay as large as it has become. A rollback, a repair or
// a restore may well be of a release from before it grew.
func keepSize(want, live *unstructured.Unstructured) bool {
	grown := want.GetKind() == "PersistentVolumeClaim" && claimSize(live.Object) > claimSize(want.Object)
	if grown {
		copySize(want.Object, live.Object)
	}
	return grown
}

// CheckShrink refuses a release that asks for less room than the running one, which may be nil.
func (p *Preview) CheckShrink(running *Preview) error {
	if running == nil {
		return nil
	}
	sizes := map[string]float64{}
	for _, claim := range running.claims("") {
		sizes[claim.GetName()] = claimSize(claim.Object)
	}
	for _, claim := range p.claims("") {
		if want, have := claimSize(claim.Object), sizes[claim.GetName()]; want < have {
			return fmt.Errorf("the volume %s cannot shrink from %s to %s; keep the size. %s",
				claim.GetName(), spellBytes(have), spellBytes(want), moveData)
		}
	}
	return nil
}

// CheckClaims returns why the cluster would refuse the changes to an app's
// claims and StatefulSets. It changes nothing, and passes what it cannot find out.
func (c *Cluster) CheckClaims(ctx context.Context, p *Preview, app string) error {
	a, err := c.asInstaller(p.space, app)
	if err != nil {
		return err
	}
	var errs []error
	for _, obj := range p.objects {
		if obj.hook || !holdsClaims(obj.Unstructured) {
			continue
		}
		err := objectError(identify(obj.Unstructured), a.rehearseChange(ctx, obj.Unstructured))
		if errors.As(err, new(refusedError)) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (a applier) rehearseChange(ctx context.Context, obj *unstructured.Unstructured) error {
	mapping, err := a.api.mapping(ctx, obj.GroupVersionKind())
	if err != nil {
		return err
	}
	obj = a.stamp(obj, mapping)
	live, err := a.admin.resource(mapping, obj.GetNamespace()).Get(ctx, obj.GetName(), metav1.GetOptions{})
	if err != nil || live.GetLabels()[appLabel] != a.app {
		return err // Helm names the owner of another app's object
	}
	_, err = a.send(ctx, mapping, obj, metav1.DryRunAll)
	return err
}

// sender applies one object, for real or as a dry run.
type sender struct {
	applier
	resource dynamic.ResourceInterface
	dryRun   []string
}

// send applies an object. Where the API server refuses a new size of a claim, it finds the way around.
func (a applier) send(
	ctx context.Context, mapping *meta.RESTMapping, obj *unstructured.Unstructured, dryRun ...string,
) (*unstructured.Unstructured, error) {
	s := sender{a, a.as.resource(mapping, obj.GetNamespace()), dryRun}
	result, refusal := s.write(ctx, obj, dryRun...)
	if !holdsClaims(obj) || !apierrors.IsInvalid(refusal) && !apierrors.IsForbidden(refusal) {
		return result, refusal
	}
	live, err := s.resource.Get(ctx, obj.GetName(), metav1.GetOptions{})
	if err != nil {
		return nil, refusal
	}
	if obj.GetKind() == "StatefulSet" {
		return s.resizeSet(ctx, obj, live)
	}
	if keepSize(obj, live) {
		result, refusal = s.write(ctx, obj, dryRun...)
	}
	return result, explainClaim(obj.Object, live.Object, refusal)
}

func (s sender) write(
	ctx context.Context, obj *unstructured.Unstructured, dryRun ...string,
) (*unstructured.Unstructured, error) {
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: dryRun}
	return s.resource.Apply(ctx, obj.GetName(), obj, options)
}

// resizeSet grows a StatefulSet's claims, and then replaces the set under its running pods.
func (s sender) resizeSet(
	ctx context.Context, want, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	oldSizes := want.DeepCopy()
	for _, template := range claimTemplates(oldSizes) {
		if old := templateLike(live, template); old != nil {
			copySize(template, old)
		}
	}
	if _, err := s.write(ctx, oldSizes, metav1.DryRunAll); err != nil {
		return nil, explainSet(want, live, err)
	}
	// No claim grows unless each one can.
	if err := s.growClaims(ctx, want, live, metav1.DryRunAll); err != nil || len(s.dryRun) > 0 {
		return nil, err
	}
	if err := s.growClaims(ctx, want, live); err != nil {
		return nil, err
	}
	// A cancel should not leave the pods without their set.
	ctx, cancel := lingerFor(ctx, recordGrace)
	defer cancel()
	orphan := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}
	if err := s.resource.Delete(ctx, live.GetName(), orphan); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if err := s.awaitGone(ctx, identify(live), func(*unstructured.Unstructured) {}); err != nil {
		return nil, err
	}
	return s.write(ctx, want)
}

func (s sender) growClaims(ctx context.Context, want, live *unstructured.Unstructured, dryRun ...string) error {
	claims := s.as.core.PersistentVolumeClaims(live.GetNamespace())
	list, err := claims.List(ctx, ofApp(s.app))
	if err != nil {
		return err
	}
	for _, template := range claimTemplates(want) {
		size := claimSize(template)
		if size <= claimSize(templateLike(live, template)) {
			continue
		}
		patch := map[string]any{}
		copySize(patch, template)
		prefix := stringAt(template, "metadata", "name") + "-" + want.GetName() + "-"
		for _, claim := range list.Items {
			ordinal, ofSet := strings.CutPrefix(claim.Name, prefix)
			have := claim.Spec.Resources.Requests.Storage().AsApproximateFloat64()
			if !ofSet || !digits.MatchString(ordinal) || have >= size {
				continue
			}
			options := metav1.PatchOptions{FieldManager: fieldManager, DryRun: dryRun}
			if _, err := claims.Patch(ctx, claim.Name, types.MergePatchType, toJSON(patch), options); err != nil {
				failed := store.Object{Kind: "PersistentVolumeClaim", Name: claim.Name}
				return objectError(failed, explainGrowth(have, size, err))
			}
		}
	}
	return nil
}

var digits = regexp.MustCompile(`^\d+$`)

func refusedf(format string, args ...any) error { return refusedError{fmt.Errorf(format, args...)} }

func explainGrowth(have, want float64, refusal error) error {
	if !strings.Contains(refusal.Error(), "must support resize") {
		return refusal
	}
	return refusedf("it cannot grow from %s to %s, as its storage class does not allow expansion; "+
		"keep the size at %[1]s. %[3]s", spellBytes(have), spellBytes(want), moveData)
}

// checkClass refuses a claim, or a template of one, that names another class than it has.
func checkClass(want, live map[string]any) error {
	class, old := stringAt(want, "spec", "storageClassName"), stringAt(live, "spec", "storageClassName")
	if live == nil || class == old || class == "" {
		return nil
	}
	return refusedf("the storage class of the volume %s cannot change to %q; keep the value that it had. %s",
		stringAt(want, "metadata", "name"), class, moveData)
}

func explainClaim(want, live map[string]any, refusal error) error {
	if refusal == nil {
		return nil
	}
	if !strings.Contains(refusal.Error(), "immutable") {
		return explainGrowth(claimSize(live), claimSize(want), refusal)
	}
	if err := checkClass(want, live); err != nil {
		return err
	}
	return refusedf("a claim cannot change, except to grow once it has its volume; undo that change. %s", moveData)
}

func explainSet(want, live *unstructured.Unstructured, refusal error) error {
	if !strings.Contains(refusal.Error(), "updates to statefulset spec") {
		return refusal
	}
	for _, template := range claimTemplates(want) {
		if err := checkClass(template, templateLike(live, template)); err != nil {
			return err
		}
	}
	field, wanted, have := "volumeClaimTemplates", mapAt(want.Object, "spec"), mapAt(live.Object, "spec")
	for _, name := range []string{"podManagementPolicy", "serviceName", "selector"} {
		if wanted[name] != nil && string(toJSON(wanted[name])) != string(toJSON(have[name])) {
			field = name
		}
	}
	return refusedf("spec.%s is immutable; undo that change, or run `app remove`, which keeps the data, "+
		"and install the app again", field)
}
