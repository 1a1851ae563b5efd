package relay

import (
	"cmp"
	"fmt"
	"slices"

	"dodo/deploy/k3s"
	"dodo/store"
)

// Status is how visitors reach a cluster that has an agent.
type Status struct {
	// Relayed is false for one that has a public address of its own.
	Relayed bool `json:"relayed"`
	// By names the cluster whose Traefik passes them on to dodo. With none, dodo listens itself.
	By           string  `json:"by,omitempty"`
	KeepsAddress bool    `json:"keepsAddress"`
	Faults       []Fault `json:"faults,omitempty"`
}

// Fault is one thing that is wrong with that.
type Fault struct {
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
	// Blocks means that some visitors do not get through.
	Blocks bool `json:"blocks"`
}

func (st Status) String() string {
	switch {
	case !st.Relayed:
		return "they come to its own address"
	case len(st.Faults) > 0:
		return st.Faults[0].Cause + "; " + st.Faults[0].Fix
	case st.By != "":
		return "relayed with their addresses, by way of the Traefik of " + st.By
	}
	return "relayed with their addresses"
}

// StatusOf asks nobody, and tells what the last probe has found.
func (s *Service) StatusOf(cluster string) (st Status) {
	var record store.Cluster
	var fronts []store.Cluster
	_ = s.Store.View(func(tx *store.Tx) error { // a failing store has reports of its own
		record, _ = store.Clusters.Get(tx, cluster)
		fronts = slices.DeleteFunc(store.Clusters.List(tx, ""), func(c store.Cluster) bool { return !s.isFront(c) })
		return nil
	})
	if st.Relayed = IsRelayed(record); !st.Relayed {
		return st
	}
	block := func(fix, format string, args ...any) {
		st.Faults = append(st.Faults, Fault{Cause: fmt.Sprintf(format, args...), Fix: fix, Blocks: true})
	}
	for _, err := range s.sockets.listProblems() {
		block("stop the program that has the port, or give dodo --relay-http-listen and --relay-https-listen",
			"dodo cannot take visitors (%v)", err)
	}
	for _, front := range fronts {
		st.By = front.Name
		if !front.Callback.Addr.IsValid() || front.Callback.Problem != "" {
			block(cmp.Or(front.Callback.Fix, "see why with: ssh dodo cluster status "+front.Name),
				"%s has the server's address, and its Traefik cannot pass visitors on to dodo", front.Name)
		} else if err, ok := s.refusals.Load(front.Name); ok {
			block("install all of Traefik's custom resources there, or allow that",
				"%s has the server's address, and refuses the routes that pass visitors on (%v)", front.Name, err)
		}
	}
	err, isDown := s.troubles.Load(cluster)
	st.KeepsAddress = record.Agent.Proxy == store.ProxyTrusted && !isDown
	if isDown {
		block("see that Traefik runs, or join again with --ingress and its address",
			"the Traefik of %s does not answer through the tunnel (%v)", cluster, err)
	} else if !st.KeepsAddress {
		st.Faults = append(st.Faults, Fault{
			Cause: "the apps of " + cluster + " see all relayed visitors at one address",
			Fix: "join again with a new token if the agent's machine has a new address, " +
				"or else start that Traefik with " + k3s.TrustFlag(record.Agent.SourceList()),
		})
	}
	return st
}
