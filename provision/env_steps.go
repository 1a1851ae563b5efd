package provision

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"dodo/apps/builtin/vpn"
	"dodo/deploy/apply"
	"dodo/deploy/tenancy"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// The steps that build an environment and take it down.
const (
	createRepoStep  task.Kind[envRef]      = "env.create-repository"
	firstCommitStep task.Kind[firstCommit] = "env.first-commit"
	zoneKeyStep     task.Kind[envRef]      = "env.zone-key"
	publishZoneStep task.Kind[envRef]      = "env.publish-zone"
	wallsStep       task.Kind[envRef]      = "env.walls"
	issueStep       task.Kind[envRef]      = "env.issue-certificate"
	deliverStep     task.Kind[envRef]      = "env.deliver-certificate"
	signInStep      task.Kind[envRef]      = "env.sign-in"
	networkStep     task.Kind[envRef]      = "env.private-network"
	activateStep    task.Kind[envRef]      = "env.activate"

	deleteNamespaceStep task.Kind[envRef] = "env.delete-namespace"
	deleteZoneStep      task.Kind[envRef] = "env.delete-zone"
	deleteRepoStep      task.Kind[envRef] = "env.delete-repository"
	releaseStep         task.Kind[envRef] = "env.release"
)

func (s *Service) handleEnvSteps() {
	handleFor(s, createRepoStep, s.createRepo)
	handleFor(s, zoneKeyStep, s.generateZoneKey)
	handleFor(s, publishZoneStep, s.publishZone)
	handleFor(s, wallsStep, s.buildWalls)
	handleFor(s, issueStep, s.issueCertificate)
	handleFor(s, deliverStep, s.deliverCertificate)
	handleFor(s, signInStep, s.setUpSignIn)
	handleFor(s, networkStep, s.setUpNetwork)
	handleFor(s, activateStep, s.activate)
	handleFor(s, repairEnvStep, s.repairEnv)
	awaitDelegationStep.Handle(s.engine, s.awaitDelegation)
	orderStep.Handle(s.engine, s.order)
	firstCommitStep.Handle(s.engine, s.commitFirst)

	handleUnlessGone(s, deleteNamespaceStep, s.deleteNamespace)
	handleUnlessGone(s, deleteZoneStep, s.deleteZone)
	handleUnlessGone(s, deleteRepoStep, s.deleteRepo)
	handleUnlessGone(s, releaseStep, s.release)
}

// envRef names an environment in a stored task.
type envRef struct {
	Env string `json:"env"`
	ID  string `json:"id"`
}

func refTo(env store.Env) envRef { return envRef{env.Name, env.ID} }

func envClaim(env store.Env) string { return "env/" + env.ID }

var errEnvGone = errors.New("the environment was deleted")

func (s *Service) loadEnv(ref envRef) (store.Env, error) {
	env, _, err := store.Envs.Read(s.store, ref.Env)
	if err == nil && env.ID != ref.ID {
		err = errEnvGone
	}
	return env, err
}

func (s *Service) editEnv(env store.Env, edit func(*store.Env)) error {
	return s.store.Update(func(tx *store.Tx) error {
		store.Envs.Edit(tx, env.Name, edit)
		return nil
	})
}

type envStep func(context.Context, *task.Run, store.Env) error

// handleFor gives a step its environment as it is when the step runs.
func handleFor(s *Service, kind task.Kind[envRef], step envStep) {
	kind.Handle(s.engine, func(ctx context.Context, run *task.Run, ref envRef) error {
		env, err := s.loadEnv(ref)
		if err != nil {
			return err
		}
		return step(ctx, run, env)
	})
}

// handleUnlessGone is handleFor for a step that is done if the environment is gone.
func handleUnlessGone(s *Service, kind task.Kind[envRef], step envStep) {
	kind.Handle(s.engine, func(ctx context.Context, run *task.Run, ref envRef) error {
		env, err := s.loadEnv(ref)
		if errors.Is(err, errEnvGone) {
			return nil
		} else if err != nil {
			return err
		}
		return step(ctx, run, env)
	})
}

func (s *Service) createRepo(_ context.Context, _ *task.Run, env store.Env) error {
	// A second run must not take a repository with a damaged main for a half-made one.
	if env.Revision != "" {
		return nil
	}
	return s.repos.Get(env.Name).Init()
}

type firstCommit struct {
	envRef
	Email string `json:"email,omitempty"`
}

func (s *Service) commitFirst(ctx context.Context, run *task.Run, args firstCommit) error {
	env, err := s.loadEnv(args.envRef)
	if err != nil || env.Revision != "" {
		return err
	}
	r := s.repos.Get(env.Name)
	unlock, err := r.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	head, err := r.Head()
	if err == nil && head == "" {
		var tree *repo.Tree
		if tree, err = s.firstTree(r, env, args.Email); err == nil {
			head, err = r.Commit(tree, s.author(run.Author), "Create environment "+env.Name)
		}
	}
	if err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Tx) error {
		store.Envs.Edit(tx, env.Name, func(env *store.Env) { env.Revision = head })
		store.Outcomes.Put(tx, store.Key(env.Name, head), store.Outcome{User: run.Author, Job: run.JobID})
		return nil
	})
}

func (s *Service) author(user string) repo.Author {
	// A member is NAME@ENV.
	if strings.Contains(user, "@") {
		return repo.Author{Name: user, Email: user + "." + s.config.BaseDomain}
	}
	return repo.Author{Name: user, Email: user + "@" + s.config.BaseDomain}
}

func (s *Service) generateZoneKey(_ context.Context, _ *task.Run, env store.Env) (err error) {
	for _, domain := range env.Domains() {
		err = errors.Join(err, s.zones.GenerateKey(domain))
	}
	return err
}

func (s *Service) publishZone(_ context.Context, _ *task.Run, env store.Env) error {
	return s.store.Update(func(tx *store.Tx) error {
		// An environment that holds the base domain must now keep off these names.
		if base, ok := store.EnvOfDomain(tx, s.config.BaseDomain); ok && s.cluster(base.Cluster) != nil {
			s.cluster(base.Cluster).patrol.mark(base.Name)
		}
		s.zones.Defer(tx, s.config.BaseDomain)
		return s.publishDomains(tx, env.Domains()...)
	})
}

func (s *Service) walls(ctx context.Context, c *cluster, env store.Env) (apply.Set, error) {
	w := tenancy.Policy{Domains: env.Domains(), Portal: env.Portal(), Quota: env.Quota}
	var err error
	if w.ForeignHosts, err = s.foreignDomains(w.Domains); err != nil {
		return apply.Set{}, err
	}
	return c.Tenancy.Isolation(ctx, siteOf(env).space(), w)
}

func (s *Service) buildWalls(ctx context.Context, run *task.Run, env store.Env) error {
	return s.onCluster(ctx, run, siteOf(env), func(ctx context.Context, c *cluster) error {
		space := siteOf(env).space()
		if err := c.Tenancy.ClaimNamespace(ctx, space, env.Isolation, run.Await); err != nil {
			return err
		}
		set, err := s.walls(ctx, c, env)
		if err != nil {
			return err
		}
		built, err := set.Apply(ctx, env.Isolation)
		if err != nil {
			return err
		}
		return s.editEnv(env, func(env *store.Env) { env.Isolation = built })
	})
}

// setUpSignIn only comes early: an environment without the secret gets it at first use.
func (s *Service) setUpSignIn(_ context.Context, _ *task.Run, env store.Env) error {
	_, err := s.signIn.SetUp(env)
	return err
}

// setUpNetwork has nothing to start, as one WireGuard peer serves every range that is reserved.
func (s *Service) setUpNetwork(_ context.Context, run *task.Run, env store.Env) error {
	holder, _, err := store.Ranges.Read(s.store, env.Range.String())
	if err == nil && holder != env.Name {
		return fmt.Errorf("the range %s is not reserved for %s; delete it and create it again", env.Range, env.Name)
	}
	run.Note(fmt.Sprintf("dodo is at %s, through %s", vpn.Gateway(env), s.endpoint()))
	return err
}

func (s *Service) activate(_ context.Context, _ *task.Run, env store.Env) error {
	return s.editEnv(env, func(env *store.Env) {
		if env.State != store.EnvDeleting {
			env.State = store.EnvReady
		}
	})
}
