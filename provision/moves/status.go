package moves

import (
	"fmt"
	"strings"
	"time"

	"dodo/provision/authz"
	"dodo/provision/relay"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// The states of a Status.
const (
	Moving     = "moving"
	Unfinished = "unfinished"
	Kept       = "kept"
)

// Status is an environment's copy in a second cluster, as its users see it.
type Status struct {
	Cluster string `json:"cluster"`
	State   string `json:"state"`
	Job     string `json:"job"`
	// Left is when the environment left that cluster, if it has.
	Left time.Time `json:"left,omitzero"`
	// End is the command that deletes the copy.
	End string `json:"end"`
}

// StatusOf returns nil for an environment that is in one cluster only.
func StatusOf(engine *task.Engine, env store.Env) *Status {
	if env.Move.Cluster == "" {
		return nil
	}
	status := &Status{
		Cluster: env.Move.Cluster, State: Unfinished, Job: env.Move.Job, Left: env.Move.Left, End: EndCommand(env),
	}
	switch {
	case engine.IsUnfinished(env.Move.Job):
		status.State = Moving
	case env.Move.HasLeft():
		status.State = Kept
	}
	return status
}

// Consequences returns what the users of an environment that has just moved should know, or do.
func (s *Service) Consequences(actor *authz.Actor, name string) (notes []string, err error) {
	err = actor.ViewEnv(name, store.Read, func(tx *store.Tx, env store.Env) error {
		own, _ := store.Clusters.Get(tx, env.Cluster)
		former, _ := store.Clusters.Get(tx, env.Move.Cluster)
		switch {
		case !s.Relay.ShareAddress(own, former):
			notes = append(notes, fmt.Sprintf("its names now lead to %s; for records at your own DNS host, see: "+
				"ssh dodo dns check %s", strings.Trim(fmt.Sprint(s.Domains.IngressIPs(own)), "[]"), name))
		case own.Agent == nil && former.Agent == nil:
			notes = append(notes, fmt.Sprintf("%s has the same public address as %s; before you confirm, "+
				"a server admin should give it its own with: ssh dodo cluster set %[1]s --public-ip IP",
				own.Name, former.Name))
		}
		for _, app := range target.Apps(tx, target.OfEnv(env)) {
			if app.Applied.PublishesUDP() && relay.IsRelayed(own) {
				notes = append(notes, fmt.Sprintf("%s publishes a UDP port, and only TCP is relayed to %s",
					app.Name, own.Name))
			}
		}
		return nil
	})
	return notes, err
}
