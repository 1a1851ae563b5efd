// Package links gives apps databases and users of their own, in the servers that they link to. It runs the scripts of
// each server's definition in that server's pod. Package appspec makes the URLs, which are secrets in git.
package links

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"dodo/apps"
	"dodo/deploy/kube"
	"dodo/provision/appspec"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// Service talks to the servers.
type Service struct {
	Store  *store.Store
	Engine *task.Engine
	Loader *appspec.Loader

	// turns keep two scripts from changing one server's users at once.
	turns background.Locks
}

// Client is an app that has links, where it runs.
type Client struct {
	Target   target.Target
	Cluster  *clusters.Cluster
	App      string
	Progress kube.Progress
}

func (c Client) key(server string) string { return store.Key(c.Target.Ref().AppKey(c.App), server) }

// Grant lets an app in with each URL that a revision has. It spares the servers that have been given theirs, so that
// an app can be changed while its database is down.
func (s *Service) Grant(ctx context.Context, c Client, revision store.Revision) error {
	for _, server := range revision.Links {
		login, version, err := s.loginOf(c, revision, server)
		if err != nil {
			return err
		}
		database, _, err := store.Databases.Read(s.Store, c.key(server))
		if err != nil {
			return err
		}
		if database.Users[login.User] == version {
			continue
		}
		// It is noted first, so that whatever comes of the script is dropped with the app.
		if err := s.note(c, server, login, ""); err != nil {
			return err
		}
		if err := s.run(ctx, c, server, login, grant); err != nil {
			return err
		}
		if err := s.note(c, server, login, version); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) loginOf(c Client, revision store.Revision, server string) (_ apps.Login, version string, _ error) {
	tree, err := s.Loader.TreeOf(c.Target, revision)
	if err != nil {
		return apps.Login{}, "", err
	}
	login, err := s.Loader.Login(c.Target, tree, c.App, server)
	return login, tree.Hash(secretfile.Path(apps.LinkSecret(c.App, server))), err
}

func (s *Service) note(c Client, server string, login apps.Login, version string) error {
	return s.Store.Update(func(tx *store.Tx) error {
		database, _ := store.Databases.Get(tx, c.key(server))
		users := map[string]string{}
		maps.Copy(users, database.Users)
		users[login.User] = version
		store.Databases.Put(tx, c.key(server), store.Database{Server: server, Name: login.Database, Users: users})
		return nil
	})
}

func (s *Service) databasesOf(c Client) (list []store.Database, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		list = store.Databases.List(tx, c.key(""))
		return nil
	})
	return list, err
}

// RevokeOthers shuts out the app's users that a revision does not have, once the pods that used them are gone.
func (s *Service) RevokeOthers(ctx context.Context, c Client, revision store.Revision) error {
	databases, err := s.databasesOf(c)
	if err != nil {
		return err
	}
	for _, database := range databases {
		var inUse apps.Login
		if slices.Contains(revision.Links, database.Server) {
			inUse, _, err = s.loginOf(c, revision, database.Server)
			if err != nil {
				return err
			}
		}
		for user := range database.Users {
			if user == inUse.User {
				continue
			}
			err := c.Cluster.Workloads.AwaitReplaced(ctx, clusters.Namespace(c.Target), c.App, c.Progress)
			if err != nil {
				return err
			}
			if err := s.revoke(ctx, c, database, user); err != nil && !errors.Is(err, errNoServer) {
				return err
			}
		}
	}
	return nil
}

func (s *Service) revoke(ctx context.Context, c Client, database store.Database, user string) error {
	if err := s.run(ctx, c, database.Server, apps.Login{Database: database.Name, User: user}, revoke); err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		store.Databases.Edit(tx, c.key(database.Server), func(now *store.Database) { delete(now.Users, user) })
		return nil
	})
}

// Drop deletes an app's databases. It returns the servers that are removed or stopped, and so keep theirs.
func (s *Service) Drop(ctx context.Context, c Client) (skipped []string, err error) {
	databases, err := s.databasesOf(c)
	if err != nil {
		return nil, err
	}
	for _, database := range databases {
		err := s.drop(ctx, c, database)
		if errors.Is(err, errNoServer) {
			skipped = append(skipped, database.Server)
		} else if err != nil {
			return nil, err
		}
	}
	return skipped, nil
}

func (s *Service) drop(ctx context.Context, c Client, database store.Database) error {
	for user := range database.Users {
		if err := s.revoke(ctx, c, database, user); err != nil {
			return err
		}
	}
	if err := s.run(ctx, c, database.Server, apps.Login{Database: database.Name}, drop); err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		store.Databases.Delete(tx, c.key(database.Server))
		return nil
	})
}

// Clients lists the apps that have a database in a server.
func Clients(tx *store.Tx, server target.AppRef) (names []string) {
	for key, database := range store.Databases.Scan(tx, server.AppKey("")) {
		if database.Server == server.App {
			names = append(names, path.Base(path.Dir(key)))
		}
	}
	return names
}

// ForgetServer is for one whose data is purged.
func ForgetServer(tx *store.Tx, server target.AppRef) {
	// Their next database is empty, and needs their migrations again.
	for _, client := range Clients(tx, server) {
		store.Apps.Edit(tx, server.AppKey(client), func(record *store.App) { record.Prepared = nil })
	}
	store.Databases.DeleteWhere(tx, server.AppKey(""), func(d store.Database) bool { return d.Server == server.App })
}

// Renew gives a server the users that its clients have now, as its data may come from a backup, or be new. Here the
// client's App is that server.
func (s *Service) Renew(ctx context.Context, server Client) error {
	var records []store.App
	err := s.Store.View(func(tx *store.Tx) error {
		for _, name := range Clients(tx, target.RefToApp(server.Target, server.App)) {
			record, _ := store.Apps.Get(tx, server.Target.Ref().AppKey(name))
			record.Name = name // one that is removed has no record
			records = append(records, record)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, record := range records {
		client := server
		client.App = record.Name
		if err := s.renew(ctx, client, record, server.App); err != nil {
			return fmt.Errorf("the database of %s: %w", record.Name, err)
		}
	}
	return nil
}

func (s *Service) renew(ctx context.Context, c Client, record store.App, server string) error {
	database, _, err := store.Databases.Read(s.Store, c.key(server))
	if err != nil {
		return err
	}
	for _, user := range apps.LinkUsers(c.App) {
		login, script := apps.Login{Database: database.Name, User: user}, revoke
		for _, revision := range []store.Revision{record.Desired, record.InForce()} {
			if !slices.Contains(revision.Links, server) {
				continue
			}
			wanted, _, err := s.loginOf(c, revision, server)
			if err != nil {
				return err
			}
			if wanted.User == user {
				login, script = wanted, grant
			}
		}
		// A user that is noted and not wanted is on its way out, or is that of an app whose data is kept.
		if _, isNoted := database.Users[user]; isNoted && login.Password == "" {
			continue
		}
		if err := s.run(ctx, c, server, login, script); err != nil {
			return err
		}
	}
	return nil
}
