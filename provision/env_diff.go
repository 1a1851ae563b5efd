package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dodo/deploy/apply"
	"dodo/deploy/helm"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// Difference is one way in which the cluster is not what git says.
type Difference struct {
	// App is empty for the environment's own objects.
	App string `json:"app"`
	// Change is install, update or remove for what is not applied yet, and
	// missing or edited for what has drifted since.
	Change string              `json:"change"`
	Object string              `json:"object,omitempty"`
	Detail string              `json:"detail,omitempty"`
	Fields []apply.FieldChange `json:"fields,omitempty"`
}

// Diff compares git with the cluster. Readers see which fields differ, and not how.
func (a *Actor) Diff(ctx context.Context, name string) (list []Difference, err error) {
	env, err := a.env(name, store.Read)
	if err != nil {
		return nil, err
	}
	records, err := a.appRecords(siteOf(env))
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		if isBehind(record) {
			list = append(list, notApplied(record))
		}
	}
	c := a.cluster(env.Cluster)
	if c == nil || len(env.Isolation) == 0 && !a.infra {
		return list, nil
	}
	add := a.differences(&list, name)
	err = c.Kube.Do(ctx, func(ctx context.Context) (err error) {
		var drifts []Drift
		if !a.infra {
			_, drifts, err = a.reviewEnv(ctx, c, env, apply.Set.Diff)
		}
		add("", drifts)
		// Without its walls, the installer cannot look at the apps.
		for i := 0; i < len(records) && err == nil && !slices.ContainsFunc(drifts, func(d Drift) bool { return strings.HasPrefix(d.Object, "RoleBinding/") }); i++ {
			var more []Drift
			if _, more, err = a.reviewApp(ctx, c, siteOf(env), records[i], apply.Set.Diff); errors.Is(err, helm.ErrNotDeployed) {
				more, err = []Drift{{Object: "Helm release", Missing: true}}, nil
			}
			add(records[i].Name, more)
		}
		return err
	})
	return list, err
}

func (a *Actor) differences(list *[]Difference, env string) func(app string, drifts []Drift) {
	role := a.viewerRole(env)
	return func(app string, drifts []Drift) {
		for _, drift := range drifts {
			d := Difference{App: app, Change: "edited", Object: drift.Object, Fields: drift.Fields}
			if drift.Missing {
				d.Change = "missing"
			}
			for i := 0; role == store.Read && i < len(d.Fields); i++ {
				d.Fields[i].Want, d.Fields[i].Have = "", ""
			}
			*list = append(*list, d)
		}
	}
}

func notApplied(record store.App) Difference {
	d := Difference{App: record.Name, Change: "update", Detail: fmt.Sprintf("git has %s, the cluster runs %s", repo.Short(record.Desired.Commit), repo.Short(record.Applied.Commit))}
	if record.Desired.Hash == "" {
		d.Change, d.Detail = "remove", "it is no longer in git"
	} else if record.Applied.Hash == "" {
		d.Change, d.Detail = "install", "it is not running yet"
	}
	if record.Error != "" {
		d.Detail += fmt.Sprintf("; job %s: %s", record.JobOfChange(), text.FirstLine(record.Error))
	}
	return d
}
