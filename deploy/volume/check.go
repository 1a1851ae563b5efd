package volume

import (
	"context"
	"errors"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/store/util/errs"
)

// CheckShrink refuses a release that asks for less room than the running one, which may be nil.
func CheckShrink(m, running *manifest.Manifest) error {
	if running == nil {
		return nil
	}
	sizes := map[string]float64{}
	for _, claim := range running.Claims("") {
		sizes[claim.GetName()] = object.ClaimSize(claim.Object)
	}
	for _, claim := range m.Claims("") {
		if want, have := object.ClaimSize(claim.Object), sizes[claim.GetName()]; want < have {
			from, to := object.FormatBytes(have), object.FormatBytes(want)
			return errs.Invalid.Errorf("the volume %s cannot shrink from %s to %s", claim.GetName(), from, to).
				Hint("keep the size. %s", apply.MoveDataHint)
		}
	}
	return nil
}

// DryRun returns why the cluster would refuse the changes to an app's
// claims and StatefulSets. It changes nothing, and passes what it cannot find out.
func (c *Client) DryRun(ctx context.Context, m *manifest.Manifest, app string) error {
	installer, err := apply.AsInstaller(c.conn, m.Namespace, app)
	if err != nil {
		return err
	}
	var refusals []error
	for _, obj := range m.Objects {
		if obj.Hook || !object.HoldsClaims(obj.Unstructured) {
			continue
		}
		err := installer.DryRunResize(ctx, obj.Unstructured)
		err = kube.ObjectError(object.Identify(obj.Unstructured), err)
		if kube.IsRefused(err) {
			refusals = append(refusals, err)
		}
	}
	return errors.Join(refusals...)
}
