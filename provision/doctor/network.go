package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"dodo/provision/clusterops"
	"dodo/provision/domains"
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
		if c.State == clusterops.Healthy {
			e.inspectCluster(ctx, c.Name)
			e.checkRelay(ctx, c.Name)
		}
	}
	e.checkMoves()
	return text.Count(len(list), "cluster") + " healthy, with an ingress that reaches dodo, and network policy enforced"
}

func (e *exam) checkCluster(c clusterops.Cluster) {
	switch {
	case c.State == clusterops.Unreachable && c.Agent != nil:
		e.note(Problem, "look at its machine with `journalctl -u dodo-agent`, or have it join again: "+
			"ssh dodo cluster invite "+c.Name, "%s", c.Problem)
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

// mayNeedPort53 reports whether any domain is delegated to dodo, or is yet to be connected.
func (e *exam) mayNeedPort53() bool {
	for domain := range e.figures.Signatures {
		if way := e.Domains.WayOf(domain); way != domains.ByRecords && way != domains.ByProvider {
			return true
		}
	}
	return false
}

func (e *exam) checkAddresses(context.Context) string {
	if slices.ContainsFunc(e.Domains.PublicIPs(), netip.Addr.IsLoopback) {
		return "names resolve to this machine only, as for a trial"
	}
	for _, flag := range slices.Sorted(maps.Keys(e.Listening)) {
		if at := e.Listening[flag]; at.Addr().IsLoopback() && (flag != "dns-listen" || e.mayNeedPort53()) {
			e.note(Warning, "set --"+flag+" to an address that others can reach",
				"dodo listens on %s, which only this machine reaches", at)
		}
	}
	return "names resolve to " + strings.Trim(fmt.Sprint(e.Domains.PublicIPs()), "[]")
}
