package doctor

import (
	"context"
	"time"

	"dodo/provision/moves"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/text"
)

// checkRelay tries the way that visitors take to a cluster with an agent.
func (e *exam) checkRelay(ctx context.Context, name string) {
	c := e.Clusters.Get(name)
	if c == nil || e.Clusters.Link(name) == nil {
		return
	}
	if err := e.Relay.Probe(ctx, c); err != nil {
		e.note(Warning, "fix that, and ask again", "the relay to %s could not be checked: %v", name, err)
	}
	status := e.Relay.StatusOf(name)
	for _, fault := range status.Faults {
		result := Warning
		if fault.Blocks {
			result = Problem
		}
		e.note(result, fault.Fix, "%s", fault.Cause)
	}
	for _, env := range e.envs {
		if env.Cluster == name && status.Relayed {
			e.checkUDP(env)
		}
	}
}

func (e *exam) checkUDP(env store.Env) {
	records, _ := target.ReadApps(e.Store, target.OfEnv(env)) // Examine reports a failing store
	for _, app := range records {
		if app.Applied.PublishesUDP() {
			e.note(Warning, "forward that port on the router of "+env.Cluster+", or make the app private",
				"%s in %s publishes a UDP port, and only TCP is relayed to %s", app.Name, env.Name, env.Cluster)
		}
	}
}

// forgottenAfter is well beyond the time that it takes to see whether a move has gone well.
const forgottenAfter = 7 * 24 * time.Hour

// checkMoves names the copies that take room, and that nobody seems to look after.
func (e *exam) checkMoves() {
	for _, env := range e.envs {
		move, command := env.Move, moves.EndCommand(env)
		switch {
		case move.Cluster == "" || e.Engine.IsUnfinished(move.Job):
		case !move.HasLeft():
			e.note(Warning, "go on with `ssh dodo job retry "+move.Job+"`, or delete that with: "+command,
				"the move of %s has not finished, and %s has a part of its data", env.Name, move.Cluster)
		case time.Since(move.Left) > forgottenAfter:
			e.note(Warning, command, "%s still keeps the data of %s, which left it %s",
				move.Cluster, env.Name, text.When(move.Left))
		}
	}
}
