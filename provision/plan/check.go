package plan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/deploy/helm"
	"dodo/deploy/ingress"
	"dodo/deploy/manifest"
	"dodo/deploy/render"
	"dodo/deploy/tenancy"
	"dodo/deploy/volume"
	"dodo/provision/appspec"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// claimsTimeout is longer than that of other questions, as a busy cluster should not let a doomed change to a volume
// be committed.
const claimsTimeout = 10 * time.Second

// check renders an app, holds it against its tenant's isolation, and says where in its file any mistake is. It adds
// to the app's revision what only its objects tell.
func (p *planning) check(ctx context.Context, a *appspec.App) (Summary, error) {
	if err := p.checkData(ctx, a); err != nil {
		return Summary{}, err
	}
	// An app whose image is lost can still be stopped.
	if !a.Stopped {
		if err := p.Loader.CheckImage(a); err != nil {
			return Summary{}, err
		}
	}
	preview, err := p.preview(ctx, a)
	if err != nil {
		return Summary{}, err
	}
	ownURLs := ingress.URLs(preview)
	if err := errors.Join(p.checkAccess(a, ownURLs), p.checkMounts(a, preview)); err != nil {
		return Summary{}, err
	}
	if err := p.checkObjects(ctx, a, preview); err != nil {
		return Summary{}, atSource(a, err)
	}
	a.Revision.URLs = append(a.Revision.URLs, ownURLs...)
	if _, err := a.Routes(preview, nil); err != nil {
		return Summary{}, err
	}
	if a.Revision.Compose {
		a.Revision.Processes = processesOf(preview.Services, append(a.Sites, store.Site{})[0].Service)
	}
	summary := summarize(a, preview)
	// Its user has seen these before.
	if a.Revision.SpecHash == p.Apps[a.Name].Desired.SpecHash {
		summary.Notes = nil
	}
	return summary, nil
}

func (p *planning) previewOptions(a *appspec.App) helm.PreviewOptions {
	opts := helm.PreviewOptions{Lookup: p.Target.HasNamespace(), Upgrade: p.Apps[a.Name].Applied.Hash != ""}
	if c := p.Clusters.Get(p.Target.Cluster()); c != nil {
		opts.Cluster = c.Kube
	}
	return opts
}

func (p *planning) preview(ctx context.Context, a *appspec.App) (*manifest.Manifest, error) {
	preview, err := helm.Preview(ctx, p.Renderer, a.Release(p.Apps[a.Name].Ports), p.previewOptions(a))
	if fault, ok := errors.AsType[*render.Error](err); ok {
		return nil, explain(a, fault)
	}
	return preview, err
}

// explain places a chart's fault in the app's file.
func explain(a *appspec.App, fault *render.Error) error {
	var mistakes []error
	for _, refusal := range fault.Refusals {
		cause := errs.Invalid.Errorf("%s", a.Hide.Text(refusal.String())).Hint("%s", a.Hide.Text(refusal.Hint))
		mistakes = append(mistakes, a.Doc.Wrap([]string{"source"}, cause))
	}
	if len(fault.Values)+len(fault.Refusals) == 0 {
		return a.Doc.Errorf([]string{"source"}, "the chart of %s does not render: %s", a.Name, a.Hide.Text(fault.Cause))
	}
	for i, bad := range fault.Values {
		cause := errs.Invalid.Errorf("%s", bad)
		if i == len(fault.Values)-1 && !a.IsOwn() && !a.IsRemote() {
			cause = cause.Hint("see the inputs with: %s", a.Target.CatalogCommand(a.Source))
		}
		mistakes = append(mistakes, a.Doc.Wrap(append([]string{"values"}, bad.Path...), cause))
	}
	return errors.Join(mistakes...)
}

// atSource places each line of a refusal at the app's source, without the app's secrets.
func atSource(a *appspec.App, refusal error) error {
	var mistakes []error
	if joined, ok := refusal.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			mistakes = append(mistakes, atSource(a, part))
		}
		return errors.Join(mistakes...)
	}
	code, hint := errs.CodeOf(errs.Invalid.Default(refusal)), a.Hide.Text(errs.HintOf(refusal))
	for line := range strings.Lines(a.Hide.Text(refusal.Error())) {
		cause := code.Errorf("%s", strings.TrimSpace(line)).Step(hint)
		mistakes = append(mistakes, a.Doc.Wrap([]string{"source"}, cause))
	}
	return errors.Join(mistakes...)
}

// checkAccess refuses sign-in and websites that would not hold. ownURLs are those of the chart's own Ingresses.
func (p *planning) checkAccess(a *appspec.App, ownURLs []string) error {
	if access := a.Revision.Access; len(ownURLs) > 0 && (access.Private || access.Auth != "") {
		cause := errs.Invalid.Errorf("the chart's own Ingress would leave %s open to everybody", ownURLs[0])
		return a.Doc.Wrap([]string{"source"}, cause.Hint("turn it off in the chart's values, and use --expose"))
	}
	if err := p.checkGroups(a); err != nil {
		return err
	}
	for i, site := range a.Sites {
		if slices.Contains(ownURLs, site.URL()) {
			cause := errs.Invalid.Errorf("both the chart's own Ingress and --expose would serve %s", site.URL()).
				Hint("drop the Ingress in the chart's values, often with --set ingress.enabled=false, " +
					"or drop dodo's website with --expose none. Only --expose can have sign-in")
			return a.Doc.Wrap(appspec.Item("websites", i), cause)
		}
	}
	return nil
}

// checkGroups refuses a group that does not exist, unless the app has named it before.
func (p *planning) checkGroups(a *appspec.App) error {
	env, ok := p.Target.(target.Env)
	if !ok {
		return nil
	}
	return p.Store.View(func(tx *store.Tx) error {
		for i, group := range a.Groups {
			if slices.Contains(p.Apps[a.Name].Desired.Access.Groups, group) {
				continue
			}
			if err := auth.CheckGroups(tx, env.Record, group); err != nil {
				return a.Doc.Wrap(appspec.Item("groups", i), err)
			}
		}
		return nil
	})
}

// checkObjects returns why the cluster would not take an app. One that cannot be asked now is asked by the job.
func (p *planning) checkObjects(ctx context.Context, a *appspec.App, preview *manifest.Manifest) (refusal error) {
	// An app may predate most rules, and can always be stopped, started and given new secrets.
	record := p.Apps[a.Name]
	if hash := a.Revision.SpecHash; hash == record.Applied.SpecHash || hash == record.Desired.SpecHash {
		refusal = tenancy.CheckObjects(preview)
	} else {
		refusal = p.checkNewSpec(ctx, a, preview)
	}
	if refusal != nil {
		return refusal
	}
	c := p.Clusters.Get(p.Target.Cluster())
	if c == nil {
		return nil
	}
	if c.IsReady() {
		err := c.Kube.Do(ctx, func(ctx context.Context) error {
			_, err := p.Clusters.CallbackFor(ctx, c, a.Name, record.Applied.Access, a.Revision.Access)
			return err
		})
		if errors.As(err, new(clusters.NoCallbackError)) {
			return err
		}
	}
	if p.Target.HasNamespace() {
		_ = c.Kube.BestEffort(ctx, func(ctx context.Context) error {
			refusal = dryRun(ctx, c, a, record, preview)
			return nil
		})
	}
	if p.DryRun && refusal == nil && p.Target.HasNamespace() && record.Applied.Hash == "" {
		ctx, cancel := context.WithTimeout(ctx, claimsTimeout)
		defer cancel()
		_ = c.Kube.Do(ctx, func(ctx context.Context) error {
			refusal = c.Tenancy.DryRunAll(ctx, preview, a.Name)
			return nil
		})
	}
	return refusal
}

// dryRun has the API server check the objects, and sees that a new app can get its volumes.
func dryRun(ctx context.Context, c *clusters.Cluster, a *appspec.App, record store.App, m *manifest.Manifest) error {
	if err := c.Tenancy.DryRun(ctx, m, a.Name); err != nil {
		return err
	}
	if record.Applied.Hash != "" || !slices.Contains(a.Chart.Needs, apps.NeedStorage) {
		return nil
	}
	if has, err := c.Kube.HasDefaultStorageClass(ctx); err == nil && !has {
		return errs.Unavailable.
			Errorf("%s needs volumes, and the cluster %s has no default storage class", a.Name, c.Name).
			Hint("ask a server admin to add one")
	}
	return nil
}

// checkNewSpec holds a new chart, or new values, against the admission policy, the volumes that exist and the quota.
func (p *planning) checkNewSpec(ctx context.Context, a *appspec.App, preview *manifest.Manifest) error {
	policy, err := p.policy()
	if err != nil {
		return err
	}
	if refusals := refusalsOf(preview, a.Name, policy); len(refusals) > 0 {
		return p.explainRefusals(ctx, a, preview, policy, refusals)
	}
	running, err := p.checkClaims(ctx, a, preview)
	if err != nil {
		return err
	}
	// A backup comes back as it was made, wherever the cluster takes it.
	if is[Restore](forApp(p.Intent, a.Name)) {
		return nil
	}
	mistakes := []error{tenancy.CheckAccessRules(preview), volume.CheckShrink(preview, running)}
	if env, ok := p.Target.(target.Env); ok {
		mistakes = append(mistakes, tenancy.CheckQuota(preview, env.Record.Quota, running))
	}
	return errors.Join(mistakes...)
}

// checkClaims has the cluster check an app's volumes, and returns the release that runs, if it could be asked.
func (p *planning) checkClaims(
	ctx context.Context, a *appspec.App, preview *manifest.Manifest,
) (running *manifest.Manifest, refusal error) {
	c := p.Clusters.Get(p.Target.Cluster())
	if c == nil || !p.Target.HasNamespace() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, claimsTimeout)
	defer cancel()
	_ = c.Kube.Do(ctx, func(ctx context.Context) (err error) {
		refusal = c.Volumes.DryRun(ctx, preview, a.Name)
		if p.Apps[a.Name].Applied.Hash != "" {
			running, err = c.Helm.Serving(ctx, clusters.Namespace(p.Target), a.Name)
		}
		return err
	})
	return running, refusal
}
