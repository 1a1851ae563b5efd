package appspec

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"dodo/apps"
	"dodo/apps/dotenv"
	"dodo/provision/secretfile"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// maxLinks is far above what an app needs.
const maxLinks = 20

// completeLinks has each link's secret fill its variable.
func (a *App) completeLinks() error {
	if len(a.Links) > maxLinks {
		return a.Doc.Wrap([]string{"links"}, errs.Limit.Errorf("an app may have up to %d links", maxLinks))
	}
	for _, server := range slices.Sorted(maps.Keys(a.Links)) {
		variable, place := a.Links[server], []string{"links", server}
		if err := dotenv.CheckName(variable); err != nil {
			return a.Doc.Wrap(place, err)
		}
		key := apps.SpellKey([]string{"env", variable})
		if apps.Has(map[string]any(a.Values), []string{"env", variable}) || a.Secrets[key] != "" {
			return a.Doc.Wrap(place, errs.Conflict.Errorf("the link to %s would set %s, which is set already",
				server, variable).
				Hint("name another with --link %s:VARIABLE, or drop that one with --unset %s", server, key))
		}
		if a.Secrets == nil {
			a.Secrets = map[string]string{}
		}
		a.Secrets[key] = apps.LinkSecret(a.Name, server)
		a.Revision.Links = append(a.Revision.Links, server)
	}
	return nil
}

// LinkOf returns how a server gives out databases. One from the catalogue does so as today's does, even on an older
// chart.
func (l *Loader) LinkOf(server *App) (apps.Link, error) {
	link := server.Chart.Link
	if offered, err := l.Sources.Catalog.Find(server.Target.Kind(), server.Origin()); err == nil &&
		offered.Link != nil {
		link = offered.Link
	}
	if link == nil {
		return apps.Link{}, errs.Invalid.Errorf("%s gives out no databases", server.Name).
			Hint("link to an app of postgresql, mariadb or valkey")
	}
	return *link, nil
}

// FindLink is LinkOf for a server as a tree has it. records are those of the target's apps.
func (l *Loader) FindLink(
	ctx context.Context, charts source.Finder, records map[string]store.App, server string,
) (apps.Link, error) {
	if apps.CheckName("app", server) != nil || !charts.Tree.Has(target.AppPath(charts.Target, server)) {
		return apps.Link{}, errs.NotFound.Errorf("%s has no app %q to link to",
			charts.Target, text.Shorten(server, 60)).
			Hint("install it first, as with: %s postgresql", charts.Target.Command("install"))
	}
	a, err := Open(ctx, charts, server, records[server].Desired)
	if err != nil {
		return apps.Link{}, err
	}
	return l.LinkOf(a)
}

// GenerateLinks adds to a tree the URL of each of an app's links that has none, and checks the others.
func (l *Loader) GenerateLinks(ctx context.Context, charts source.Finder, records map[string]store.App, a *App) error {
	for _, server := range slices.Sorted(maps.Keys(a.Links)) {
		link, err := l.FindLink(ctx, charts, records, server)
		if err == nil && !secretfile.Has(charts.Tree, apps.LinkSecret(a.Name, server)) {
			err = l.generateLink(a, charts.Tree, server, link)
		}
		if err == nil {
			_, err = l.Login(a.Target, charts.Tree, a.Name, server)
		}
		if err != nil {
			return a.Doc.Wrap([]string{"links", server}, err)
		}
	}
	return nil
}

func (l *Loader) generateLink(a *App, tree *repo.Tree, server string, link apps.Link) (err error) {
	database := apps.DatabaseName(a.Name)
	if link.Numbered > 0 {
		database, err = l.chooseNumber(a, tree, server, link.Numbered)
		if err != nil {
			return err
		}
	}
	return l.PutLogin(a, tree, server, link, apps.NewLogin(a.Name, database, ""))
}

// PutLogin writes the URL of one of an app's links.
func (l *Loader) PutLogin(a *App, tree *repo.Tree, server string, link apps.Link, login apps.Login) error {
	return secretfile.Put(l.Store, a.Target, tree, apps.LinkSecret(a.Name, server), []byte(link.URL(server, login)))
}

// Login reads that URL.
func (l *Loader) Login(at target.Target, tree *repo.Tree, app, server string) (apps.Login, error) {
	address, err := secretfile.ReadText(l.Store, at, tree, apps.LinkSecret(app, server))
	if err != nil {
		return apps.Login{}, err
	}
	return apps.ParseLogin(app, server, address)
}

// chooseNumber returns a database that no other app has, nor has had without its data being dropped.
func (l *Loader) chooseNumber(a *App, tree *repo.Tree, server string, count int) (string, error) {
	var taken []string
	for _, secret := range secretfile.Names(tree) {
		if app, ok := strings.CutSuffix(secret, apps.LinkSecret("", server)); ok {
			login, _ := l.Login(a.Target, tree, app, server) // one that is not dodo's has no database
			taken = append(taken, login.Database)
		}
	}
	err := l.Store.View(func(tx *store.Tx) error {
		for _, database := range store.Databases.List(tx, a.Target.RepositoryApps()) {
			if database.Server == server {
				taken = append(taken, database.Name)
			}
		}
		return nil
	})
	// People keep their own data in the lowest.
	for n := count; n >= 1; n-- {
		if !slices.Contains(taken, strconv.Itoa(n)) {
			return strconv.Itoa(n), err
		}
	}
	return "", errs.Limit.Errorf("all %d databases of %s are taken", count, server).
		Hint("install another under another --name")
}
