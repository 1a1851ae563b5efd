package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/deploy"
	"dodo/deploy/render"
	"dodo/store"
)

// checkApp renders an app, holds it against the walls, and says where in its
// file any mistake is.
func (s *Service) checkApp(ctx context.Context, ws *workspace, a *app) error {
	known, c := ws.known[a.name], s.cluster(a.site.cluster)
	if err := cmp.Or(s.checkSettled(ws, a.name, false), s.checkData(ws, a)); err != nil {
		return err
	}
	opts := deploy.PreviewOptions{Lookup: len(a.site.env.Walls) > 0 || a.site.isInfra(), Upgrade: known.Applied.Hash != ""}
	if c != nil {
		opts.Cluster = c.Cluster
	}
	preview, err := deploy.NewPreview(ctx, s.renderer, a.release(known.Ports), opts)
	if fault, ok := errors.AsType[*render.Error](err); ok {
		return a.explain(fault)
	} else if err != nil {
		return err
	}
	if err := s.checkAccess(a, known, preview.URLs()); err != nil {
		return err
	}
	refusal := preview.Vet()
	if c != nil && c.isReady() && refusal == nil {
		err := c.Do(ctx, func(ctx context.Context) error {
			_, err := s.doorFor(ctx, c, a, known)
			return err
		})
		if errors.As(err, new(noDoorError)) {
			refusal = err
		}
	}
	if c != nil && opts.Lookup && refusal == nil {
		// A cluster that cannot be asked now is asked by the job.
		_ = c.Glance(ctx, func(ctx context.Context) error {
			refusal = cmp.Or(c.Rehearse(ctx, preview, a.name), checkNeeds(ctx, c, a, known))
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
	a.objects, a.revision.URLs = preview.Names(), append(a.revision.URLs, preview.URLs()...)
	_, err = a.routes(preview, nil)
	return err
}

func checkNeeds(ctx context.Context, c *cluster, a *app, known store.App) error {
	if known.Applied.Hash != "" || !slices.Contains(a.chart.Needs, apps.NeedStorage) {
		return nil
	}
	if has, err := c.HasStorage(ctx); err == nil && !has {
		return fmt.Errorf("%s needs volumes, and the cluster %s has no default storage class; ask a server admin to add one", a.name, c.name)
	}
	return nil
}

// checkData refuses a chart that could not read the data that the app has, or has left.
func (s *Service) checkData(ws *workspace, a *app) error {
	left, _, err := store.Kept.Read(s.store, a.site.ref().appKey(a.name))
	held := cmp.Or(ws.known[a.name].Applied.Data, left.Data)
	if err != nil || held == "" || a.revision.Data == "" || held == a.revision.Data || ws.spool != "" {
		return err
	}
	advice := cmp.Or(a.chart.Data.Upgrade, "Install the new version under another name, move the data over, and remove the old app.")
	return a.Doc.Errorf([]string{"version"}, "the data of %s is in the format %s, and version %s would need %s, so it is refused. %s",
		a.name, held, a.chart.Version, a.revision.Data, strings.NewReplacer("$ENV", a.site.env.Name, "$APP", a.name).Replace(strings.TrimSpace(advice)))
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
