package change

import (
	"context"

	"dodo/deploy/tenancy"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// smallChange passes whatever the quota, so that an environment that is over it can still be run: apps stopped or
// removed, secrets changed, files deleted.
const smallChange = 64 << 10

// Disk is a target's share of dodo's own disk: its repository, and the charts that were downloaded for it.
type Disk struct {
	// Quota is empty for the infra repository, which has none.
	Quota string

	at    target.Target
	repo  *repo.Repo
	store *store.Store
}

// DiskOf returns a target's share.
func (s *Service) DiskOf(at target.Target) Disk {
	disk := Disk{at: at, repo: s.Repos.Get(at.Repository()), store: s.Store}
	if env, ok := at.(target.Env); ok {
		quota, _ := tenancy.QuotaOf(env.Record.Quota) // it was checked when it was set
		disk.Quota = quota.Disk
	}
	return disk
}

// Used is its size in bytes.
func (d Disk) Used() int64 {
	charts, _ := d.store.ChartBytes(d.at.Scope()) // a store that fails takes no change either
	return d.repo.Size() + charts
}

// Exceeds reports whether that many bytes are too many.
func (d Disk) Exceeds(size int64) bool { return d.Quota != "" && size > tenancy.Bytes(d.Quota) }

// CheckRoom refuses a change that takes the target over its quota. Of the change's bytes, those that were pushed are
// on the disk already, and those to write are not.
func (d Disk) CheckRoom(pushed, toWrite int64) error {
	if pushed+toWrite <= smallChange {
		return nil
	}
	size := d.Used() + toWrite
	if !d.Exceeds(size) {
		return nil
	}
	return errs.Limit.Errorf("this adds %s, so %s would use %s of dodo's disk, more than its quota of %s",
		text.Size(int(pushed+toWrite)), d.at, text.Size(int(size)), d.Quota).Hint("%s", d.Advice())
}

// Advice says how to get back under the quota.
func (d Disk) Advice() string {
	return "delete branches and tags with `git push origin --delete NAME`, or have a server admin run: " +
		"ssh dodo env set " + d.at.Repository() + " --disk SIZE"
}

// ReclaimRoom looks for garbage in the repositories that are over their quota, as a restart forgets which have any.
func (s *Service) ReclaimRoom(ctx context.Context) error {
	return s.eachRepository(ctx, func(at target.Target) {
		if disk := s.DiskOf(at); disk.Exceeds(disk.Used()) {
			disk.repo.SuspectGarbage()
			s.Pack(ctx, at)
		}
	})
}
