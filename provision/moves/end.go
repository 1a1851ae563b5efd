package moves

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/lookup"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// End asks to delete an environment's copy in a second cluster: the one that it has left or, with Abandon, the one
// that it never reached. Force does without every check, and without a cluster that is unreachable.
type End struct {
	Env            string
	Abandon, Force bool
	Timeout        time.Duration
}

type forgetArgs struct {
	target.EnvRef
	// Alone means that the second cluster is not asked.
	Alone bool `json:"alone,omitempty"`
}

// DiscardTask deletes all that an environment has in its second cluster.
func DiscardTask(env store.Env) *task.Task {
	return discardStep.Step("Delete its copy on "+env.Move.Cluster+", with the data", target.RefTo(env))
}

func endTasks(env store.Env, waitsForDNS bool) *task.Task {
	root := task.Sequence(fmt.Sprintf("Delete the copy of %s on %s", env.Name, env.Move.Cluster), DiscardTask(env))
	if waitsForDNS {
		root.Tasks = append(root.Tasks, cachesStep.Step("Wait until resolvers have the new address", target.RefTo(env)))
	}
	root.Tasks = append(root.Tasks, forgetStep.Step("End the move", forgetArgs{EnvRef: target.RefTo(env)}))
	return root.Claiming(commandClaim(env))
}

// End starts the job that deletes it.
func (s *Service) End(ctx context.Context, actor *authz.Actor, req End) (job jobs.Job, err error) {
	env, err := actor.Env(req.Env, store.Admin)
	if err != nil {
		return job, err
	}
	if err := s.checkEnd(env, req); err != nil {
		return job, err
	}
	stale, err := s.staleAddresses(env)
	if err == nil && !req.Force {
		err = s.checkDNS(ctx, env, stale)
	}
	if err != nil {
		return job, err
	}
	err = actor.UpdateEnv(req.Env, store.Admin, func(tx *store.Tx, env store.Env) error {
		if err := s.checkEnd(env, req); err != nil {
			return err
		}
		tasks := endTasks(env, len(stale) > 0 && !req.Force)
		if req.Force && s.unreachable(env.Move.Cluster) != nil {
			if err := actor.NeedAdminIn(tx); err != nil {
				return err
			}
			title := "Forget it, and leave its namespace on " + env.Move.Cluster
			tasks.Tasks = []*task.Task{forgetStep.Step(title, forgetArgs{target.RefTo(env), true})}
		}
		job = s.Jobs.SubmitFor(tx, actor, jobs.Request{Target: target.OfEnv(env), Tasks: tasks, Timeout: req.Timeout})
		return nil
	})
	return job, err
}

// endingJob returns the unfinished one that deletes an environment's copy, if there is one.
func (s *Service) endingJob(env store.Env) (id string, found bool) {
	for _, job := range s.Engine.Unfinished(env.ID) {
		if last := len(job.Tasks) - 1; last >= 0 && job.Tasks[last].Kind == string(forgetStep) {
			return job.ID, true
		}
	}
	return "", false
}

func (s *Service) unreachable(cluster string) error {
	if c := s.Clusters.Get(cluster); c != nil {
		return c.Kube.Unreachable()
	}
	return nil
}

func (s *Service) checkEnd(env store.Env, req End) error {
	move := env.Move
	if err := s.checkIdle(env); err != nil {
		return err
	}
	switch {
	case move.Cluster == "":
		return errs.Conflict.Errorf("%s is only on %s, so there is no move to end", env.Name, env.Cluster).
			Hint("start one with: ssh dodo env move %s --cluster NAME", env.Name)
	case req.Abandon && move.HasLeft():
		return errs.Conflict.Errorf("%s has moved to %s", env.Name, env.Cluster).
			Hint("confirm that with --confirm %s, or move it again with --cluster %s", env.Name, move.Cluster)
	case !req.Abandon && !move.HasLeft():
		return errs.Conflict.Errorf("%s has not reached %s", env.Name, move.Cluster).
			Hint("go on with `ssh dodo job retry %s`, or give the move up with --abandon", move.Job)
	case req.Force:
		return nil
	}
	if err := s.unreachable(move.Cluster); err != nil {
		return errs.Unavailable.Errorf("%w", err).Hint("to forget the copy and leave it there, add --force")
	}
	if req.Abandon {
		return nil
	}
	// The copy may be all that is left of the data.
	records, err := target.ReadApps(s.Store, target.OfEnv(env))
	isLost := func(app store.App) bool { return app.DataState() == store.DataLost }
	if err == nil && (move.Paused || s.unreachable(env.Cluster) != nil || slices.ContainsFunc(records, isLost)) {
		return errs.Conflict.Errorf("%s is not whole on %s now, so %s keeps its data",
			env.Name, env.Cluster, move.Cluster).
			Hint("see why with `ssh dodo env status %s`, or delete that data all the same with --force", env.Name)
	}
	return err
}

// staleAddresses are those of the cluster that an environment has left, at which it will no longer answer.
func (s *Service) staleAddresses(env store.Env) (stale []netip.Addr, err error) {
	if !env.Move.HasLeft() {
		return nil, nil
	}
	err = s.Store.View(func(tx *store.Tx) error {
		former, _ := store.Clusters.Get(tx, env.Move.Cluster)
		now := s.Domains.IngressOf(tx, env)
		stale = slices.DeleteFunc(slices.Clone(s.Domains.IngressIPs(former)), func(ip netip.Addr) bool {
			return slices.Contains(now, ip)
		})
		return nil
	})
	return stale, err
}

// checkDNS asks each name's own servers. One that cannot be looked up leads nobody to the old cluster.
func (s *Service) checkDNS(ctx context.Context, env store.Env, stale []netip.Addr) error {
	var names []string
	err := s.Store.View(func(tx *store.Tx) error {
		for _, host := range domains.WantedHosts(tx, env) {
			if len(stale) > 0 && !host.Private && store.MayServe(tx, env, host.Name) &&
				s.Domains.World.Asks(host.Name) {
				names = append(names, strings.Replace(host.Name, "*", "dodo-check", 1))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return each(ctx, names, func(ctx context.Context, name string) error {
		for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
			answer, _ := s.Domains.World.Resolve(ctx, name, kind)
			for _, ip := range lookup.AddressesIn(answer.Records) {
				if slices.Contains(stale, ip) {
					return errs.Conflict.Errorf("%s still leads to %s, so %s must go on forwarding",
						name, ip, env.Move.Cluster).
						Hint("change the records that `ssh dodo dns check %s` shows, or add --force", env.Name)
				}
			}
		}
		return nil
	})
}

func (s *Service) discard(ctx context.Context, run *task.Run, env store.Env) error {
	c := s.Clusters.Get(env.Move.Cluster)
	if c == nil {
		return nil
	}
	env, err := s.editMove(env, func(record *store.Move) { record.Overwritten, record.Prepared = true, "" })
	if err != nil {
		return err
	}
	return clusters.StepResult(c.Kube.Do(ctx, func(ctx context.Context) error {
		if err := c.Tenancy.DeleteNamespace(ctx, clusters.EnvNamespace(env), run.Await); err != nil {
			return err
		}
		run.Note("")
		_, err := s.editMove(env, func(record *store.Move) {
			record.Stray, record.Routed, record.Apps = false, false, nil
		})
		return err
	}))
}

// cacheLife is that of the address records in dodo's zones.
const cacheLife = 5 * time.Minute

func (s *Service) awaitCaches(_ context.Context, _ *task.Run, env store.Env) error {
	until := env.Move.Left.Add(cacheLife)
	if time.Now().After(until) {
		return nil
	}
	reason := fmt.Sprintf("resolvers may have the old one until %s, and %s forwards",
		text.Stamp(until), env.Move.Cluster)
	return task.Wait(reason, background.After(time.Until(until)))
}

func (s *Service) forget(ctx context.Context, _ *task.Run, args forgetArgs) error {
	env, err := target.LoadEnv(s.Store, args.EnvRef)
	if err != nil {
		return err
	}
	former := s.Clusters.Get(env.Move.Cluster)
	// Whether the environment's own cluster is in order does not depend on the copy.
	if _, err := s.editMove(env, func(record *store.Move) { *record = store.Move{Paused: record.Paused} }); err != nil {
		return err
	}
	s.Relay.Changed()
	if former != nil && !args.Alone {
		// The drift controller does so too, a moment later or once the cluster is back.
		_ = former.Kube.BestEffort(ctx, func(ctx context.Context) error { return s.Relay.UpdateForwards(ctx, former) })
	}
	return nil
}
