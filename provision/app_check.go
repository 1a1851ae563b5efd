package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/deploy/helm"
	"dodo/deploy/ingress"
	"dodo/deploy/manifest"
	"dodo/deploy/render"
	"dodo/deploy/tenancy"
	"dodo/deploy/volume"
	"dodo/store"
)

// checkApp renders an app, holds it against the walls, and says where in its
// file any mistake is.
func (s *Service) checkApp(ctx context.Context, ws *workspace, a *app) error {
	known, c := ws.known[a.name], s.cluster(a.site.cluster)
	if err := cmp.Or(s.checkSettled(ws, a.name, false), s.checkData(ws, a)); err != nil {
		return err
	}
	opts := helm.PreviewOptions{Lookup: len(a.site.env.Isolation) > 0 || a.site.isInfra(), Upgrade: known.Applied.Hash != ""}
	if c != nil {
		opts.Cluster = c.Kube
	}
	preview, err := helm.Preview(ctx, s.renderer, a.release(known.Ports), opts)
	if fault, ok := errors.AsType[*render.Error](err); ok {
		return a.explain(fault)
	} else if err != nil {
		return err
	}
	if err := s.checkAccess(a, known, ingress.URLs(preview)); err != nil {
		return err
	}
	if err := a.checkOwnIngress(ingress.URLs(preview)); err != nil {
		return err
	}
	refusal := tenancy.CheckObjects(preview)
	if refusal == nil {
		refusal = s.checkNewSpec(ctx, ws, a, preview, opts.Lookup)
	}
	if c != nil && c.isReady() && refusal == nil {
		err := c.Kube.Do(ctx, func(ctx context.Context) error {
			_, err := s.doorFor(ctx, c, a, known)
			return err
		})
		if errors.As(err, new(noDoorError)) {
			refusal = err
		}
	}
	if c != nil && opts.Lookup && refusal == nil {
		// A cluster that cannot be asked now is asked by the job.
		_ = c.Kube.BestEffort(ctx, func(ctx context.Context) error {
			refusal = cmp.Or(c.Tenancy.DryRun(ctx, preview, a.name), checkNeeds(ctx, c, a, known))
			return nil
		})
	}
	if refusal != nil {
		var errs []error
		for line := range strings.Lines(a.hide.text(refusal.Error())) {
			errs = append(errs, a.Doc.Errorf([]string{"source"}, "%s", strings.TrimSpace(line)))
		}
		return errors.Join(errs...)
	}
	a.objects, a.revision.URLs = preview.Names(), append(a.revision.URLs, ingress.URLs(preview)...)
	_, err = a.routes(preview, nil)
	return err
}

// claimsTimeout is longer than a glance, as a busy cluster should not let a doomed change to a volume be committed.
const claimsTimeout = 10 * time.Second

// checkNewSpec holds a new chart or new values against the rules that an app
// may predate. So an app can always be stopped, started and given new secrets.
func (s *Service) checkNewSpec(ctx context.Context, ws *workspace, a *app, p *manifest.Manifest, hasSpace bool) error {
	known, env := ws.known[a.name], a.site.env
	if a.revision.SpecHash == known.Applied.SpecHash || a.revision.SpecHash == known.Desired.SpecHash {
		return nil
	}
	foreign, err := s.foreignDomains(env.Domains())
	if err != nil {
		return err
	}
	if err := tenancy.CheckAdmission(p, a.name, tenancy.Policy{Domains: env.Domains(), ForeignHosts: foreign}); err != nil {
		return err
	}
	var running *manifest.Manifest
	var refusal error
	if c := s.cluster(a.site.cluster); c != nil && hasSpace {
		ctx, cancel := context.WithTimeout(ctx, claimsTimeout)
		defer cancel()
		// A cluster that cannot be asked now is asked by the job.
		_ = c.Kube.Do(ctx, func(ctx context.Context) (err error) {
			refusal = c.Volumes.DryRun(ctx, p, a.name)
			if known.Applied.Hash != "" {
				running, err = c.Helm.Serving(ctx, a.site.space(), a.name)
			}
			return err
		})
	}
	// A backup comes back as it was made, wherever the cluster takes it.
	if refusal != nil || ws.spool != "" && a.name == ws.again {
		return refusal
	}
	return errors.Join(tenancy.CheckAccessRules(p), volume.CheckShrink(p, running), tenancy.CheckQuota(p, env.Quota, running))
}

func checkNeeds(ctx context.Context, c *cluster, a *app, known store.App) error {
	if known.Applied.Hash != "" || !slices.Contains(a.chart.Needs, apps.NeedStorage) {
		return nil
	}
	if has, err := c.Kube.HasDefaultStorageClass(ctx); err == nil && !has {
		return fmt.Errorf("%s needs volumes, and the cluster %s has no default storage class; ask a server admin to add one", a.name, c.name)
	}
	return nil
}

func (a *app) explain(fault *render.Error) error {
	if len(fault.Values) == 0 {
		return a.Doc.Errorf([]string{"source"}, "the chart of %s does not render: %s", a.name, a.hide.text(fault.Cause))
	}
	var errs []error
	for i, bad := range fault.Values {
		hint := ""
		if i == len(fault.Values)-1 && !a.IsOwn() && !a.IsRemote() {
			hint = fmt.Sprintf("; see the inputs with: ssh dodo %s catalog %s", strings.Fields(a.site.command(""))[2], a.Source)
		}
		errs = append(errs, a.Doc.Errorf(append([]string{"values"}, bad.Path...), "%s%s", bad, hint))
	}
	return errors.Join(errs...)
}
