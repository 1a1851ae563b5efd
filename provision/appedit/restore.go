package appedit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/backupfile"
	"dodo/provision/appspec"
	"dodo/provision/change"
	"dodo/provision/secretfile"
)

// FromBackup puts a backup's chart and secrets into a draft, and returns an editor for its file, which is not written
// yet. notes say which secrets differ from today's, and what has become of them.
func (s *Service) FromBackup(
	ctx context.Context, draft *change.Draft, name string, backup backupfile.Backup,
) (e *Editor, notes []string, err error) {
	e = s.editor(draft, &appspec.App{
		Target: draft.Target, Name: name, KeepsIntegers: appspec.KeepsIntegers(draft.Apps[name].Desired),
	})
	e.File, err = apps.Parse(e.ownPath(), backup.File)
	if err != nil {
		return nil, nil, err
	}
	if err := e.restoreChart(backup.Chart); err != nil {
		return nil, nil, err
	}
	if err := e.moveHosts(backup.Domain); err != nil {
		return nil, nil, err
	}
	if err := e.keepNumberTypes(ctx, backup.HelmNumbers); err != nil {
		return nil, nil, err
	}
	notes, err = e.restoreSecrets(backup)
	return e, notes, err
}

func (e *Editor) restoreChart(archive []byte) (err error) {
	e.Chart, err = apps.OpenChart(archive)
	if err != nil {
		return err
	}
	if err := e.draft.Charts.Adopt(e.Spec, e.Chart); err != nil {
		return err
	}
	if e.IsOwn() {
		if have, _ := e.draft.Charts.OwnChart(e.Source); have == nil || have.Digest != e.Chart.Digest {
			if err := e.unpackChart(e.Chart); err != nil {
				return err
			}
		}
	}
	if !secretfile.Has(e.draft.Tree, e.Credentials) {
		e.Credentials = ""
	}
	return pin(e.App)
}

// StandBeside takes from a restored copy what the app that it came from still has: its addresses, its cron jobs, and
// the right to change shared volumes.
func (e *Editor) StandBeside() (notes []string, err error) {
	if len(e.ImageValues().Cron) > 0 && e.RunsImage() {
		e.Doc.Delete("values", "cron")
		notes = append(notes, "the copy has no cron jobs, so that none runs twice")
	}
	if slices.ContainsFunc(e.Mounts, func(m apps.Mount) bool { return !m.ReadOnly }) {
		for i := range e.Mounts {
			e.Mounts[i].ReadOnly = true
		}
		if err := e.Doc.Set([]string{"mounts"}, e.Mounts); err != nil {
			return nil, err
		}
		notes = append(notes, "the copy can only read its shared volumes, as they hold the live data")
	}
	if e.Websites == nil {
		return notes, nil
	}
	var sites []apps.Website
	hosts := map[string]string{}
	for _, site := range *e.Websites {
		host := e.hostOf(site)
		if _, isKnown := hosts[host]; !isKnown && len(hosts) > 0 {
			hosts[host] = fmt.Sprint(e.Name, "-", len(hosts)+1)
		} else if !isKnown {
			hosts[host] = ""
		}
		site.Subdomain, site.Host, site.RedirectFrom = hosts[host], "", nil
		sites = append(sites, site)
	}
	e.Websites = &sites
	return notes, e.Doc.Set([]string{"websites"}, append([]apps.Website{}, sites...))
}

// moveHosts gives the websites that were in another environment's domain the same names in this one's.
func (e *Editor) moveHosts(from string) error {
	to := e.Target.Domains()[0]
	if e.Websites == nil || from == to {
		return nil
	}
	sites, moved := *e.Websites, false
	move := func(host *string) {
		if strings.HasSuffix("."+*host, "."+from) {
			*host, moved = strings.TrimSuffix(*host, from)+to, true
		}
	}
	for i := range sites {
		move(&sites[i].Host)
		for j := range sites[i].RedirectFrom {
			move(&sites[i].RedirectFrom[j])
		}
	}
	if !moved {
		return nil
	}
	return e.Doc.Set([]string{"websites"}, sites)
}
