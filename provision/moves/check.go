package moves

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dodo/deploy/tenancy"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

const checkTimeout = 30 * time.Second

// checkNow is for the command, whose user should not have to wait for a cluster in order to hear of a mistake.
func (m *move) checkNow(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := m.Clusters.CheckReady(m.To); err != nil {
		return err
	}
	check := func(ctx context.Context) error { return m.to.Kube.Do(ctx, m.check) }
	if m.Alone {
		return check(ctx)
	}
	err := m.from.Kube.Do(ctx, check)
	if m.from.Kube.Unreachable() != nil && m.env.Move.HasLeft() && !m.env.Move.Overwritten {
		return errs.Unavailable.Errorf("%w", err).Hint("wait for it, or have a server admin start %s from the data "+
			"that %s has kept: ssh dodo env move %[1]s --back --force", m.Env, m.env.Move.Cluster)
	}
	return err
}

// checkInJob looks again, as the jobs ahead of this one may have changed the environment.
func (m *move) checkInJob(ctx context.Context) error { return m.inBoth(ctx, m.check) }

// check changes nothing, and has all that is wrong in one message.
func (m *move) check(ctx context.Context) error {
	if err := m.to.Tenancy.CheckNamespace(ctx, m.ns); errors.Is(err, tenancy.ErrForeignNamespace) {
		return errs.Exists.Errorf("on %s, %w", m.To, err).Hint("have a server admin remove it there")
	} else if err != nil {
		return err
	}
	records, err := target.ReadApps(m.Store, target.OfEnv(m.env))
	if err != nil {
		return err
	}
	var misfits []string
	for _, record := range records {
		misfits = append(misfits, m.appMisfits(record)...)
	}
	more, err := m.clusterMisfits(ctx, records)
	if misfits = append(misfits, more...); err != nil || len(misfits) == 0 {
		return err
	}
	return errs.Conflict.Errorf("%s cannot move to %s as it is, and goes on running where it was:\n  - %s",
		m.Env, m.To, strings.Join(misfits, "\n  - "))
}

func (m *move) appMisfits(app store.App) (list []string) {
	if state := app.DataState(); state != store.DataReady && state != store.DataLost {
		list = append(list, fmt.Sprintf("the data of %s is %s; see how to finish that with: %s %[1]s",
			app.Name, state, target.OfEnv(m.env).Command("status")))
	}
	i := slices.IndexFunc(app.Release, func(o store.Object) bool {
		group, _, _ := strings.Cut(o.APIVersion, "/")
		return o.Kind == "Pod" || slices.Contains(m.env.Allowed.Groups, group)
	})
	if i >= 0 {
		list = append(list, fmt.Sprintf("%s has %s, which dodo cannot pause; remove that app first",
			app.Name, app.Release[i]))
	}
	return list
}

func (m *move) clusterMisfits(ctx context.Context, records []store.App) (list []string, err error) {
	apps, err := m.releases(m.env)
	if err != nil {
		return nil, err
	}
	for _, app := range apps {
		if _, err := m.Releases.PatchesIn(ctx, m.to, app); errors.As(err, new(clusters.NoCallbackError)) {
			list = append(list, err.Error())
			break
		} else if err != nil {
			return nil, err
		}
	}
	if m.Back {
		return list, nil // it has run there
	}
	ofPorts, portsErr := m.portMisfits(ctx, records)
	ofImages, imagesErr := m.imageMisfits(ctx, records)
	ofRoom, roomErr := m.from.Moves.Misfits(ctx, m.ns, m.to.Moves)
	return slices.Concat(list, ofPorts, ofImages, ofRoom), errors.Join(portsErr, imagesErr, roomErr)
}

// portMisfits passes over a cluster that the environment has left, whose forwarding holds the ports.
func (m *move) portMisfits(ctx context.Context, records []store.App) (list []string, err error) {
	for _, app := range records {
		if len(app.Ports) == 0 || m.env.Move.HasLeft() {
			continue
		}
		taken, err := m.to.Ingress.TakenPorts(ctx, m.ns, app.Name)
		if err != nil {
			return nil, err
		}
		for _, port := range slices.Sorted(maps.Values(app.Ports)) {
			if taken[port] {
				list = append(list, fmt.Sprintf("%s has published port %d, which a Service on %s has too; "+
					"publish the app's port anew, or remove that Service", app.Name, port, m.To))
			}
		}
	}
	return list, nil
}

func (m *move) imageMisfits(ctx context.Context, records []store.App) ([]string, error) {
	i := slices.IndexFunc(records, func(app store.App) bool {
		return !app.Applied.Stopped && (app.Applied.KeptImage != "" || app.Applied.BuildsServices)
	})
	if i < 0 {
		return nil, nil
	}
	here, hereErr := m.from.Kube.Arches(ctx)
	there, thereErr := m.to.Kube.Arches(ctx)
	if slices.ContainsFunc(here, func(arch string) bool { return slices.Contains(there, arch) }) {
		return nil, errors.Join(hereErr, thereErr)
	}
	return []string{fmt.Sprintf("the image of %s is for %s, and the nodes of %s are %s; stop that app first, and "+
			"rebuild it after the move",
			records[i].Name, strings.Join(here, " or "), m.To, strings.Join(there, " or "))},
		errors.Join(hereErr, thereErr)
}
