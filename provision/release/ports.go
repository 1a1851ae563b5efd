package release

import (
	"context"
	"maps"
	"slices"

	"dodo/apps"
	"dodo/provision/appspec"
	"dodo/provision/clusters"
	"dodo/store"
	"dodo/store/util/errs"
)

// maxPorts keeps one environment from taking the whole range.
const maxPorts = 50

// PortRange is where published ports come from. Both ends are in it.
type PortRange struct{ First, Last int }

var errNoPorts = errs.Limit.Errorf("all ports of this server's range are published").
	Hint("remove one, or ask its operator for a wider --port-range")

func portKey(port int) string { return store.Serial(uint64(port)) }

// portTargets lists the ports of an app that published ones lead to, each once.
func portTargets(ports []apps.Published) (list []string) {
	for _, p := range ports {
		if !slices.Contains(list, p.Target()) {
			list = append(list, p.Target())
		}
	}
	return list
}

// Check sees that there are enough free ports for some apps that change. records are those of all in their target.
func (r PortRange) Check(st *store.Store, records map[string]store.App, changed []*appspec.App) error {
	wanted, held := 0, 0
	for _, a := range changed {
		for _, own := range portTargets(a.Published) {
			if records[a.Name].Ports[own] == 0 {
				wanted++
			}
		}
	}
	if wanted == 0 {
		return nil
	}
	for _, record := range records {
		held += len(record.Ports)
	}
	if held+wanted > maxPorts {
		return errs.Limit.Errorf("an environment may publish %d ports at most", maxPorts).Hint("remove some first")
	}
	return st.View(func(tx *store.Tx) error {
		for port := r.First; port <= r.Last && wanted > 0; port++ {
			if !store.Ports.Has(tx, portKey(port)) {
				wanted--
			}
		}
		if wanted > 0 {
			return errNoPorts
		}
		return nil
	})
}

// reservePorts returns the public ports of an app, having given it those that it lacks.
func (s *Steps) reservePorts(
	ctx context.Context, c *clusters.Cluster, app Subject, spec *appspec.App,
) (public map[string]int, err error) {
	if len(spec.Published) == 0 {
		return app.Record.Ports, nil
	}
	taken, err := c.Ingress.TakenPorts(ctx, app.Namespace(), spec.Name)
	if err != nil {
		return nil, err
	}
	err = s.Store.Update(func(tx *store.Tx) error {
		public, err = s.Ports.allocate(tx, app.Ref.Key(), spec.Published, taken)
		return err
	})
	return public, err
}

// allocate avoids the ports that are taken in the cluster, and replaces one that has turned out to be.
func (r PortRange) allocate(
	tx *store.Tx, appKey string, wanted []apps.Published, taken map[int]bool,
) (map[string]int, error) {
	record, _ := store.Apps.Get(tx, appKey)
	public := map[string]int{}
	maps.Copy(public, record.Ports)
	next := r.First
	for _, own := range portTargets(wanted) {
		if public[own] != 0 && !taken[public[own]] {
			continue
		}
		store.Ports.Delete(tx, portKey(public[own]))
		for taken[next] || store.Ports.Has(tx, portKey(next)) {
			next++
		}
		if next > r.Last {
			return nil, errNoPorts
		}
		public[own] = next
		store.Ports.Put(tx, portKey(next), appKey)
	}
	store.Apps.Edit(tx, appKey, func(record *store.App) { record.Ports = public })
	return public, nil
}

// FreePorts gives back an app's public ports, but for those that lead to one in keep.
func FreePorts(tx *store.Tx, appKey string, keep []string) {
	store.Apps.Edit(tx, appKey, func(record *store.App) {
		for own, port := range record.Ports {
			if !slices.Contains(keep, own) {
				store.Ports.Delete(tx, portKey(port))
				delete(record.Ports, own)
			}
		}
	})
}
