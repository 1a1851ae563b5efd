package moves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/provision/clusters"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// arrival is an app at the new cluster.
type arrival struct {
	release.Subject
	patches store.Patches
	objects apply.Set
	// isWell means that it was ready before the pause. Only then must it be ready after it.
	isWell bool
	// isServer means that other apps have their databases in it.
	isServer bool
}

// switchOver is one step, so that whatever ends it before the switch, a crash included, starts the old side again.
func (m *move) switchOver(ctx context.Context) error {
	if !m.hasSwitched() {
		if err := m.undo(ctx); err != nil {
			return err
		}
		if err := m.inBoth(ctx, m.cutOver); !m.hasSwitched() {
			return m.giveUp(ctx, err)
		}
	}
	// The switch is made, so a cancel comes too late.
	ctx, cancel := kube.WithGrace(ctx)
	defer cancel()
	return m.arrive(ctx)
}

func (m *move) giveUp(ctx context.Context, cause error) error {
	wasPaused := m.env.Move.Paused
	if err := m.undo(ctx); err != nil || !wasPaused || task.RunsAgain(cause) {
		return cmp.Or(err, cause)
	}
	return errors.Join(cause, fmt.Errorf("%s runs on %s again, with all its data", m.Env, m.From))
}

func (m *move) cutOver(ctx context.Context) error {
	c, err := m.startCopier(ctx)
	if err != nil {
		return err
	}
	if err := m.awaitJobs(ctx); err != nil {
		return err
	}
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	arrivals, err := m.listArrivals(ctx)
	if err != nil {
		return err
	}
	if err := m.edit(func(record *store.Move) { record.Paused = true }); err != nil {
		return err
	}
	w, laps := &waiting{run: m.run}, laps{began: time.Now()}
	late := "the apps were paused for the limit of " + text.Duration(m.MaxPause) + ", which --max-pause raises"
	err = w.within(ctx, m.MaxPause, late, func(ctx context.Context) error {
		if !m.Alone {
			if err := m.stopAll(ctx, m.from, m.env, w.about("pausing")); err != nil {
				return err
			}
		}
		laps.note("to stop")
		if !m.Back {
			w.about("paused")("copying the rest", false)
			if err := c.copyRest(ctx); err != nil {
				return err
			}
			laps.note("to copy the rest")
		}
		defer laps.note("to start")
		return m.start(ctx, arrivals, w)
	})
	if err != nil {
		return err
	}
	m.pause = laps.String()
	return m.commit(ctx, arrivals)
}

// jobsPatience is how long a cron job's run may go on before it is ended for the pause.
const jobsPatience = 10 * time.Minute

func (m *move) awaitJobs(ctx context.Context) error {
	if m.Alone {
		return nil
	}
	patient, cancel := context.WithTimeout(ctx, jobsPatience)
	defer cancel()
	if err := m.from.Moves.AwaitJobs(patient, m.ns, m.run.Await); patient.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}

// laps say where the time of a pause has gone.
type laps struct {
	began time.Time
	sum   time.Duration
	parts []string
}

func (l *laps) note(what string) {
	took := time.Since(l.began) - l.sum
	l.sum, l.parts = l.sum+took, append(l.parts, fmt.Sprintf("%.1fs %s", took.Seconds(), what))
}

func (l *laps) String() string {
	return fmt.Sprintf("paused for %.1fs: %s", l.sum.Seconds(), strings.Join(l.parts, ", "))
}

// listArrivals reads ahead all that starting needs, so that none of it lengthens the pause.
func (m *move) listArrivals(ctx context.Context) (list []*arrival, err error) {
	apps, err := m.releases(m.env)
	if err != nil {
		return nil, err
	}
	for _, app := range apps {
		isClient := func(other release.Subject) bool {
			return slices.Contains(other.Record.Applied.Links, app.Record.Name)
		}
		list = append(list, &arrival{Subject: app, isServer: slices.ContainsFunc(apps, isClient)})
	}
	return list, each(ctx, list, func(ctx context.Context, a *arrival) (err error) {
		if a.patches, err = m.Releases.PatchesIn(ctx, m.to, a.Subject); err != nil {
			return err
		}
		// These releases are known to be good. The routes come with the objects as they are meant to be.
		hurried := a.patches
		hurried.Hurried = true
		if a.objects, err = m.to.Helm.Running(ctx, m.ns, a.Record.Name, hurried); err != nil || m.Alone {
			return err
		}
		health, err := m.from.Workloads.Health(ctx, m.ns, a.Record.Name, a.Record.Release)
		a.isWell = health.Ready
		return err
	})
}

// start returns once the apps are ready at the new cluster, where no visitor reaches them yet. Databases go first, as
// an app that crashes for want of one is started again only after a pause.
func (m *move) start(ctx context.Context, arrivals []*arrival, w *waiting) error {
	if err := m.to.Moves.StopMovers(ctx, m.ns); err != nil {
		return err
	}
	for _, servers := range []bool{true, false} {
		round := slices.DeleteFunc(slices.Clone(arrivals), func(a *arrival) bool { return a.isServer != servers })
		err := each(ctx, round, func(ctx context.Context, a *arrival) (err error) {
			if err := a.objects.Scale(ctx, nil); err != nil {
				return err
			}
			a.Record.Release, err = a.objects.Without(routeKind).Apply(ctx, nil)
			return err
		})
		if err != nil {
			return err
		}
		err = each(ctx, round, func(ctx context.Context, a *arrival) error { return m.awaitWell(ctx, a, w) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *move) awaitWell(ctx context.Context, a *arrival, w *waiting) error {
	if !a.isWell {
		return nil
	}
	hide, show := m.Releases.Loader.Redactor(ctx, a.Target, a.Record), w.about("starting "+a.Record.Name+" on "+m.To)
	return hide.Error(a.objects.Scale(ctx, func(note string, stuck bool) { show(hide.Text(note), stuck) }))
}

// commit is the switch. From here on, all of dodo takes the new cluster for the environment's.
func (m *move) commit(ctx context.Context, arrivals []*arrival) error {
	// A certificate that is being delivered would give the old cluster routes again.
	_, unlock, err := m.Certificates.Lock(ctx, m.env)
	if err != nil {
		return err
	}
	defer unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var switched store.Env
	err = m.Store.Update(func(tx *store.Tx) error {
		for _, a := range arrivals {
			store.Apps.Edit(tx, a.Ref.Key(), func(record *store.App) {
				record.Applied.Patches, record.Release = a.patches, a.Record.Release
				record.Routes = unapplied(record.Routes)
			})
		}
		store.Envs.Edit(tx, m.Env, func(env *store.Env) {
			now := time.Now().UTC()
			env.Cluster, env.Isolation, env.Certificate = m.To, unapplied(env.Isolation), unapplied(env.Certificate)
			env.Move = store.Move{
				Cluster: m.From, Job: env.Move.Job, Apps: env.Move.Apps, Since: now, Left: now,
				Paused: true, Stray: true, Routed: true,
			}
			switched = *env
		})
		m.Rights.RecheckAfter(tx)
		tx.AfterCommit(m.Relay.Changed)
		m.Domains.Publish(tx, switched.Domains()...)
		return nil
	})
	if err == nil {
		m.env = switched
	}
	return err
}

// unapplied keeps the names of objects, so that repair sees that they are missing.
func unapplied(objects []store.Object) []store.Object {
	objects = slices.Clone(objects)
	for i := range objects {
		objects[i].Hash, objects[i].Fields = "", ""
	}
	return objects
}

// arrive gives the new cluster the routes. The old one begins to forward meanwhile, and the next step makes sure of it.
func (m *move) arrive(ctx context.Context) error {
	var leaving sync.WaitGroup
	defer leaving.Wait()
	if !m.Alone {
		leaving.Go(func() {
			_ = m.from.Kube.BestEffort(ctx, func(ctx context.Context) error {
				return m.forwardFrom(ctx, m.from, m.env)
			})
		})
	}
	return m.Clusters.RunStep(ctx, m.run, m.To, func(ctx context.Context, c *clusters.Cluster) error {
		// Its forwards may hold the published ports.
		if err := m.Relay.UpdateForwards(ctx, c); err != nil {
			return err
		}
		apps, err := m.releases(m.env)
		if err != nil {
			return err
		}
		all, ctx := errgroup.WithContext(ctx)
		all.Go(func() error { return m.routeEnv(ctx) })
		all.Go(func() error {
			return each(ctx, apps, m.routeApp)
		})
		if err := all.Wait(); err != nil {
			return err
		}
		m.run.Note(m.pause)
		_, err = m.editMove(m.env, func(record *store.Move) { record.Paused = false })
		return err
	})
}

func (m *move) routeEnv(ctx context.Context) error {
	built, err := m.Isolation.Apply(ctx, m.to, m.env)
	if err != nil {
		return err
	}
	if err := target.EditEnv(m.Store, m.env, func(env *store.Env) { env.Isolation = built }); err != nil {
		return err
	}
	return m.Certificates.Deliver(ctx, m.run, m.env)
}

// routeApp applies a chart's own Ingresses, and then dodo's routes.
func (m *move) routeApp(ctx context.Context, app release.Subject) error {
	objects, err := m.to.Helm.Running(ctx, m.ns, app.Record.Name, app.Record.Patches())
	if err != nil {
		return err
	}
	applied, err := objects.Apply(ctx, app.Record.Release)
	if err != nil {
		return err
	}
	if err := target.EditApp(m.Store, app.Ref, func(record *store.App) { record.Release = applied }); err != nil {
		return err
	}
	return m.Releases.Republish(ctx, m.run, app.Ref)
}
