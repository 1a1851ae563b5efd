package provision

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/guard"
)

const (
	// settleTime gathers the events of one kubectl command into one repair.
	settleTime = 200 * time.Millisecond
	// What needs repair more than freeRepairs times, each soon after the last,
	// is being fought over or cannot be mended. The pauses then double.
	freeRepairs = 5
	calmAfter   = time.Minute
	firstPause  = 5 * time.Second
	maxDoubling = 7
)

// patrol looks at the sites of one cluster whose objects the watches have seen
// touched, and starts a repair where one has really drifted.
type patrol struct {
	*Service
	cluster *cluster
	// life is the cluster's, which may end before the service's.
	life context.Context

	own   sync.Mutex
	marks map[string]bool // by repository name
	wake  chan struct{}

	doorFailed chan struct{}

	fights map[string]fight // by claim
}

type fight struct {
	rounds int
	next   time.Time
}

func newPatrol(s *Service, c *cluster) *patrol {
	p := &patrol{Service: s, cluster: c, life: c.life, marks: map[string]bool{}, wake: make(chan struct{}, 1), fights: map[string]fight{}}
	p.doorFailed = make(chan struct{}, 1)
	c.Kube.Watches.OnPossibleDrift(p.mark)
	return p
}

func (p *patrol) mark(name string) {
	p.own.Lock()
	defer p.own.Unlock()
	p.marks[name] = true
	nudge(p.wake)
}

func (p *patrol) run() {
	var retries sync.WaitGroup
	defer retries.Wait()
	retries.Go(p.retryDoor)
	// Anything may have happened while dodo was stopped.
	p.mark(kube.AllEnvs)
	for p.await(p.started) && p.await(p.cluster.ready) && p.await(p.wake) && p.pause(settleTime) {
		p.own.Lock()
		names := slices.Collect(maps.Keys(p.marks))
		clear(p.marks)
		p.own.Unlock()
		if slices.Contains(names, kube.AllEnvs) {
			_ = p.store.View(func(tx *store.Tx) error { // listing keys cannot fail
				names = append([]string{InfraName}, store.Envs.Keys(tx, "")...)
				return nil
			})
		}
		for _, name := range names {
			err := p.cluster.Kube.Do(p.life, func(ctx context.Context) (err error) {
				defer guard.Catch(&err, "env", name)
				return p.inspect(ctx, name)
			})
			if down, ok := errors.AsType[*kube.UnreachableError](err); ok {
				p.mark(name)
				p.await(down.Back)
			} else if err != nil && p.life.Err() == nil {
				slog.Warn("cannot check for drift", "env", name, "error", err)
				time.AfterFunc(calmAfter, func() { p.mark(name) })
			}
		}
		maps.DeleteFunc(p.fights, func(_ string, f fight) bool { return time.Since(f.next) > calmAfter })
	}
}

func (p *patrol) await(c <-chan struct{}) bool {
	select {
	case <-c:
		return p.life.Err() == nil
	case <-p.life.Done():
		return false
	}
}

func (p *patrol) pause(d time.Duration) bool {
	over, cancel := context.WithTimeout(p.life, d)
	defer cancel()
	return p.await(over.Done())
}

// finding is what is wrong at one site.
type finding struct {
	what []string
	apps []*task.Task
}

// inspect skips whatever a job is busy with, as the end of every job marks its site.
func (p *patrol) inspect(ctx context.Context, name string) error {
	at, found := infraSite(p.cluster.name), finding{}
	if name == InfraName {
		if _, err := p.openDoor(ctx, p.cluster, false); err != nil {
			return err
		}
	} else {
		env, _, err := store.Envs.Read(p.store, name)
		if at = siteOf(env); err != nil || env.Cluster != p.cluster.name || env.State != store.EnvReady || len(env.Isolation) == 0 {
			return err
		}
		if p.engine.Claimed(wallsClaim(env).Key) {
			return nil
		}
		if err := p.inspectEnv(ctx, env, &found); err != nil {
			return err
		}
	}
	records, err := p.appRecords(at)
	for i := 0; i < len(records) && err == nil && !at.env.RepairPaused; i++ {
		err = p.inspectApp(ctx, at, records[i], &found)
	}
	if err != nil || len(found.what) == 0 {
		return err
	}
	return p.store.Update(func(tx *store.Tx) error {
		if now := p.latest(tx, at.env); now.ID != at.env.ID || now.State != at.env.State {
			return nil
		}
		job := p.submitAs(tx, systemUser, at.env, repairTree("Repair "+name, at, found.apps), 0)
		auditOwn(tx, at.env, "repair "+strings.Join(found.what, ", "), job)
		return nil
	})
}

func (p *patrol) inspectEnv(ctx context.Context, env store.Env, found *finding) error {
	walls, err := p.walls(ctx, p.cluster, env)
	if err != nil {
		return err
	}
	if current, err := walls.Current(ctx, env.Isolation); err != nil {
		return err
	} else if !current && p.mayRepair(wallsClaim(env).Key, env.Name) {
		found.what = append(found.what, "the walls, which are out of date")
		return nil
	}
	// A tenant may pause repair, but not the walls' upgrades.
	if env.RepairPaused {
		return nil
	}
	if touched, err := p.cluster.Kube.Watches.MayHaveDrifted(ctx, slices.Concat(env.Isolation, env.Certificate)); !touched || err != nil {
		return err
	}
	now, drifts, err := p.reviewEnv(ctx, p.cluster, env, apply.Set.Diff)
	switch {
	case err != nil:
		return err
	case len(drifts) == 0:
		// What changed is a controller's, or harmless. It is the new normal.
		return p.editEnv(env, func(latest *store.Env) {
			if slices.Equal(latest.Isolation, env.Isolation) && slices.Equal(latest.Certificate, env.Certificate) {
				latest.Isolation, latest.Certificate = now.Isolation, now.Certificate
			}
		})
	case p.mayRepair(wallsClaim(env).Key, env.Name):
		found.what = append(found.what, summary(drifts))
	}
	return nil
}

func (p *patrol) inspectApp(ctx context.Context, at site, record store.App, found *finding) error {
	ref := appRef{siteRef: at.ref(), App: record.Name}
	if record.Applied.Hash == "" || record.Desired.Hash == "" || record.Held || p.engine.Claimed(ref.claim().Key) {
		return nil
	}
	now, drifts, err := p.reviewApp(ctx, p.cluster, at, record, apply.Set.Diff)
	if ctx.Err() != nil {
		return err
	}
	unchanged := func(other store.App) bool {
		return slices.Equal(other.Release, record.Release) && slices.Equal(other.Routes, record.Routes)
	}
	if err == nil && len(drifts) == 0 {
		if unchanged(now) {
			return nil
		}
		return p.editApp(ref, func(latest *store.App) {
			if unchanged(*latest) {
				latest.Release, latest.Routes = now.Release, now.Routes
			}
		})
	}
	// A job that began during the review explains what it found.
	if latest, _, _ := store.Apps.Read(p.store, ref.key()); latest.Job != record.Job || !unchanged(latest) || !p.mayRepair(ref.claim().Key, at.env.Name) {
		return nil
	}
	// A review that fails is a case for repair too, whose job then shows the error.
	found.what = append(found.what, cmp.Or(summary(drifts), "the release "+record.Name))
	found.apps = append(found.apps, repairTask(at, record.Name))
	return nil
}

// mayRepair counts a repair, or has the site marked again once one is allowed.
func (p *patrol) mayRepair(key, name string) bool {
	f := p.fights[key]
	if time.Now().Before(f.next) {
		return false
	}
	if f.rounds, f.next = f.rounds+1, time.Now(); f.rounds >= freeRepairs {
		pause := firstPause << min(f.rounds-freeRepairs, maxDoubling)
		f.next = f.next.Add(pause)
		time.AfterFunc(pause, func() { p.mark(name) })
	}
	p.fights[key] = f
	return true
}
