package unsplit

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/store"
)

// Volume is one of an app's claims.
type Volume struct {
	Name string `json:"name"`
	Size string `json:"size"`
	// Position is the claim's place among those of the chart, by which it is
	// found again under another app's name; -1 if the chart no longer has it.
	Position int `json:"position"`
}

// claims are those that a chart makes, by itself or through its StatefulSets.
func (p *Preview) claims(app string) (list []*unstructured.Unstructured) {
	var ofSets []*unstructured.Unstructured
	for _, obj := range p.objects {
		if obj.GetKind() == "PersistentVolumeClaim" && !obj.hook {
			list = append(list, markAsHelms(obj.DeepCopy(), p.space, app))
		}
		if obj.GetKind() != "StatefulSet" {
			continue
		}
		spec := mapAt(obj.DeepCopy().Object, "spec")
		replicas, given := spec["replicas"].(int64)
		for ordinal := int64(0); ordinal < min(replicas, 100) || ordinal == 0 && !given; ordinal++ {
			for _, template := range mapsIn(spec["volumeClaimTemplates"]) {
				claim := (&unstructured.Unstructured{Object: template}).DeepCopy()
				claim.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
				claim.SetName(fmt.Sprintf("%s-%s-%d", claim.GetName(), obj.GetName(), ordinal))
				ofSets = append(ofSets, claim)
			}
		}
	}
	return append(list, ofSets...)
}

func ofApp(app string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: appLabel + "=" + app}
}

// Volumes lists the claims of a deployed app that have a volume.
func (c *Cluster) Volumes(ctx context.Context, space Space, app string) (volumes []Volume, err error) {
	deployed, err := c.Deployed(ctx, space, app)
	if err != nil {
		return nil, err
	}
	list, err := c.admin.core.PersistentVolumeClaims(space.Namespace()).List(ctx, ofApp(app))
	if err != nil {
		return nil, err
	}
	for _, claim := range list.Items {
		if claim.Status.Phase == corev1.ClaimBound && claim.DeletionTimestamp == nil {
			position := slices.IndexFunc(deployed.claims(app), func(obj *unstructured.Unstructured) bool { return obj.GetName() == claim.Name })
			volumes = append(volumes, Volume{claim.Name, claim.Spec.Resources.Requests.Storage().String(), position})
		}
	}
	return volumes, nil
}

// ClaimVolumes makes sure that an app, which may not be installed yet, has a
// claim for each volume of a backup of the app named from. It returns their names.
func (c *Cluster) ClaimVolumes(ctx context.Context, p *Preview, app, from string, volumes []Volume) (names []string, err error) {
	a, err := c.asInstaller(p.space, app)
	if err != nil {
		return nil, err
	}
	claims := p.claims(app)
	for _, v := range volumes {
		i := slices.IndexFunc(claims, func(obj *unstructured.Unstructured) bool { return obj.GetName() == v.Name })
		if from != app && v.Position < len(claims) {
			i = v.Position
		}
		var claim *unstructured.Unstructured
		if i >= 0 {
			claim = claims[i]
		} else if claim, err = spareClaim(p.space, app, from, v); err != nil {
			return nil, err
		}
		live, err := a.as.core.PersistentVolumeClaims(p.space.Namespace()).Get(ctx, claim.GetName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = a.applyAll(ctx, []*unstructured.Unstructured{claim})
		} else if err == nil && live.Labels[appLabel] != app {
			err = fmt.Errorf("the volume %s belongs to another app; restore under another name", live.Name)
		}
		if err != nil {
			return nil, err
		}
		names = append(names, claim.GetName())
	}
	return names, nil
}

// spareClaim holds data that the chart has no place for, so that none is lost.
func spareClaim(space Space, app, from string, v Volume) (*unstructured.Unstructured, error) {
	size, err := resource.ParseQuantity(v.Size)
	if from != app {
		v.Name = app + "--" + v.Name
	}
	return objects(coreac.PersistentVolumeClaim(v.Name, space.Namespace()).WithSpec(coreac.PersistentVolumeClaimSpec().
		WithAccessModes(corev1.ReadWriteOnce).
		WithResources(coreac.VolumeResourceRequirements().WithRequests(corev1.ResourceList{corev1.ResourceStorage: size}))))[0], err
}

// Purge deletes what an uninstalled app has left: its volumes, the Secrets that
// its chart made, and what its chart asked Helm to keep or its hooks made.
func (c *Cluster) Purge(ctx context.Context, space Space, app string, progress Progress) error {
	var left []store.Object
	for _, kind := range []store.Object{
		{APIVersion: "v1", Kind: "PersistentVolumeClaim"}, {APIVersion: "v1", Kind: "Secret"}, {APIVersion: "v1", Kind: "ConfigMap"},
		{APIVersion: "v1", Kind: "ServiceAccount"}, {APIVersion: "v1", Kind: "Pod"}, {APIVersion: "batch/v1", Kind: "Job"},
	} {
		mapping, err := c.api.mapping(ctx, kindOf(kind))
		if err != nil {
			return err
		}
		list, err := c.admin.resource(mapping, space.Namespace()).List(ctx, ofApp(app))
		if err != nil {
			return err
		}
		for i := range list.Items {
			left = append(left, identify(&list.Items[i]))
		}
	}
	if err := c.own(space, app).prune(ctx, left, nil); err != nil {
		return err
	}
	for _, o := range left {
		if err := c.awaitGone(ctx, o, func(obj *unstructured.Unstructured) { progress(lingering(obj)) }); err != nil {
			return err
		}
	}
	return nil
}
