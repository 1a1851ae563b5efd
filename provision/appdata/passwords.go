package appdata

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
)

// KeepPasswords gives a tree from the past the head's passwords. Data is not rolled back, so those that open it stay.
func (s *Service) KeepPasswords(ctx context.Context, now target.Snapshot, tree *repo.Tree) error {
	shared, err := target.ReadSharedApps(s.Store, now.Target)
	if err != nil {
		return err
	}
	for _, key := range shared.Kept {
		if _, installed := shared.Installed[key]; installed {
			continue
		}
		for _, secret := range secretfile.OwnedBy(now.Head, path.Base(key)) {
			tree.Take(now.Head, secretfile.Path(secret))
		}
	}
	for key, record := range shared.Installed {
		for _, secret := range secretfile.OwnedBy(now.Head, record.Name) {
			if !secretfile.Has(tree, secret) || s.isGenerated(ctx, target.OwnerOfApp(now.Target, key), record, secret) {
				tree.Take(now.Head, secretfile.Path(secret))
			}
		}
	}
	return nil
}

func (s *Service) isGenerated(ctx context.Context, at target.Target, record store.App, secret string) bool {
	a, err := s.Loader.Load(ctx, at, record.Name, record.InForce())
	if err != nil {
		return true // keeping a secret loses no data
	}
	if strings.HasPrefix(secret, apps.LinkSecret(record.Name, "")) {
		return true // an older URL has a password that was rotated away
	}
	for key := range a.Generated(a.Chart) {
		if apps.GeneratedName(record.Name, key) == secret {
			return true
		}
	}
	return false
}

// DeletePasswords takes the secrets of an app that is purged out of a tree. It spares those that another app uses,
// or that open the app's data in another cluster.
func (s *Service) DeletePasswords(at target.Target, tree *repo.Tree, name string) error {
	shared, err := target.ReadSharedApps(s.Store, at)
	if err != nil {
		return err
	}
	own := at.Ref().AppKey(name)
	delete(shared.Installed, own)
	for _, key := range slices.AppendSeq(shared.Kept, maps.Keys(shared.Installed)) {
		if key != own && path.Base(key) == name {
			return nil
		}
	}
	for _, secret := range secretfile.OwnedBy(tree, name) {
		if len(target.UsersOf(secret, shared.Installed)) == 0 {
			tree.Delete(secretfile.Path(secret))
		}
	}
	return nil
}
