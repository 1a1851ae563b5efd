// Package images looks after the images that dodo keeps for each environment: it takes them in within a quota, serves
// them to that environment's pods, and collects those that no release needs.
package images

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"dodo/apps"
	"dodo/deploy/kube"
	"dodo/deploy/tenancy"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/image"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// spareRoom is what an import leaves of dodo's disk, for the store.
const spareRoom = 256 << 20

// Service keeps the images.
type Service struct {
	Store      *store.Store
	Engine     *task.Engine
	Repos      *repo.Repos
	Images     *image.Store
	Clusters   *clusters.Registry
	Background *background.Group

	// collecting has one environment collected at a time.
	collecting sync.Mutex
}

// Reference is the name by which a pod asks for one of its environment's images.
func (s *Service) Reference(env store.Env, app, digest string) string {
	return fmt.Sprintf("%s/%s/%s/%s@%s", s.host(), kube.KeptImages, env.ID, apps.OwnerOf(app), digest)
}

func (s *Service) host() string { return fmt.Sprint("localhost:", s.Clusters.ImagePort) }

// Used is how many bytes of dodo's disk an environment's images and code take.
func (s *Service) Used(env store.Env) int64 {
	return s.Images.Of(env.ID).Size() + s.Repos.CodeSize(env.ID)
}

func quotaOf(env store.Env) int64 {
	quota, _ := tenancy.QuotaOf(env.Quota) // it was checked when it was set
	return tenancy.Bytes(quota.Images)
}

// CheckRoom refuses more of either for an environment that is over its quota, or on a disk that is nearly full.
func (s *Service) CheckRoom(env store.Env) error {
	if quota := quotaOf(env); s.Used(env) > quota {
		return errs.Limit.
			Errorf("this takes the images and code of %s over their quota of %s", env.Name, text.Size(int(quota))).
			Hint("remove an app with --purge, or ask a server admin for more: ssh dodo env set %s --images SIZE",
				env.Name)
	}
	var disk unix.Statfs_t
	err := unix.Statfs(s.Store.Dir(), &disk)
	if err == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < spareRoom {
		return errs.Limit.Errorf("dodo's disk has less than %s left, and takes no more images or code",
			text.Size(spareRoom)).
			Hint("ask its operator to make room")
	}
	return nil
}

// BeginImport returns an import into an environment's library. Its images stay until done is called, and from then on
// if something names them.
func (s *Service) BeginImport(ctx context.Context, env store.Env) (in *image.Import, done func()) {
	var arches []string
	if c := s.Clusters.Get(env.Cluster); c != nil {
		_ = c.Kube.BestEffort(ctx, func(ctx context.Context) (err error) { // if it cannot say, any image will do
			arches, err = c.Kube.Arches(ctx)
			return err
		})
	}
	in = s.Images.Of(env.ID).BeginImport(func() error { return s.CheckRoom(env) }, arches)
	return in, func() {
		in.Close()
		s.collectLater(target.RefTo(env))
	}
}

// Has reports whether an environment has all of an image.
func (s *Service) Has(env store.Env, digest string) bool { return s.Images.Of(env.ID).Has(digest) }

// ForgetApp deletes the code of an app that is purged. Its images go with the next collection.
func (s *Service) ForgetApp(ref target.AppRef) error {
	if ref.IsInfra() {
		return nil
	}
	return s.Repos.Code(ref.ID, ref.App).Remove()
}

// ForgetEnv deletes all of an environment's images and code.
func (s *Service) ForgetEnv(env store.Env) error {
	return errors.Join(s.Images.Of(env.ID).Remove(), s.Repos.RemoveCode(env.ID))
}
