// Package doctor checks the whole installation, and says for each fault what to do about it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"dodo/provision/appspec"
	"dodo/provision/appstatus"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/backup"
	"dodo/provision/certificates"
	"dodo/provision/change"
	"dodo/provision/clusterops"
	"dodo/provision/clusters"
	"dodo/provision/dnsrecords"
	"dodo/provision/dnssync"
	"dodo/provision/domains"
	"dodo/provision/hosts"
	"dodo/provision/images"
	"dodo/provision/metrics"
	"dodo/provision/relay"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// The results of a Finding. A warning is a risk, and a problem is something that does not work.
const (
	Fine    = "ok"
	Warning = "warning"
	Problem = "problem"
)

// Finding is one thing that the doctor has seen.
type Finding struct {
	Area   string `json:"area"`
	Result string `json:"result"`
	Text   string `json:"text"`
	Fix    string `json:"fix,omitempty"`
}

// Service has what the checks look at.
type Service struct {
	Store      *store.Store
	Engine     *task.Engine
	Repos      *repo.Repos
	Clusters   *clusters.Registry
	Domains    *domains.Service
	Loader     *appspec.Loader
	Changes    *change.Service
	Apps       *appstatus.Service
	ClusterOps *clusterops.Service
	Backups    *backup.Service
	Metrics    *metrics.Service
	// Certificates knows how near the CA's limits are.
	Certificates *certificates.Service
	DNS          *dnsrecords.Service
	Providers    *dnssync.Service
	Hosts        *hosts.Service
	Images       *images.Service
	Relay        *relay.Service
	// HasACME means that certificates come from a public CA.
	HasACME bool
	// Listening are the addresses that must be reached from outside, by their flags.
	Listening map[string]netip.AddrPort
}

// areas are the checks, in the order of the report. Each notes its faults, and returns what to say if there are none.
var areas = []struct {
	name  string
	check func(*exam, context.Context) (fine string)
}{
	{"store", (*exam).checkStore},
	{"repositories", (*exam).checkRepos},
	{"charts", (*exam).checkCharts},
	{"images", (*exam).checkImages},
	{"clusters", (*exam).checkClusters},
	{"addresses", (*exam).checkAddresses},
	{"dns", (*exam).checkDNS},
	{"certificates", (*exam).checkCertificates},
	{"apps", (*exam).checkApps},
	{"jobs", (*exam).checkJobs},
	{"backups", (*exam).checkBackups},
	{"alerts", (*exam).checkAlerts},
}

// exam collects the findings of one area.
type exam struct {
	*Service
	actor   *authz.Actor
	figures metrics.Figures
	envs    []store.Env

	area  string
	found []Finding
}

func (e *exam) note(result, fix, format string, args ...any) {
	e.found = append(e.found, Finding{Area: e.area, Result: result, Fix: fix, Text: fmt.Sprintf(format, args...)})
}

// targets are all the places that have apps.
func (e *exam) targets() (all []target.Target) {
	for _, env := range e.envs {
		all = append(all, target.OfEnv(env))
	}
	for _, c := range e.Clusters.All() {
		all = append(all, target.Infra{ClusterName: c.Name})
	}
	return all
}

// Examine runs all checks. Each area gives its faults, or one line that says what is fine.
func (s *Service) Examine(ctx context.Context, actor *authz.Actor) ([]Finding, error) {
	if err := actor.NeedAdmin(); err != nil {
		return nil, err
	}
	// Every other check reads the store, and would only repeat this.
	if damage, ok := errors.AsType[store.DamageError](s.Store.Check()); ok {
		return []Finding{{"store", Problem, "the store is damaged: " + damage.Cause, store.RestoreAdvice}}, nil
	}
	figures, err := s.Metrics.Gather()
	if err != nil {
		return nil, err
	}
	all, err := target.AllEnvs(s.Store)
	if err != nil {
		return nil, err
	}
	each := make([][]Finding, len(areas))
	background.Parallel(len(areas), func(i int) {
		e := exam{Service: s, actor: actor, figures: figures, envs: all, area: areas[i].name}
		// This stands if the check panics.
		each[i] = []Finding{{e.area, Problem, "the check itself failed", "look in dodo's log"}}
		fine := areas[i].check(&e, ctx)
		if len(e.found) == 0 {
			e.note(Fine, "", "%s", fine)
		}
		each[i] = e.found
	})
	return slices.Concat(each...), nil
}
