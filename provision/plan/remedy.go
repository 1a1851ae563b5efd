package plan

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/deploy/helm"
	"dodo/deploy/manifest"
	"dodo/deploy/render"
	"dodo/deploy/tenancy"
	"dodo/provision/appspec"
	"dodo/store/util/errs"
)

// A chart that is refused often has values that turn the cause off. They are found by trying: a flip counts if fewer
// objects are refused and, unless it is of a subchart's condition, the app keeps its pods.

const (
	// remedyTimeout bounds that search, for which the repository stays locked.
	remedyTimeout = 6 * time.Second
	// maxTries is for each template.
	maxTries = 6
)

// likelySwitch finds the names that charts give to what reaches beyond a namespace.
var likelySwitch = regexp.MustCompile(
	`(?i)rbac|cluster|namespace|sysctl|privileg|host|crd|webhook|monitor|role|chown|init`)

// refusalsOf holds a release against the rules of its environment, with no cluster to ask.
func refusalsOf(m *manifest.Manifest, app string, policy tenancy.Policy) []tenancy.Refusal {
	return tenancy.RefusalsIn(errors.Join(tenancy.CheckObjects(m), tenancy.CheckAdmission(m, app, policy)))
}

// remedy is the search for one app.
type remedy struct {
	*planning
	app    *appspec.App
	policy tenancy.Policy
	// flips are those that have helped, and preview and refusals what the release is with them.
	flips    []render.Switch
	preview  *manifest.Manifest
	refusals []tenancy.Refusal
}

// explainRefusals groups them by cause, and names the values that turn them off.
func (p *planning) explainRefusals(
	ctx context.Context, a *appspec.App, preview *manifest.Manifest, policy tenancy.Policy, refusals []tenancy.Refusal,
) error {
	grouped := tenancy.Group(preview, refusals)
	if a.Revision.Compose || a.RunsImage() {
		return grouped
	}
	ctx, cancel := context.WithTimeout(ctx, remedyTimeout)
	defer cancel()
	r := &remedy{planning: p, app: a, policy: policy, preview: preview, refusals: refusals}
	r.search(ctx)
	r.dropNeedless(ctx)
	if len(r.flips) == 0 {
		return grouped
	}
	var flags []string
	for _, flip := range r.flips {
		flags = append(flags, fmt.Sprintf("--set %s=%t", apps.SpellKey(flip.Path), !flip.IsOn))
	}
	found := "values turn all of that off"
	if len(r.refusals) > 0 {
		found = fmt.Sprintf("values turn off %d of those %d objects", len(refusals)-len(r.refusals), len(refusals))
	}
	return errors.Join(grouped, errs.Invalid.Errorf("the chart's %s", found).
		Hint("if the app can do without, add %s", strings.Join(flags, " ")))
}

func (r *remedy) search(ctx context.Context) {
	switches, err := helm.Switches(ctx, r.Renderer, r.app.Release(nil))
	if err != nil {
		return
	}
	searched := map[string]bool{}
	for i := 0; i < len(r.refusals) && ctx.Err() == nil; i++ {
		template := r.refusals[i].Source(r.preview).Template
		if searched[template] {
			continue
		}
		searched[template] = true
		if slices.ContainsFunc(candidates(switches[template]), func(s render.Switch) bool { return r.try(ctx, s) }) {
			i = -1 // the list is another now
		}
	}
}

// candidates orders a template's switches: those with a likely name, then the others that are on, then its subchart's.
func candidates(all []render.Switch) []render.Switch {
	var likely, others, subcharts []render.Switch
	for _, s := range all {
		switch name := strings.Join(s.Path, "."); {
		case s.IsSubchart:
			subcharts = append(subcharts, s)
		case likelySwitch.MatchString(name) && (s.IsOn || strings.Contains(strings.ToLower(name), "namespace")):
			likely = append(likely, s)
		case s.IsOn:
			others = append(others, s)
		}
	}
	// A narrower role is better than none.
	slices.SortStableFunc(likely, func(a, b render.Switch) int { return narrowness(b) - narrowness(a) })
	own := slices.Concat(likely, others)
	return append(own[:min(len(own), maxTries)], subcharts...)
}

var narrowing = regexp.MustCompile(`(?i)namespace|cluster|sysctl`)

func narrowness(s render.Switch) int {
	return len(narrowing.FindAllString(strings.Join(s.Path, "."), 1))
}

// dropNeedless takes back the flips whose work a later one does too.
func (r *remedy) dropNeedless(ctx context.Context) {
	for i := len(r.flips) - 2; i >= 0; i-- {
		fewer := slices.Delete(slices.Clone(r.flips), i, i+1)
		if preview, err := r.previewWith(ctx, fewer); err == nil &&
			len(refusalsOf(preview, r.app.Name, r.policy)) <= len(r.refusals) {
			r.flips = fewer
		}
	}
}

func (r *remedy) previewWith(ctx context.Context, flips []render.Switch) (*manifest.Manifest, error) {
	release := r.app.Release(nil)
	for _, flip := range flips {
		release.Values = apps.With(release.Values, flip.Path, !flip.IsOn)
	}
	return helm.Preview(ctx, r.Renderer, release, r.previewOptions(r.app))
}

// try keeps a flip that helps.
func (r *remedy) try(ctx context.Context, flip render.Switch) bool {
	preview, err := r.previewWith(ctx, append(slices.Clone(r.flips), flip))
	if err != nil {
		return false
	}
	left := refusalsOf(preview, r.app.Name, r.policy)
	keepsPods := tenancy.CostOf(preview).Pods >= tenancy.CostOf(r.preview).Pods
	if len(left) >= len(r.refusals) || !keepsPods && !flip.IsSubchart {
		return false
	}
	r.flips, r.preview, r.refusals = append(r.flips, flip), preview, left
	return true
}
