package provision

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/deploy/kube"
	"dodo/deploy/tenancy"
	"dodo/provision/task"
	"dodo/store"
)

// NewEnv asks for an environment. All of it may be left out.
type NewEnv struct {
	Name, Domain, Email, Cluster, Owner string
	Timeout                             time.Duration
}

func createTree(env store.Env, first firstCommit) *task.Task {
	ref := refTo(env)
	reserved := &task.Task{Title: "Reserve name, domain and address range", State: task.Done, Note: fmt.Sprintf("%s, %s", env.Domain, env.Range)}
	return task.Sequence("Create environment "+env.Name,
		reserved,
		task.Sequence("Configure Git repository",
			createRepoStep.Step("Create the repository", ref),
			firstCommitStep.Step("Commit the first configuration", first),
		),
		task.Sequence("Configure DNS",
			zoneKeyStep.Step("Generate the DNSSEC key", ref),
			publishZoneStep.Step("Publish the zone", ref),
		),
		task.Together("Set up core services",
			wallsStep.Step("Create the namespace and its walls", ref),
			issueStep.Step("Issue certificates", ref),
			signInStep.Step("Set up sign-in", ref),
			networkStep.Step("Open the private network", ref),
		),
		deliverStep.Step("Give the ingress its certificate", ref),
		activateStep.Step("Activate", ref),
	).Claiming(task.Claim{Key: envClaim(env)})
}

// CreateEnv reserves an environment and starts the job that builds it.
func (a *Actor) CreateEnv(ctx context.Context, req NewEnv) (job Job, err error) {
	if req, err = a.checkNewEnv(ctx, req); err != nil {
		return job, err
	}
	err = a.update(func(tx *store.Tx) error {
		env, err := a.reserve(tx, req)
		if err != nil {
			return err
		}
		a.about(refTo(env))
		if err := a.checkBacklog(); err != nil {
			return err
		}
		// The name is free, so a folder that has it is somebody else's.
		if err := a.repos.Get(env.Name).MoveAside(); err != nil {
			return err
		}
		job = a.submit(tx, env, createTree(env, firstCommit{refTo(env), req.Email}), req.Timeout)
		env.Job = job.ID
		a.rightsChanged(tx)
		store.Envs.Put(tx, env.Name, env)
		job.Welcome, err = auth.NewLink(tx, env, store.Link{
			Member: store.Member{Name: env.Owner, User: env.Owner, Email: strings.ToLower(req.Email)}, By: env.Owner, Expires: time.Now().UTC().Add(auth.LinkLife),
		})
		return err
	})
	return job, err
}

func (a *Actor) checkNewEnv(ctx context.Context, req NewEnv) (_ NewEnv, err error) {
	if req.Name != "" {
		err = apps.CheckName("environment", req.Name)
	}
	if err == nil && req.Domain != "" {
		req.Domain, err = normalizeDomain(req.Domain)
	}
	if err == nil {
		err = CheckEmail(req.Email)
	}
	if err == nil {
		err = a.store.View(func(tx *store.Tx) (err error) {
			req.Cluster, err = a.chooseCluster(tx, req.Cluster)
			return err
		})
	}
	if c := a.cluster(req.Cluster); err == nil && c != nil && req.Name != "" && !a.envExists(req.Name) {
		// The job checks again, in case the cluster cannot be asked now.
		space := kube.Namespace{Env: req.Name, ID: "new"}
		if err := c.Kube.BestEffort(ctx, func(ctx context.Context) error { return c.Tenancy.CheckNamespace(ctx, space) }); errors.Is(err, tenancy.ErrForeignNamespace) {
			return req, fmt.Errorf("%w; choose another name, or have the namespace removed", err)
		}
	}
	return req, err
}

func (s *Service) envExists(name string) bool {
	_, ok, _ := store.Envs.Read(s.store, name) // reserve reports a failing store
	return ok
}

// reserve takes the name, domain and address range, all or none.
func (a *Actor) reserve(tx *store.Tx, req NewEnv) (env store.Env, err error) {
	env = store.Env{
		ID: strings.ToLower(rand.Text()[:10]), Name: req.Name, Owner: cmp.Or(req.Owner, a.user.Name), Cluster: req.Cluster,
		State: store.EnvCreating, Created: time.Now().UTC(),
	}
	// The cluster may have come or gone since it was chosen.
	if env.Cluster, err = a.chooseCluster(tx, env.Cluster); err != nil {
		return env, err
	}
	if env.Name == "" {
		env.Name = a.freeName(tx)
	}
	env.Domain = cmp.Or(req.Domain, env.Name+"."+a.config.BaseDomain)
	if err := a.mayCreate(tx, env); err != nil {
		return env, err
	}
	if store.Envs.Has(tx, env.Name) {
		return env, fmt.Errorf("the name %s is taken; choose another, or leave it out to get a free one", env.Name)
	}
	if err := a.checkDomain(tx, env.Domain, a.user.Admin && env.Owner == a.user.Name); err != nil {
		return env, err
	}
	if env.Range, err = freeRange(tx); err != nil {
		return env, err
	}
	store.Domains.Put(tx, store.DomainKey(env.Domain), env.Name)
	store.Ranges.Put(tx, env.Range.String(), env.Name)
	store.Grants.Put(tx, store.Key(env.Name, env.Owner), store.Admin)
	return env, nil
}
