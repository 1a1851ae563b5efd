package doctor

import (
	"context"
	"slices"
	"strings"

	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/text"
)

// inspectCluster looks inside a healthy cluster, for the settings that do not suit dodo.
func (e *exam) inspectCluster(ctx context.Context, name string) {
	c := e.Clusters.Get(name)
	if c == nil {
		return
	}
	err := c.Kube.Do(ctx, func(ctx context.Context) error {
		if err := e.Clusters.UpdateNetwork(ctx, c); err != nil {
			return err
		}
		if err := e.checkTraefik(ctx, c); err != nil {
			return err
		}
		if err := e.checkBalancers(ctx, c); err != nil {
			return err
		}
		return e.checkNetworkPolicy(ctx, c)
	})
	if err != nil {
		e.note(Warning, "fix that, and ask again", "the network of %s could not be checked: %s",
			name, text.FirstLine(err.Error()))
	}
}

func (e *exam) checkTraefik(ctx context.Context, c *clusters.Cluster) error {
	controller := c.Ingress.Controller()
	if !controller.Foreign {
		return nil
	}
	gaps, err := c.K3s.TraefikGaps(ctx, controller.Namespace)
	if err != nil {
		return err
	}
	const loosePaths = "gives an app at /app the requests for /apple"
	if gaps.TooOld {
		const fix = "upgrade it to 3.5 or later, as a newer k3s does; until then, give such apps hosts of their own"
		e.note(Warning, fix, "the Traefik of %s %s", c.Name, loosePaths)
	}
	if gaps.SharesAddress {
		const fix = "give it an address of its own, with externalTrafficPolicy: Local; to go on sharing, keep Cluster"
		e.note(Warning, fix, "the Traefik of %s cannot both share its address and tell visitors apart", c.Name)
	}
	if !gaps.Settable() {
		return nil
	}
	var harms []string
	if gaps.CutsUploads {
		harms = append(harms, "cuts off uploads after a minute")
	}
	if gaps.LoosePaths && !gaps.TooOld {
		harms = append(harms, loosePaths)
	}
	if gaps.HidesVisitors {
		harms = append(harms, "sees all visitors at one address, so that one can lock the others out of sign-in")
	}
	byK3s, err := c.K3s.InstallsTraefik(ctx)
	if err != nil {
		return err
	}
	where := "the values of its chart"
	if byK3s {
		where = "valuesContent in the HelmChartConfig traefik of kube-system, " +
			"which may come from a file in /var/lib/rancher/k3s/server/manifests"
	}
	e.note(Warning, "add "+gaps.Values()+" to "+where, "the Traefik of %s %s", c.Name, strings.Join(harms, ", and "))
	return nil
}

func (e *exam) checkBalancers(ctx context.Context, c *clusters.Cluster) error {
	found, err := c.K3s.Balancers(ctx)
	if err != nil {
		return err
	}
	if found.ServiceLB && found.MetalLB {
		e.note(Warning, "add `disable: [servicelb]` to /etc/rancher/k3s/config.yaml on its servers, and restart k3s",
			"%s runs both MetalLB and k3s's ServiceLB, which undo each other's addresses", c.Name)
	}
	if !found.ServiceLB || !c.Ingress.Controller().Foreign {
		return nil
	}
	detours, err := c.K3s.Detours(ctx, c.Ingress.Controller().Namespace)
	if err != nil {
		return err
	}
	const shared = "visitors who reach %s at %s all have one address, as %s"
	if len(detours.WithoutTraefik) > 0 {
		e.note(Warning, "add deployment: {kind: DaemonSet} to valuesContent in the HelmChartConfig traefik",
			shared, c.Name, strings.Join(detours.WithoutTraefik, " or "), "Traefik does not run there")
	}
	if len(detours.BehindNAT) > 0 {
		e.note(Warning, "start k3s there without --node-external-ip",
			shared, c.Name, strings.Join(detours.BehindNAT, " or "), "that node's external address is not its own")
	}
	return nil
}

func (e *exam) checkNetworkPolicy(ctx context.Context, c *clusters.Cluster) error {
	reach, err := c.Tenancy.Probe(ctx)
	if err != nil {
		return err
	}
	if reach.APIServer {
		e.note(Warning, "use a network plug-in that enforces it; on k3s, leave out --disable-network-policy",
			"%s ignores network policy, so apps reach other environments, the nodes and the API server", c.Name)
	}
	if !reach.Resolves {
		e.note(Problem, "check the cluster's DNS with: kubectl -n kube-system get pods -l k8s-app=kube-dns; "+
			"it must run as pods with that label, or answer at that address on each node",
			"no name resolves for the apps in %s, whose resolver is %s", c.Name, reach.Resolver)
	}
	return nil
}

// checkConfinement names the apps that have run since before dodo knew to confine them as it does now.
func (e *exam) checkConfinement(env target.Env) {
	c := e.Clusters.Get(env.Cluster())
	if c == nil {
		return
	}
	records, _ := target.ReadApps(e.Store, env) // Examine reports a failing store
	want := c.Confinement(env)
	records = slices.DeleteFunc(records, func(app store.App) bool {
		return !app.HasRelease() || app.Applied.Stopped || app.Applied.Confinement.Covers(want)
	})
	if len(records) == 0 {
		return
	}
	var names []string
	for _, app := range records {
		names = append(names, app.Name)
	}
	e.note(Warning, "change each, or stop and start it, as with: "+env.Command("stop")+" "+names[0],
		"these apps of %s can get around their network policy until their next change: %s",
		env.Repository(), text.Shorten(strings.Join(names, ", "), 300))
}
