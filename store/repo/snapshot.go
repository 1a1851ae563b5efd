package repo

import (
	"context"
	"path/filepath"
	"strings"

	"dodo/store"
	"dodo/store/util/archive"
)

// Snapshot puts the repository into another data folder, with main at one of its commits, unless it is held.
// If that commit, or anything that it or a ref leads to, is missing or corrupt, the copy
// still gets all that there is, and the error wraps ErrDamaged.
func (r *Repo) Snapshot(ctx context.Context, dataDir, main string) error {
	repos := &Repos{dir: filepath.Join(dataDir, store.ReposFolder), git: r.repos.git}
	twin := &Repo{repos: repos, dir: filepath.Join(repos.dir, filepath.Base(r.dir))}
	if main == "" {
		return twin.Init()
	}
	if err := r.linkTo(ctx, twin); err != nil {
		return err
	}
	if _, continues, damage := twin.MainContinues(main); continues || damage != nil {
		if err := twin.SetMain(main); err != nil {
			return err
		}
	}
	if err := twin.writeHEAD(); err != nil {
		return err
	}
	return twin.verifyObjects(ctx, main, "--all")
}

func (r *Repo) linkTo(ctx context.Context, twin *Repo, more ...string) error {
	unlock, err := r.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := r.checkFolder(); err != nil {
		return err
	}
	// git adds objects before the refs to them, so this order misses none.
	for _, path := range append(more, "config", "packed-refs", "refs", "objects") {
		unfinished := func(name string) bool {
			return strings.HasSuffix(name, ".lock") || path == "objects" && strings.HasPrefix(name, "tmp_")
		}
		if err := archive.Link(twin.dir, r.dir, path, unfinished); err != nil {
			return err
		}
	}
	return nil
}
