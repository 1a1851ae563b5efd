package moves

import (
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"time"

	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/text"
)

// prepareTimeout allows for a large image on a slow line. --timeout overrides it.
const prepareTimeout = 30 * time.Minute

func (m *move) prepareInJob(ctx context.Context) error { return m.inBoth(ctx, m.prepare) }

// prepare gives the new cluster all of the environment but its files, with nothing running and nothing routed. Each
// later step calls it too, as the environment may have changed between a failure and its retry.
func (m *move) prepare(ctx context.Context) error {
	try := fmt.Sprint(m.run.JobID, "/", m.run.Retries)
	if m.env.Move.Prepared == try {
		return nil
	}
	if m.run.Retried {
		if err := m.check(ctx); err != nil {
			return err
		}
	}
	apps, err := m.releases(m.env)
	if err != nil {
		return err
	}
	present, err := m.presentApps()
	if err != nil {
		return err
	}
	isPresent := func(app string) bool { return slices.Contains(present, app) }
	stale := slices.DeleteFunc(slices.Clone(m.env.Move.Apps), isPresent)
	err = m.edit(func(record *store.Move) {
		record.Apps = slices.Compact(slices.Sorted(slices.Values(slices.Concat(record.Apps, present))))
		record.Stray = true
		record.Overwritten = record.HasLeft() && !m.Back && (record.Overwritten || len(stale) > 0)
	})
	if err != nil {
		return err
	}
	if err := m.prepareNamespace(ctx); err != nil {
		return err
	}
	if err := m.prepareApps(ctx, apps, stale); err != nil {
		return err
	}
	m.run.Note("")
	return m.edit(func(record *store.Move) { record.Prepared = try })
}

// presentApps names those that have a record or kept data.
func (m *move) presentApps() (names []string, err error) {
	all := target.OfEnv(m.env).Ref().AppKey("")
	err = m.Store.View(func(tx *store.Tx) error {
		for _, key := range slices.Concat(store.Apps.Keys(tx, all), store.Kept.Keys(tx, all)) {
			names = append(names, path.Base(key))
		}
		return nil
	})
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

// routeKind draws visitors. If the new cluster has the address at which they come, it would take them from the old.
const routeKind = "Ingress"

func (m *move) prepareNamespace(ctx context.Context) error {
	if err := m.to.Tenancy.ClaimNamespace(ctx, m.ns, nil, m.run.Await); err != nil {
		return err
	}
	walls, err := m.Isolation.Objects(ctx, m.to, m.env)
	if err != nil {
		return err
	}
	if _, err := walls.Without(routeKind).Apply(ctx, nil); err != nil {
		return err
	}
	certificates, err := m.Certificates.Objects(m.to, m.env)
	if err != nil {
		return err
	}
	if _, err := certificates.Without(routeKind).Apply(ctx, nil); err != nil {
		return err
	}
	// An earlier try may have left the apps running there, or the cluster was away when they should have stopped.
	return m.putToRest(ctx, m.run, m.to, m.env)
}

func (m *move) prepareApps(ctx context.Context, apps []release.Subject, stale []string) error {
	if m.Back {
		return m.installAll(ctx, apps)
	}
	for _, app := range stale {
		if err := m.to.Helm.Uninstall(ctx, m.ns, app, m.run.Await); err != nil {
			return err
		}
		if err := m.to.Volumes.Purge(ctx, m.ns, app, m.run.Await); err != nil {
			return err
		}
	}
	if err := m.from.Moves.CopyObjects(ctx, m.ns, m.to.Moves); err != nil {
		return err
	}
	if err := m.installAll(ctx, apps); err != nil {
		return err
	}
	return m.from.Moves.CopyClaims(ctx, m.ns, m.to.Moves)
}

// installAll takes shared volumes first, as the apps that mount them are checked against the cluster.
func (m *move) installAll(ctx context.Context, apps []release.Subject) error {
	rounds := map[bool][]release.Subject{}
	for _, app := range apps {
		mounts := len(app.Record.Applied.Mounts) > 0
		rounds[mounts] = append(rounds[mounts], app)
	}
	if err := each(ctx, rounds[false], m.install); err != nil {
		return err
	}
	return each(ctx, rounds[true], m.install)
}

func (m *move) install(ctx context.Context, app release.Subject) error {
	limit, name, w := prepareTimeout, app.Record.Name, waiting{run: m.run}
	if m.run.Bounded {
		limit = math.MaxInt64
	}
	late := "it is not ready within " + text.Duration(prepareTimeout)
	err := w.within(ctx, limit, late, func(ctx context.Context) error {
		if m.Back {
			return m.Releases.InstallStandby(ctx, m.to, app, w.about(name))
		}
		// A chart that makes up a password at each rendering has just made up another.
		secrets, err := m.from.Helm.ChartSecrets(ctx, m.ns, name)
		if err != nil {
			return err
		}
		if err := m.Releases.InstallStandby(ctx, m.to, app, w.about(name)); err != nil {
			return err
		}
		if secrets, err = m.to.Helm.SecretsToRestore(ctx, m.ns, name, secrets); err != nil {
			return err
		}
		return m.to.Helm.RestoreSecrets(ctx, m.ns, name, secrets)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
