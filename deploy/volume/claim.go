package volume

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/store/util/errs"
)

// Claim makes sure that an app, which may not be installed yet, has a
// claim for each volume of a backup of the app named from. It returns their names.
func (c *Client) Claim(
	ctx context.Context, m *manifest.Manifest, app, from string, volumes []Volume,
) (names []string, err error) {
	installer, err := apply.AsInstaller(c.conn, m.Namespace, app)
	if err != nil {
		return nil, err
	}
	for _, v := range volumes {
		claim, err := claimFor(m, app, from, v)
		if err != nil {
			return nil, err
		}
		if err := ensureClaim(ctx, installer, claim); err != nil {
			return nil, err
		}
		names = append(names, claim.GetName())
	}
	return names, nil
}

// claimFor returns the claim of app that takes a volume of the app named from.
func claimFor(m *manifest.Manifest, app, from string, v Volume) (*unstructured.Unstructured, error) {
	claims := m.Claims(app)
	part, isPart := strings.CutPrefix(v.Name, from+"--")
	if isPart {
		v.Name = app + "--" + part
	}
	// The volumes of a compose file have such names, and their number depends on what its images declare.
	byName := isPart && m.Services != nil
	i := position(claims, v.Name)
	if from != app && (i < 0 || !isPart) && !byName && v.Position < len(claims) {
		i = v.Position
	}
	if i >= 0 {
		return claims[i], nil
	}
	// A spare claim holds data that the chart has no place for, so that none is lost.
	size, err := resource.ParseQuantity(v.Size)
	if err != nil {
		return nil, err
	}
	if from != app && !isPart {
		v.Name = app + "--" + v.Name
	}
	room := coreac.VolumeResourceRequirements().WithRequests(corev1.ResourceList{corev1.ResourceStorage: size})
	spec := coreac.PersistentVolumeClaimSpec().WithAccessModes(corev1.ReadWriteOnce).WithResources(room)
	spare := object.FromConfigs(coreac.PersistentVolumeClaim(v.Name, m.Namespace.Name()).WithSpec(spec))[0]
	if byName {
		manifest.MarkForHelm(spare, m.Namespace, app) // a later release may have it
	}
	return spare, nil
}

func ensureClaim(ctx context.Context, installer apply.Applier, claim *unstructured.Unstructured) error {
	claims := installer.Client().Core.PersistentVolumeClaims(installer.Namespace.Name())
	live, err := claims.Get(ctx, claim.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err := installer.Apply(ctx, []*unstructured.Unstructured{claim})
		return err
	}
	if err != nil {
		return err
	}
	if live.Labels[kube.AppLabel] != installer.App {
		return errs.Conflict.Errorf("the volume %s belongs to another app", live.Name).
			Hint("restore under another name")
	}
	return nil
}

// ClaimAll makes those of a release's claims that are not there, ahead of the release.
func (c *Client) ClaimAll(ctx context.Context, m *manifest.Manifest, app string) error {
	installer, err := apply.AsInstaller(c.conn, m.Namespace, app)
	if err != nil {
		return err
	}
	for _, claim := range m.Claims(app) {
		if err := ensureClaim(ctx, installer, claim); err != nil {
			return err
		}
	}
	return nil
}
