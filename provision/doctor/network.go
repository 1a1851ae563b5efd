package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"dodo/provision/clusterops"
	"dodo/store"
	"dodo/store/util/text"
)

func (e *exam) checkClusters(ctx context.Context) string {
	list, err := e.ClusterOps.List(ctx, e.actor, "")
	if err != nil {
		e.note(Problem, "look in dodo's log", "they cannot be listed: %v", err)
	} else if len(list) == 0 {
		e.note(Warning, "ssh dodo cluster add NAME < kubeconfig", "there is no cluster, so apps stay pending")
	}
	for _, c := range list {
		e.checkCluster(c)
	}
	return text.Count(len(list), "cluster") + " healthy, with an ingress that reaches dodo"
}

func (e *exam) checkCluster(c clusterops.Cluster) {
	switch {
	case c.State == clusterops.Unreachable:
		fix := "bring it back or, if it is new or its credentials are: ssh dodo cluster add " + c.Name + " < kubeconfig"
		e.note(Problem, fix, "%s", c.Problem)
	case c.Problem != "":
		e.note(Problem, "ssh dodo cluster status "+c.Name, "%s: %s", c.Name, c.Problem)
	case c.State != clusterops.Healthy:
		e.note(Warning, "ssh dodo job status "+c.Job, "%s is %s", c.Name, c.State)
	case c.CallbackProblem != "":
		record, _, _ := store.Clusters.Read(e.Store, c.Name) // without it, the finding has no fix of its own
		e.note(Warning, record.Callback.Fix, "%s, so portals and sign-in work only in the private networks",
			cmp.Or(record.Callback.Cause, c.CallbackProblem))
	}
	for _, node := range c.Nodes {
		if !node.Ready {
			e.note(Warning, "look at the machine, or at: kubectl describe node "+node.Name,
				"node %s of %s is not ready", node.Name, c.Name)
		}
	}
}

func (e *exam) checkAddresses(context.Context) string {
	if slices.ContainsFunc(e.Domains.PublicIPs, netip.Addr.IsLoopback) {
		return "names resolve to this machine only, as for a trial"
	}
	for _, flag := range slices.Sorted(maps.Keys(e.Listening)) {
		if at := e.Listening[flag]; at.Addr().IsLoopback() {
			e.note(Warning, "set --"+flag+" to an address that others can reach",
				"dodo listens on %s, which only this machine reaches", at)
		}
	}
	return "names resolve to " + strings.Trim(fmt.Sprint(e.Domains.PublicIPs), "[]")
}

func (e *exam) checkDNS(ctx context.Context) string {
	signatures, asked := e.figures.Signatures, 0
	for _, domain := range slices.Sorted(maps.Keys(signatures)) {
		if until := signatures[domain]; time.Until(until) < 14*24*time.Hour {
			e.note(Problem, "check this machine's clock, and dodo's log",
				"the signatures of %s were not renewed, and end on %s", domain, until.Format(time.DateOnly))
		}
		if e.Domains.Registered(domain) != domain || !e.Domains.Resolver.Asks(domain) {
			continue
		}
		asked++
		if d, err := e.Domains.CheckDelegation(ctx, domain); err != nil || !d.Delegated {
			cause := cmp.Or(strings.Join(d.Problems, "; "), fmt.Sprint(err))
			e.note(Problem, "give its registrar: "+strings.Join(d.Records, ", "),
				"%s is not delegated as it should be: %s", domain, cause)
		}
	}
	if err := e.Domains.Zones.Lagging(ctx, e.Domains.Base); err != nil {
		e.note(Warning, "check that it runs, and has the key of --dns-transfer-key", "%v", err)
	}
	return fmt.Sprintf("%s signed, and %s checked",
		text.Count(len(signatures), "zone"), text.Count(asked, "delegation"))
}

func (e *exam) checkCertificates(context.Context) string {
	for _, env := range e.envs {
		renew := "ssh dodo cert renew " + env.Name
		for _, domain := range env.Domains() {
			order, _, _ := store.Orders.Read(e.Store, domain) // Examine reports a failing store
			if until, ok := e.figures.Certificates[domain]; ok && time.Until(until) < 24*time.Hour {
				e.note(Problem, renew, "the certificate of %s ends on %s", domain, until.Format(time.DateOnly))
			} else if order.Error != "" && e.HasACME {
				e.note(Warning, "fix that, then: "+renew,
					"the last order for %s failed: %s", domain, text.FirstLine(order.Error))
			}
		}
	}
	if !e.HasACME && e.Domains.Resolver.Asks(e.Domains.Base) {
		e.note(Warning, "set --acme-directory letsencrypt",
			"no browser trusts the certificates, as they come from the environments' own CAs")
	}
	return text.Count(len(e.figures.Certificates), "certificate") + " valid"
}
