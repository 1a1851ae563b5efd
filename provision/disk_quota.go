package provision

import (
	"fmt"

	"dodo/deploy/tenancy"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// smallChange passes whatever the quota, so that an environment that is over it
// can still be run: apps stopped or removed, secrets changed, files deleted.
const smallChange = 64 << 10

// envDisk is an environment's share of dodo's own disk: its repository, and the charts that were downloaded for it.
type envDisk struct {
	env   store.Env
	repo  *repo.Repo
	store *store.Store
}

func (s *Service) diskOf(env store.Env) envDisk { return envDisk{env, s.repos.Get(env.Name), s.store} }

func (d envDisk) used() int64 {
	charts, _ := d.store.ChartBytes(d.env.ID) // a store that fails takes no change either
	return d.repo.Size() + charts
}

func (d envDisk) quota() string {
	quota, _ := tenancy.QuotaOf(d.env.Quota) // it was checked when it was set
	return quota.Disk
}

// exceeds reports whether that many bytes are too many. The infra repository has no quota.
func (d envDisk) exceeds(size int64) bool {
	return d.env.ID != InfraName && size > tenancy.Bytes(d.quota())
}

// newChartBytes is what keeping the staged charts would add.
func (d envDisk) newChartBytes(staged *stagedCharts) (size int64) {
	for _, value := range staged.grants.Range {
		grant := value.(chartGrant)
		_, has, _ := store.ChartGrants.Read(d.store, store.Key(d.env.ID, grant.digest)) // as in used
		if grant.holder == d.env.ID && !has {
			size += int64(len(grant.archive))
		}
	}
	return size
}

// checkRoom refuses a change that takes the environment over its quota. Of the change's
// bytes, those that were pushed are on the disk already, and those to write are not.
func (d envDisk) checkRoom(pushed, toWrite int64) error {
	if pushed+toWrite <= smallChange {
		return nil
	}
	size := d.used() + toWrite
	if !d.exceeds(size) {
		return nil
	}
	return fmt.Errorf("this adds %s, so %s would use %s of dodo's disk, more than its quota of %s; %s",
		text.Size(int(pushed+toWrite)), d.env.Name, text.Size(int(size)), d.quota(), d.advice())
}

func (d envDisk) advice() string {
	return "delete branches and tags with `git push origin --delete NAME`, or have a server admin run: " +
		"ssh dodo env set " + d.env.Name + " --disk SIZE"
}
