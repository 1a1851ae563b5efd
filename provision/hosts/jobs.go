package hosts

import (
	"context"
	"slices"
	"strings"
	"time"

	"dodo/provision/audit"
	"dodo/provision/certificates"
	"dodo/provision/clusters"
	"dodo/provision/isolation"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

const (
	routeStep   task.Kind[routeArgs]   = "hosts.route"
	releaseStep task.Kind[releaseArgs] = "hosts.release"

	// claimPrefix starts the claims that keep one of this package's jobs from being started twice.
	claimPrefix = "hosts/"
	// A job that has failed is started again after failurePause. One that was canceled has mostly given way to another.
	failurePause = 10 * time.Minute
	cancelPause  = 10 * time.Second
)

// routeArgs has no App for names that only the admission policy has to know of.
type routeArgs struct {
	target.EnvRef
	App   string   `json:"app,omitempty"`
	Hosts []string `json:"hosts"`
}

type releaseArgs struct {
	target.EnvRef
	Hosts []string `json:"hosts"`
}

// neededJob is a job that an environment's names call for. what tells it from the environment's others.
type neededJob struct {
	what  string
	tasks *task.Task
}

func spell(names []string) string {
	if len(names) > 2 {
		return text.Count(len(names), "host name")
	}
	return strings.Join(names, " and ")
}

// neededJobs has one for each app, so that an app that is stuck holds up no other's names.
func (s *Service) neededJobs(env store.Env, list []store.Host) (needed []neededJob) {
	unrouted := map[string][]string{}
	var leaving []string
	for _, host := range list {
		if host.Leaving {
			leaving = append(leaving, host.Name)
			continue
		}
		for _, app := range host.Unrouted {
			unrouted[app] = append(unrouted[app], host.Name)
		}
	}
	if s.Certificates.NeedsDelivery(env) {
		tasks := task.Sequence("Update the certificates of "+env.Name, certificates.DeliverTask(env))
		needed = append(needed, neededJob{"deliver", tasks})
	}
	for app, names := range unrouted {
		step := routeStep.Step("Publish "+spell(names), routeArgs{target.RefTo(env), app, names})
		if app != "" {
			step.Claiming(task.Claim{Key: target.OfEnv(env).Ref().AppClaim(app)})
		}
		needed = append(needed, neededJob{"route/" + app, task.Sequence("Serve "+spell(names), policyTask(env), step)})
	}
	if len(leaving) > 0 {
		step := releaseStep.Step("Withdraw and release "+spell(leaving), releaseArgs{target.RefTo(env), leaving})
		tasks := task.Sequence("Give up "+spell(leaving),
			certificates.DeliverTask(env), step.Claiming(target.IsolationClaim(env)))
		needed = append(needed, neededJob{"release", tasks})
	}
	return needed
}

// policyTask tells the admission policy which names the environment has.
func policyTask(env store.Env) *task.Task {
	step := isolation.BuildTask(env).Claiming(target.IsolationClaim(env))
	step.Title = "Update the environment's admission policy"
	return step
}

// startJobs starts those that are not under way. It returns the pause after which one that has failed is due, or 0.
func (s *Service) startJobs(env store.Env, list []store.Host) (pause time.Duration, err error) {
	var due []*task.Task
	for _, job := range s.neededJobs(env, list) {
		claim := claimPrefix + store.Key(env.ID, job.what)
		if until, ok := s.pausedUntil.Load(claim); ok && time.Until(until.(time.Time)) > 0 {
			pause = cancelPause
		} else if !s.Engine.Claimed(claim) {
			s.pausedUntil.Delete(claim)
			due = append(due, job.tasks.Claiming(append(target.OfEnv(env).Claims(), task.Claim{Key: claim})...))
		}
	}
	if len(due) == 0 {
		return pause, nil
	}
	return pause, s.Store.Update(func(tx *store.Tx) error {
		at, err := target.OfEnv(env).Reload(tx)
		if err != nil {
			return nil // its deletion has begun meanwhile
		}
		for _, tasks := range due {
			job := s.Jobs.SubmitOwn(tx, at, tasks)
			audit.RecordOwn(tx, at, strings.ToLower(tasks.Title), job.ID)
		}
		return nil
	})
}

// jobEnded has an environment reviewed after any of its jobs, which may have changed an app or brought a certificate.
func (s *Service) jobEnded(tx *store.Tx, job task.Job) {
	for _, claim := range job.Claims {
		if strings.HasPrefix(claim.Key, claimPrefix) && job.State != task.Done {
			pause := failurePause
			if job.State == task.Canceled {
				pause = cancelPause
			}
			s.pausedUntil.Store(claim.Key, time.Now().Add(pause))
		}
	}
	tx.AfterCommit(func() { s.reviews.Add(job.Subject) })
}

func (s *Service) route(ctx context.Context, run *task.Run, args routeArgs) error {
	env, err := target.LoadEnv(s.Store, args.EnvRef)
	if err != nil {
		return err
	}
	if args.App != "" {
		if err := s.Releases.Republish(ctx, run, target.RefToApp(target.OfEnv(env), args.App)); err != nil {
			return err
		}
	}
	return s.Store.Update(func(tx *store.Tx) error {
		for _, name := range args.Hosts {
			store.Hosts.Edit(tx, store.Key(env.Name, name), func(host *store.Host) {
				host.Unrouted = slices.DeleteFunc(host.Unrouted, func(app string) bool { return app == args.App })
			})
		}
		return nil
	})
}

// release frees names only once the admission policy refuses them and no Ingress has them, or their next holder would
// share the visitors. Its claim keeps anybody from letting them into the policy again meanwhile.
func (s *Service) release(ctx context.Context, run *task.Run, args releaseArgs) error {
	env, err := target.LoadEnv(s.Store, args.EnvRef)
	if err != nil {
		return err
	}
	leaving := map[string]bool{}
	err = s.Store.View(func(tx *store.Tx) error {
		for _, name := range args.Hosts {
			host, _ := store.Hosts.Get(tx, store.Key(env.Name, name))
			leaving[name] = host.Leaving
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = s.Clusters.RunStep(ctx, run, env.Cluster, func(ctx context.Context, c *clusters.Cluster) error {
		return s.withdraw(ctx, c, env, leaving)
	})
	if err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		for name, isWithdrawn := range leaving {
			if host, _ := store.Hosts.Get(tx, store.Key(env.Name, name)); host.Leaving && isWithdrawn {
				forget(tx, env, host)
			}
		}
		return nil
	})
}

// withdraw takes names out of a cluster. Any that the environment has asked for again by then is struck from leaving.
func (s *Service) withdraw(ctx context.Context, c *clusters.Cluster, env store.Env, leaving map[string]bool) error {
	policy, err := isolation.PolicyOf(s.Domains, env)
	if err != nil {
		return err
	}
	for _, name := range policy.ProvedHosts {
		delete(leaving, name)
	}
	objects, err := c.Tenancy.Isolation(ctx, clusters.EnvNamespace(env), policy)
	if err != nil {
		return err
	}
	built, err := objects.Apply(ctx, env.Isolation)
	if err != nil {
		return err
	}
	if err := target.EditEnv(s.Store, env, func(env *store.Env) { env.Isolation = built }); err != nil {
		return err
	}
	return c.Ingress.Withdraw(ctx, clusters.EnvNamespace(env), func(name string) bool { return leaving[name] })
}
