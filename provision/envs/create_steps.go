package envs

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"dodo/apps/builtin/vpn"
	"dodo/provision/change"
	"dodo/provision/domains"
	"dodo/provision/plan"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/yamldoc"
)

const (
	createRepoStep  task.Kind[target.EnvRef] = "env.create-repository"
	firstCommitStep task.Kind[firstCommit]   = "env.first-commit"
	publishZoneStep task.Kind[target.EnvRef] = "env.publish-zone"
	signInStep      task.Kind[target.EnvRef] = "env.sign-in"
	networkStep     task.Kind[target.EnvRef] = "env.private-network"
	activateStep    task.Kind[target.EnvRef] = "env.activate"
)

type firstCommit struct {
	target.EnvRef
	Email string `json:"email,omitempty"`
}

//go:embed readme.md
var readme string

const firstSettings = `# The domain is shown for reference. A push cannot change it.
domain: %s

# Who to contact about this environment.
email:

# Whether changes made to the cluster by hand are undone: on or paused.
repair: "on"
`

const firstZone = "; Your own records in %s. dodo adds the name servers, the apps' addresses and DNSSEC.\n"

func (s *Service) createRepo(_ context.Context, _ *task.Run, env store.Env) error {
	// A second run must not take a repository with a damaged main for a half-made one.
	if env.Revision != "" {
		return nil
	}
	return s.Repos.Get(env.Name).Init()
}

func (s *Service) commitFirst(ctx context.Context, run *task.Run, args firstCommit) error {
	env, err := target.LoadEnv(s.Store, args.EnvRef)
	if err != nil || env.Revision != "" {
		return err
	}
	r := s.Repos.Get(env.Name)
	unlock, err := r.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	head, err := r.Head()
	if err != nil {
		return err
	}
	if head == "" {
		tree, err := s.firstTree(r, env, args.Email)
		if err != nil {
			return err
		}
		head, err = r.Commit(tree, s.Changes.Author(run.Author), "Create environment "+env.Name)
		if err != nil {
			return err
		}
	}
	return s.Store.Update(func(tx *store.Tx) error {
		change.RecordCommit(tx, target.OfEnv(env), head, store.Outcome{User: run.Author, Job: run.JobID})
		return nil
	})
}

// firstTree is what a new environment's repository holds.
func (s *Service) firstTree(r *repo.Repo, env store.Env, email string) (*repo.Tree, error) {
	tree, err := r.At("")
	if err != nil {
		return nil, err
	}
	v, err := secretfile.Open(s.Store, target.OfEnv(env))
	if err != nil {
		return nil, err
	}
	v.WriteRecipient(tree)
	tree.Write(domains.ZonePath, fmt.Appendf(nil, firstZone, env.Domain))
	tree.Write("README.md", []byte(strings.NewReplacer("$ENV", env.Name, "$DOMAIN", env.Domain).Replace(readme)))
	doc, err := yamldoc.Parse(plan.SettingsPath, fmt.Appendf(nil, firstSettings, env.Domain))
	if err != nil {
		return nil, err
	}
	if err := doc.Set([]string{"email"}, email); err != nil {
		return nil, err
	}
	return tree, change.WriteDoc(tree, plan.SettingsPath, doc)
}

func (s *Service) publishZone(_ context.Context, _ *task.Run, env store.Env) error {
	return s.Store.Update(func(tx *store.Tx) error {
		// An environment that holds the base domain must now keep off these names.
		if base, ok := store.EnvOfDomain(tx, s.Domains.Base); ok {
			s.Clusters.CheckForDrift(base.Cluster, base.Name)
		}
		for _, domain := range env.Domains() {
			tx.AfterCommit(func() { s.Domains.LookAt(domain) })
		}
		s.Domains.Publish(tx, env.Domains()...)
		return nil
	})
}

// setUpSignIn only comes early: an environment without the secret gets it at first use.
func (s *Service) setUpSignIn(_ context.Context, _ *task.Run, env store.Env) error {
	_, err := s.SignIn.SetUp(env)
	return err
}

// checkNetwork has nothing to start, as one WireGuard peer serves every range that is reserved.
func (s *Service) checkNetwork(_ context.Context, run *task.Run, env store.Env) error {
	holder, _, err := store.Ranges.Read(s.Store, env.Range.String())
	if err != nil {
		return err
	}
	if holder != env.Name {
		return errs.Conflict.Errorf("the range %s is not reserved for %s", env.Range, env.Name).
			Hint("delete it and create it again")
	}
	run.Note(fmt.Sprintf("dodo is at %s, through %s", vpn.Gateway(env), s.VPNEndpoint))
	return nil
}

func (s *Service) activate(_ context.Context, _ *task.Run, env store.Env) error {
	return target.EditEnv(s.Store, env, func(env *store.Env) {
		if env.State != store.EnvDeleting {
			env.State = store.EnvReady
		}
	})
}
