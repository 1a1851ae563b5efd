package monitor

import (
	"context"
	"errors"
	"fmt"

	"dodo/deploy/meter"
	"dodo/provision/alerts"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/text"
)

// Volumes are measured after so many Delays, and sooner while one is full.
const measureDelays, fullMeasureDelays = 60, 5

func (r *review) checkEnv(ctx context.Context) error {
	if c := r.Clusters.Get(r.env.Cluster); c != nil {
		r.checkCluster(ctx, c, "ssh dodo env status "+r.env.Name)
	}
	err := r.Store.View(func(tx *store.Tx) error {
		for name, end := range r.Certificates.Ending(tx, r.env, r.now) {
			r.raise(store.Key("certificate", name), alerts.Alert{
				Kind: alerts.Certificate, Title: "The certificate of " + name + " is near its end",
				Text:    "It ends at " + text.Stamp(end) + ", and has not been renewed.",
				Command: "ssh dodo cert list " + r.env.Name,
			})
		}
		r.checkVolumes(tx)
		return nil
	})
	life := measureDelays * r.Delay
	for _, alert := range r.found {
		if alert.Kind == alerts.Disk {
			life = fullMeasureDelays * r.Delay
		}
	}
	r.Usage.Measure(r.env, life)
	return errors.Join(err, r.checkApps(ctx, target.OfEnv(r.env)))
}

func (r *review) checkVolumes(tx *store.Tx) {
	measured, _ := store.Volumes.Get(tx, r.env.ID)
	for _, v := range measured.Volumes {
		about := store.Key("volume", v.Name)
		if !r.isFull(about, v.Free, v.Used) || !store.Apps.Has(tx, store.Key(r.env.Name, v.App)) {
			continue
		}
		words := fmt.Sprintf("It holds %s of %s, and has room for %s more.",
			text.Bytes(v.Used), text.Bytes(v.Size), text.Bytes(v.Free))
		r.raise(about, alerts.Alert{
			Kind: alerts.Disk, App: v.App, Title: fmt.Sprintf("The volume %s in %s is nearly full", v.Name, r.env.Name),
			Text: words, Command: "ssh dodo env top " + r.env.Name,
		})
	}
}

// checkCluster asks one whose alert would end, as after dodo's own start it is not yet known to be down.
func (r *review) checkCluster(ctx context.Context, c *clusters.Cluster, command string) {
	about, err := store.Key("cluster", c.Name), c.Kube.Unreachable()
	if err == nil && r.isFiring(about) {
		err = c.Kube.BestEffort(ctx, c.Kube.Ping)
	}
	if err != nil {
		r.raiseIfItLasts(about, alerts.Alert{
			Kind: alerts.Cluster, Title: "Cluster " + c.Name + " cannot be reached", Command: command,
			Text: "Its apps may still run, but dodo cannot see, change or back them up.",
		})
	}
}

func (r *review) checkServer(ctx context.Context) error {
	free, used, diskErr := store.Room(r.Store.Dir())
	r.checkDisk("disk/dodo", "The disk of dodo's data folder", free, used, "ssh dodo doctor")
	failures := []error{diskErr, r.checkArchives()}
	for _, c := range r.Clusters.All() {
		r.checkCluster(ctx, c, "ssh dodo cluster status "+c.Name)
		r.checkNodes(ctx, c)
		failures = append(failures, r.checkApps(ctx, target.Infra{ClusterName: c.Name}))
	}
	return errors.Join(failures...)
}

func (r *review) checkDisk(about, what string, free, used int64, command string) {
	if r.isFull(about, free, used) {
		words := fmt.Sprintf("It has %s free of %s.", text.Bytes(free), text.Bytes(free+used))
		r.raise(about, alerts.Alert{Kind: alerts.Disk, Title: what + " is nearly full", Text: words, Command: command})
	}
}

func (r *review) checkNodes(ctx context.Context, c *clusters.Cluster) {
	var stats meter.Stats
	_ = c.Kube.Do(ctx, func(ctx context.Context) (err error) { // checkCluster tells of one that is silent
		stats, err = c.Meter.Stats(ctx)
		return err
	})
	if len(stats.Disks) == 0 {
		r.keep(store.Key("disk/node", c.Name))
	}
	for node, disk := range stats.Disks {
		what := fmt.Sprintf("The disk of node %s in cluster %s", node, c.Name)
		r.checkDisk(store.Key("disk/node", c.Name, node), what, disk.Free, disk.Used, "ssh dodo env top")
	}
}

// checkArchives looks at the backups that go to --backup-dir.
func (r *review) checkArchives() error {
	dir := r.Archives.Schedule.Dir
	if dir == "" {
		return nil
	}
	status, err := r.Archives.Status()
	alert := alerts.Alert{Kind: alerts.Backup, Command: "ssh dodo doctor"}
	if status.Problem != "" {
		alert.Title, alert.Text = "The backup to "+dir+" has failed", text.FirstLine(status.Problem)
		r.raise("archive", alert)
	} else if status.IsOverdue && !status.Last.IsZero() {
		alert.Title, alert.Text = "The backup to "+dir+" is overdue", "The last is of "+text.Stamp(status.Last)+"."
		r.raise("archive", alert)
	}
	return err
}
