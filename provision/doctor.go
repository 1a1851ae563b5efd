package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"dodo/store"
	"dodo/store/util/text"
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

// exam collects the findings of one area.
type exam struct {
	*Service
	vitals Vitals
	found  []Finding
}

func (e *exam) note(result, fix, format string, args ...any) {
	e.found = append(e.found, Finding{Result: result, Fix: fix, Text: fmt.Sprintf(format, args...)})
}

// Doctor checks the whole installation. Each area gives its faults, or one line that says what is fine.
func (a *Actor) Doctor(ctx context.Context) ([]Finding, error) {
	if err := a.store.View(a.needAdmin); err != nil {
		return nil, err
	}
	// Every other check reads the store, and would only repeat this.
	if damage, ok := errors.AsType[store.DamageError](a.store.Check()); ok {
		return []Finding{{"store", Problem, "the store is damaged: " + damage.Cause, store.RestoreAdvice}}, nil
	}
	vitals, err := a.Vitals()
	areas := []struct {
		name  string
		check func(*exam, context.Context) (fine string)
	}{
		{"store", (*exam).checkStore}, {"repositories", (*exam).checkRepos}, {"charts", (*exam).checkCharts},
		{"clusters", (*exam).checkClusters}, {"addresses", (*exam).checkAddresses}, {"dns", (*exam).checkDNS},
		{"certificates", (*exam).checkCertificates}, {"apps", (*exam).checkApps}, {"jobs", (*exam).checkJobs},
		{"backups", (*exam).checkBackupState},
	}
	each := make([][]Finding, len(areas))
	sideBySide(areas, func(i int) {
		e := exam{Service: a.Service, vitals: vitals}
		// This stands if the check panics.
		each[i] = []Finding{{areas[i].name, Problem, "the check itself failed", "look in dodo's log"}}
		if fine := areas[i].check(&e, ctx); len(e.found) == 0 {
			e.note(Fine, "", "%s", fine)
		}
		each[i] = nil
		for _, f := range e.found {
			f.Area = areas[i].name
			each[i] = append(each[i], f)
		}
	})
	return slices.Concat(each...), err
}

func (e *exam) checkClusters(ctx context.Context) string {
	list, err := e.clusterViews(ctx, "")
	if err != nil {
		e.note(Problem, "look in dodo's log", "they cannot be listed: %v", err)
	} else if len(list) == 0 {
		e.note(Warning, "ssh dodo cluster add NAME < kubeconfig", "there is no cluster, so apps stay pending")
	}
	for _, c := range list {
		switch {
		case c.State == clusterUnreachable:
			e.note(Problem, "bring it back or, if it is new or its credentials are: ssh dodo cluster add "+c.Name+" < kubeconfig", "%s", c.Problem)
		case c.Problem != "":
			e.note(Problem, "ssh dodo cluster status "+c.Name, "%s: %s", c.Name, c.Problem)
		case c.State != clusterHealthy:
			e.note(Warning, "ssh dodo job status "+c.Job, "%s is %s", c.Name, c.State)
		case c.DoorProblem != "":
			what, fix, _ := strings.Cut(c.DoorProblem, "; the server's operator must ")
			e.note(Warning, fix, "%s, so portals and sign-in work only in the private networks", what)
		}
		for _, node := range c.Nodes {
			if !node.Ready {
				e.note(Warning, "look at the machine, or at: kubectl describe node "+node.Name, "node %s of %s is not ready", node.Name, c.Name)
			}
		}
	}
	return text.Count(len(list), "cluster") + " healthy, with an ingress that reaches dodo"
}

func (e *exam) checkAddresses(context.Context) string {
	if slices.ContainsFunc(e.config.PublicIPs, netip.Addr.IsLoopback) {
		return "names resolve to this machine only, as for a trial"
	}
	for _, flag := range slices.Sorted(maps.Keys(e.config.Listening)) {
		if at := e.config.Listening[flag]; at.Addr().IsLoopback() {
			e.note(Warning, "set --"+flag+" to an address that others can reach", "dodo listens on %s, which only this machine reaches", at)
		}
	}
	return fmt.Sprintf("names resolve to %s", strings.Trim(fmt.Sprint(e.config.PublicIPs), "[]"))
}

func (e *exam) checkDNS(ctx context.Context) string {
	asked := map[string]bool{}
	for _, domain := range slices.Sorted(maps.Keys(e.vitals.Signatures)) {
		if until := e.vitals.Signatures[domain]; time.Until(until) < 14*24*time.Hour {
			e.note(Problem, "check this machine's clock, and dodo's log", "the signatures of %s were not renewed, and end on %s", domain, until.Format(time.DateOnly))
		}
		if top := e.registered(domain); top == domain && e.config.Resolver.Asks(top) {
			asked[top] = true
			if d, err := e.checkDelegation(ctx, top); err != nil || !d.Delegated {
				e.note(Problem, "give its registrar: "+strings.Join(d.Records, ", "), "%s is not delegated as it should be: %s", top, cmp.Or(strings.Join(d.Problems, "; "), fmt.Sprint(err)))
			}
		}
	}
	if err := e.zones.Lagging(ctx, e.config.BaseDomain); err != nil {
		e.note(Warning, "check that it runs, and has the key of --dns-transfer-key", "%v", err)
	}
	return fmt.Sprintf("%s signed, and %s checked", text.Count(len(e.vitals.Signatures), "zone"), text.Count(len(asked), "delegation"))
}

func (e *exam) checkCertificates(context.Context) string {
	for _, env := range e.allEnvs() {
		for _, domain := range env.Domains() {
			order, _, _ := store.Orders.Read(e.store, domain) // checkStore reports a failing store
			if until, ok := e.vitals.Certificates[domain]; ok && time.Until(until) < 24*time.Hour {
				e.note(Problem, "ssh dodo cert renew "+env.Name, "the certificate of %s ends on %s", domain, until.Format(time.DateOnly))
			} else if order.Error != "" && e.config.ACME != "" {
				e.note(Warning, "mend that, then: ssh dodo cert renew "+env.Name, "the last order for %s failed: %s", domain, text.FirstLine(order.Error))
			}
		}
	}
	if e.config.ACME == "" && e.config.Resolver.Asks(e.config.BaseDomain) {
		e.note(Warning, "set --acme-directory letsencrypt", "no browser trusts the certificates, as they come from the environments' own CAs")
	}
	return text.Count(len(e.vitals.Certificates), "certificate") + " valid"
}

// sites are all the places that have apps.
func (e *exam) sites() (sites []site) {
	for _, env := range e.allEnvs() {
		sites = append(sites, siteOf(env))
	}
	for _, c := range e.allClusters() {
		sites = append(sites, infraSite(c.name))
	}
	return sites
}

func (e *exam) checkApps(ctx context.Context) string {
	total := 0
	for _, at := range e.sites() {
		env := at.env
		e.checkEnv(env)
		// checkClusters has said why its apps cannot be seen.
		if c := e.cluster(env.Cluster); c != nil && c.Kube.Unreachable() != nil {
			continue
		}
		list, _ := e.appViews(ctx, env) // checkStore reports a failing store
		for _, app := range list {
			if total++; app.State == AppFailing {
				e.note(Problem, siteOf(env).command("status")+" "+app.Name, "%s in %s is %s: %s", app.Name, env.Name, app.State, text.Shorten(text.FirstLine(app.Problem), 300))
			} else if app.Change != nil && app.Change.State == ChangeFailed {
				e.note(Warning, siteOf(env).command("status")+" "+app.Name, "%s in %s has a change that failed: %s",
					app.Name, env.Name, text.Shorten(app.Change.Summary, 300))
			}
		}
	}
	return "none of " + text.Count(total, "app") + " is failing"
}

// checkEnv finds an environment that is stuck, and that no job is working on.
func (e *exam) checkEnv(env store.Env) {
	switch {
	case env.State == store.EnvFailed:
		e.note(Problem, "ssh dodo job retry "+env.Job, "%s was not fully created", env.Name)
	case env.State == store.EnvDeleting && len(e.engine.Unfinished(env.ID)) == 0:
		again := fmt.Sprintf("ssh dodo env delete %s --confirm %[1]s", env.Name)
		e.note(Problem, again, "%s was not fully deleted", env.Name)
	}
}

func (e *exam) checkJobs(context.Context) string {
	jobs := e.engine.Unfinished("")
	for _, job := range jobs {
		if age := time.Since(job.Queued); age > time.Hour {
			e.note(Warning, "ssh dodo job status "+job.ID, "job %s (%s) has not ended in %s", job.ID, job.Title, age.Round(time.Minute))
		}
	}
	return fmt.Sprintf("%d under way, and none for over an hour", len(jobs))
}
