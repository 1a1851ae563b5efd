package envs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"dodo/apps"
	"dodo/deploy/kube"
	"dodo/deploy/tenancy"
	"dodo/provision/authz"
	"dodo/provision/certificates"
	"dodo/provision/domains"
	"dodo/provision/isolation"
	"dodo/provision/jobs"
	"dodo/provision/people"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

// Create asks for an environment. All of it may be left out.
type Create struct {
	Name, Domain, Email, Cluster, Owner string
	Timeout                             time.Duration
}

func createTasks(env store.Env, email string) *task.Task {
	ref := target.RefTo(env)
	return task.Sequence("Create environment "+env.Name,
		&task.Task{
			Title: "Reserve name, domain and address range", State: task.Done,
			Note: fmt.Sprintf("%s, %s", env.Domain, env.Range),
		},
		task.Sequence("Configure Git repository",
			createRepoStep.Step("Create the repository", ref),
			firstCommitStep.Step("Commit the first configuration", firstCommit{ref, email}),
		),
		task.Sequence("Configure DNS", zoneTasks(env)...),
		task.Together("Set up core services",
			isolation.BuildTask(env),
			certificates.IssueTask(env),
			signInStep.Step("Set up sign-in", ref),
			networkStep.Step("Open the private network", ref),
		),
		certificates.DeliverTask(env),
		activateStep.Step("Activate", ref),
	).Claiming(task.Claim{Key: target.EnvClaim(env.ID)})
}

func zoneTasks(env store.Env) []*task.Task {
	return []*task.Task{
		domains.KeyStep.Step("Generate the DNSSEC key", target.RefTo(env)),
		publishZoneStep.Step("Publish the zone", target.RefTo(env)),
	}
}

// Create reserves an environment and starts the job that builds it.
func (s *Service) Create(ctx context.Context, actor *authz.Actor, req Create) (job jobs.Job, err error) {
	req, err = s.checkRequest(ctx, req)
	if err != nil {
		return job, err
	}
	err = actor.Update(func(tx *store.Tx) error {
		env, err := s.reserve(tx, actor, req)
		if err != nil {
			return err
		}
		actor.About(target.RefTo(env))
		if err := s.Jobs.CheckBacklog(actor); err != nil {
			return err
		}
		// The name is free, so a folder that has it is somebody else's.
		if err := s.Repos.Get(env.Name).MoveAside(); err != nil {
			return err
		}
		job = s.Jobs.SubmitFor(tx, actor, jobs.Request{
			Target: target.OfEnv(env), Tasks: createTasks(env, req.Email), Timeout: req.Timeout,
		})
		env.Job = job.ID
		store.Envs.Put(tx, env.Name, env)
		s.Rights.RecheckAfter(tx)
		job.Welcome, err = people.WelcomeOwner(tx, env, req.Email)
		return err
	})
	return job, err
}

// checkRequest returns the request with its domain normalized and its cluster chosen.
func (s *Service) checkRequest(ctx context.Context, req Create) (_ Create, err error) {
	if req.Name != "" {
		if err := apps.CheckName("environment", req.Name); err != nil {
			return req, err
		}
	}
	if req.Domain != "" {
		req.Domain, err = domains.Normalize(req.Domain)
		if err != nil {
			return req, err
		}
	}
	if err := domains.CheckEmail(req.Email); err != nil {
		return req, err
	}
	isNew := false
	err = s.Store.View(func(tx *store.Tx) (err error) {
		isNew = req.Name != "" && !store.Envs.Has(tx, req.Name)
		req.Cluster, err = s.Clusters.Choose(tx, req.Cluster)
		return err
	})
	if err != nil || !isNew {
		return req, err
	}
	return req, s.checkNamespace(ctx, req)
}

// checkNamespace refuses a name whose namespace is somebody else's. The job checks again, in case the cluster cannot
// be asked now.
func (s *Service) checkNamespace(ctx context.Context, req Create) error {
	c := s.Clusters.Get(req.Cluster)
	if c == nil {
		return nil
	}
	err := c.Kube.BestEffort(ctx, func(ctx context.Context) error {
		return c.Tenancy.CheckNamespace(ctx, kube.Namespace{Env: req.Name, ID: "new"})
	})
	if errors.Is(err, tenancy.ErrForeignNamespace) {
		return errs.Exists.Errorf("%w", err).Hint("choose another name, or have the namespace removed")
	}
	return nil
}
