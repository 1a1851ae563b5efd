package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"dodo/deploy/compose"
	"dodo/deploy/manifest"
	"dodo/deploy/tenancy"
	"dodo/provision/appspec"
	"dodo/provision/source"
	"dodo/store"
)

// Summary is what the check of an app has to tell its user. It holds no secret.
type Summary struct {
	// Objects are as Kind/name.
	Objects []string
	// Notes say what dodo does in another way than the app's source asks.
	Notes    []string
	Services []Service
	Cost     Cost
}

// Service is what one of a compose file becomes, and Cost what an app takes of its environment's quota.
type (
	Service = compose.Service
	Cost    = tenancy.Cost
)

func summarize(a *appspec.App, preview *manifest.Manifest) Summary {
	hide := func(lines []string) (hidden []string) {
		for _, line := range lines {
			hidden = append(hidden, a.Hide.Text(line))
		}
		return hidden
	}
	summary := Summary{Objects: preview.Names(), Notes: hide(preview.Notes), Cost: tenancy.CostOf(preview)}
	if missing := a.MissingVariables(); len(missing) > 0 {
		summary.Notes = append(summary.Notes, "its config.json asks for "+strings.Join(missing, ", ")+
			", and it may not start without; give each with --env NAME=VALUE, or --secret NAME=SECRET")
	}
	for _, s := range preview.Services {
		summary.Services = append(summary.Services,
			Service{Name: s.Name, Image: a.Hide.Text(s.Image), Replicas: s.Replicas, Becomes: hide(s.Becomes)})
	}
	return summary
}

// processesOf lists a compose file's services. The first is that of its website, or else the last to start.
func processesOf(services []compose.Service, website string) (processes []store.Process) {
	for _, s := range slices.Backward(services) {
		at := len(processes)
		if s.Name == website {
			at = 0
		}
		processes = slices.Insert(processes, at, store.Process{Name: s.Name, Replicas: s.Replicas})
	}
	return processes
}

// Notes are those of all apps that change, each after its app's name if there are several.
func (p Plan) Notes() (notes []string) {
	for _, ref := range p.Install {
		for _, note := range p.Summaries[ref.App].Notes {
			if len(p.Install) > 1 {
				note = ref.App + ": " + note
			}
			notes = append(notes, note)
		}
	}
	return notes
}

// Render returns the objects of one app, unchecked, as YAML with no secret in it.
func (p *Planner) Render(ctx context.Context, in Input, charts source.Finder, name string) (string, error) {
	a, err := appspec.Open(ctx, charts, name, in.Apps[name].Desired)
	if err != nil {
		return "", err
	}
	if err := errors.Join(p.Loader.GenerateSecrets(a, in.Tree),
		p.Loader.GenerateLinks(ctx, charts, in.Apps, a)); err != nil {
		return "", err
	}
	if err := p.Loader.Complete(a, in.Tree); err != nil {
		return "", err
	}
	preview, err := p.begin(in, nil).preview(ctx, a)
	if err != nil {
		return "", err
	}
	return preview.YAML(a.Hide.Text)
}
