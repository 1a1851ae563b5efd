package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dodo/provision/appbackup"
	"dodo/provision/snapshots"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/archive"
	"dodo/store/util/text"
)

// A backup that leaves out an app's data for one of these reasons is still whole.
const (
	reasonRemoved  = "it was removed, and its volumes were kept"
	reasonNotAsked = "it was not asked for; add --with-data"
)

// snapshot fills dir with the store at one moment, and all that it then referred to.
func (s *Service) snapshot(ctx context.Context, dir string, copies map[string]dataCopy) (archive.Manifest, error) {
	defer s.Changes.KeepRepositories()()
	defer s.Images.KeepAll()()
	m := archive.Manifest{
		Format: s.Store.Format(), Created: time.Now().UTC(),
		Data: map[string]string{}, LeftOut: map[string]string{}, Damaged: map[string]string{},
	}
	var repositories []target.Target
	var charts map[string][]string
	var lostImages []string
	err := s.Store.View(func(tx *store.Tx) error {
		for _, env := range store.Envs.List(tx, "") {
			if env.State != store.EnvDeleting {
				repositories = append(repositories, target.OfEnv(env))
				listData(tx, env, copies, m)
				lostImages = append(lostImages, s.lackingImages(tx, env)...)
				m.Environments++
			}
		}
		repositories = append(repositories, target.LoadInfra(tx, ""))
		charts = keptCharts(tx, repositories)
		return tx.CopyTo(filepath.Join(dir, store.FileName))
	})
	if err != nil {
		return m, err
	}
	for _, at := range repositories {
		err := s.Repos.Get(at.Repository()).Snapshot(ctx, dir, at.Revision())
		// One damaged repository must not leave the others with no backup.
		if damage, ok := errors.AsType[repo.DamageError](err); ok {
			m.Damaged["the repository of "+at.Repository()] = damage.Cause
		} else if err != nil {
			return m, err
		}
		if err := s.snapshotCode(ctx, dir, at); err != nil {
			return m, err
		}
	}
	for _, key := range lostImages {
		m.Damaged["the image of "+key] = "a part of it is missing"
	}
	s.listDamagedCharts(charts, m)
	m.Partial = lacking(m) != ""
	return m, errors.Join(s.linkFiles(dir, m), s.Images.LinkInto(dir))
}

// snapshotCode gives dir the code of a target's apps.
func (s *Service) snapshotCode(ctx context.Context, dir string, at target.Target) error {
	for _, app := range s.Repos.AppsWithCode(at.Scope()) {
		// One that has gone meanwhile was purged.
		if err := s.Repos.Code(at.Scope(), app).Snapshot(ctx, dir); err != nil && !errors.Is(err, repo.ErrDamaged) {
			return err
		}
	}
	return nil
}

// lackingImages lists the keys of the apps that run an image which dodo should have, and has not.
func (s *Service) lackingImages(tx *store.Tx, env store.Env) (keys []string) {
	for key, record := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
		if digest := record.InForce().KeptImage; digest != "" && !s.Images.Of(env.ID).Has(digest) {
			keys = append(keys, key)
		}
	}
	return keys
}

// linkFiles gives dir the kept charts, the apps' data and the master key.
func (s *Service) linkFiles(dir string, m archive.Manifest) error {
	paths := []string{"charts"}
	for _, staged := range m.Data {
		if !snapshots.IsReference(staged) {
			paths = append(paths, filepath.Join(appbackup.StagingFolder, staged))
		}
	}
	isLock := func(name string) bool { return strings.HasSuffix(name, ".lock") }
	for _, path := range paths {
		if err := archive.Link(dir, s.Store.Dir(), path, isLock); err != nil {
			return err
		}
	}
	_, key := s.Store.MasterKey()
	return os.WriteFile(filepath.Join(dir, store.MasterKeyName), key, 0o600)
}

// hasData reports whether an app has volumes, or waits for them.
func hasData(record store.App) bool { return record.IsStateful() || !record.DataAllows(store.DataRun) }

// listData enters each of an environment's stateful apps in a manifest, as there or left out.
func listData(tx *store.Tx, env store.Env, copies map[string]dataCopy, m archive.Manifest) {
	for key, kept := range store.Kept.Scan(tx, store.Key(env.Name, "")) {
		if record, _ := store.Apps.Get(tx, key); kept.Volumes && !hasData(record) {
			m.LeftOut[key] = reasonRemoved
		}
	}
	for key, record := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
		switch c := copies[key]; {
		case !hasData(record):
		case !record.DataAllows(store.DataRun) && record.StagedBackup != "":
			m.Data[key] = record.StagedBackup
		case c.envID == env.ID && c.err == nil:
			m.Data[key] = c.staged
		case c.envID == env.ID:
			m.LeftOut[key] = text.Shorten(text.FirstLine(c.err.Error()), 300)
		case copies == nil:
			m.LeftOut[key] = reasonNotAsked
		default:
			m.LeftOut[key] = "it was installed after the backup began"
		}
	}
}

// keptCharts returns the digests of the kept charts that some repositories' apps run or are to run, with those apps'
// keys.
func keptCharts(tx *store.Tx, repositories []target.Target) map[string][]string {
	users := map[string][]string{}
	for _, at := range repositories {
		for key, record := range store.Apps.Scan(tx, at.RepositoryApps()) {
			for _, revision := range source.KeptRevisions(record) {
				users[revision.Digest] = append(users[revision.Digest], key)
			}
		}
	}
	return users
}

// listDamagedCharts enters in a manifest each app whose kept chart is missing or has changed.
func (s *Service) listDamagedCharts(users map[string][]string, m archive.Manifest) {
	for digest, keys := range users {
		_, err := s.Store.Chart(digest)
		if err == nil {
			continue
		}
		why := text.FirstLine(err.Error())
		if errors.Is(err, fs.ErrNotExist) {
			why = "its kept copy is missing or corrupt"
		}
		for _, key := range keys {
			m.Damaged["the chart of "+key] = why
		}
	}
}

// lacking lists what a backup should hold and does not. It is empty for a whole one.
func lacking(m archive.Manifest) string {
	var list []string
	for _, what := range slices.Sorted(maps.Keys(m.Damaged)) {
		list = append(list, fmt.Sprintf("a sound copy of %s (%s)", what, m.Damaged[what]))
	}
	for _, app := range slices.Sorted(maps.Keys(m.LeftOut)) {
		if why := m.LeftOut[app]; why != reasonRemoved && why != reasonNotAsked {
			list = append(list, fmt.Sprintf("the data of %s (%s)", app, why))
		}
	}
	return text.Shorten(strings.Join(list, ", "), 1000)
}
