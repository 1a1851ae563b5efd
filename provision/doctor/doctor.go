// Package doctor checks the whole installation, and says for each fault what to do about it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	"dodo/provision/appspec"
	"dodo/provision/appstatus"
	"dodo/provision/authz"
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
	"dodo/store/util/guard"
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
	{"repositories", (*exam).checkRepos}, // by far the slowest on a large server
}

// exam collects the findings of one area.
type exam struct {
	*Service
	actor   *authz.Actor
	figures metrics.Figures
	envs    []store.Env

	area     string
	findings chan Finding
	hasFault atomic.Bool
	// done and total count what a slow area goes through.
	done, total atomic.Int64
}

func (e *exam) note(result, fix, format string, args ...any) {
	e.hasFault.Store(true)
	e.findings <- Finding{Area: e.area, Result: result, Fix: fix, Text: fmt.Sprintf(format, args...)}
}

// run ends the findings, if need be with one that says what is fine.
func (e *exam) run(ctx context.Context, check func(*exam, context.Context) string) {
	defer close(e.findings)
	var fine string
	e.guarded(func() { fine = check(e, ctx) })
	if !e.hasFault.Load() {
		e.findings <- Finding{Area: e.area, Result: Fine, Text: fine}
	}
}

// guarded makes a finding of a panic.
func (e *exam) guarded(check func()) {
	var panicked error
	defer func() {
		if panicked != nil {
			e.note(Problem, "look in dodo's log", "the check itself failed")
		}
	}()
	defer guard.Catch(&panicked)
	check()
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

// progressEvery is how long the report is silent before it says what it waits for.
const progressEvery = 2 * time.Second

// Progress is how far the area has got that the report waits for. Total is 0 if it counts nothing.
type Progress struct {
	Area        string
	Done, Total int64
}

// Report hears of the examination as it goes.
type Report struct {
	Found   func(Finding)
	Waiting func(Progress)
}

// Examine runs all checks side by side, and reports them in order. Each area gives its faults, or one line that says
// what is fine.
func (s *Service) Examine(ctx context.Context, actor *authz.Actor, report Report) error {
	if err := actor.NeedAdmin(); err != nil {
		return err
	}
	// Every other check reads the store, and would only repeat this.
	if damage, ok := errors.AsType[store.DamageError](s.Store.Check()); ok {
		report.Found(Finding{"store", Problem, "the store is damaged: " + damage.Cause, store.RestoreAdvice})
		return nil
	}
	figures, err := s.Metrics.Gather()
	if err != nil {
		return err
	}
	all, err := target.AllEnvs(s.Store)
	if err != nil {
		return err
	}
	var exams []*exam
	for _, area := range areas {
		e := &exam{Service: s, actor: actor, figures: figures, envs: all, area: area.name}
		e.findings = make(chan Finding, maxAhead)
		exams = append(exams, e)
		go e.run(ctx, area.check)
	}
	for _, e := range exams {
		e.reportTo(report)
	}
	return context.Cause(ctx)
}

// maxAhead is how many findings an area makes before it waits for its turn in the report.
const maxAhead = 100

func (e *exam) reportTo(report Report) {
	for {
		select {
		case finding, more := <-e.findings:
			if !more {
				return
			}
			report.Found(finding)
		case <-time.After(progressEvery):
			report.Waiting(Progress{Area: e.area, Done: e.done.Load(), Total: e.total.Load()})
		}
	}
}
