package drift

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dodo/deploy/apply"
	"dodo/deploy/helm"
	"dodo/provision/authz"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// Difference is one way in which the cluster is not what git says.
type Difference struct {
	// App is empty for the environment's own objects.
	App string `json:"app"`
	// Change is install, update or remove for what is not applied yet, and missing or edited for what has drifted.
	Change string              `json:"change"`
	Object string              `json:"object,omitempty"`
	Detail string              `json:"detail,omitempty"`
	Fields []apply.FieldChange `json:"fields,omitempty"`
}

// Diff compares git with the cluster. Readers see which fields differ, and not how.
func (s *Service) Diff(ctx context.Context, actor *authz.Actor, name target.Name) (list []Difference, err error) {
	at, err := actor.Target(name, store.Read)
	if err != nil {
		return nil, err
	}
	records, err := target.ReadApps(s.Store, at)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		if record.IsBehind() {
			list = append(list, notApplied(record))
		}
	}
	c := s.Clusters.Get(at.Cluster())
	if c == nil || !at.HasNamespace() {
		return list, nil
	}
	role := actor.ViewerRole(name)
	err = c.Kube.Do(ctx, func(ctx context.Context) error {
		return s.diffObjects(ctx, c, at, records, func(app string, drift apply.Drift) {
			list = append(list, drifted(app, drift, role))
		})
	})
	return list, err
}

// diffObjects reports the drift of a target's own objects, and then of each app.
func (s *Service) diffObjects(
	ctx context.Context, c *clusters.Cluster, at target.Target, records []store.App, report func(string, apply.Drift),
) error {
	if env, ok := at.(target.Env); ok {
		_, drifts, err := s.reviewEnv(ctx, c, env.Record, apply.Set.Diff)
		for _, drift := range drifts {
			report("", drift)
		}
		// Without its role, the installer cannot look at the apps.
		isRole := func(d apply.Drift) bool { return strings.HasPrefix(d.Object, "RoleBinding/") }
		if err != nil || slices.ContainsFunc(drifts, isRole) {
			return err
		}
	}
	for _, record := range records {
		_, drifts, err := s.reviewApp(ctx, c, at, record, apply.Set.Diff)
		if errors.Is(err, helm.ErrNotDeployed) {
			drifts, err = []apply.Drift{{Object: "Helm release", Missing: true}}, nil
		}
		if err != nil {
			return err
		}
		for _, drift := range drifts {
			report(record.Name, drift)
		}
	}
	return nil
}

func drifted(app string, drift apply.Drift, role store.Role) Difference {
	d := Difference{App: app, Change: "edited", Object: drift.Object, Fields: drift.Fields}
	if drift.Missing {
		d.Change = "missing"
	}
	if !role.Includes(store.Write) {
		for i := range d.Fields {
			d.Fields[i].Want, d.Fields[i].Have = "", ""
		}
	}
	return d
}

func notApplied(record store.App) Difference {
	d := Difference{App: record.Name}
	switch {
	case record.Desired.Hash == "":
		d.Change, d.Detail = "remove", "it is no longer in git"
	case record.Applied.Hash == "":
		d.Change, d.Detail = "install", "it is not running yet"
	default:
		d.Change = "update"
		d.Detail = fmt.Sprintf("git has %s, the cluster runs %s",
			repo.Short(record.Desired.Commit), repo.Short(record.Applied.Commit))
	}
	if record.Error != "" {
		d.Detail += fmt.Sprintf("; job %s: %s", record.JobOfChange(), text.FirstLine(record.Error))
	}
	return d
}
