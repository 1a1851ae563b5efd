package offsite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dodo/apps"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/provision/snapshots"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	runStep    task.Kind[work] = "backup.run"
	verifyStep task.Kind[work] = "backup.verify"
	pruneStep  task.Kind[work] = "backup.prune"
)

// work is what one step does in one target.
type work struct {
	To snapshots.Ref `json:"to"`
	// Env is empty for all that one of the server's targets covers, and App for all of an environment's apps.
	Env target.EnvRef `json:"env,omitzero"`
	App string        `json:"app,omitempty"`
	// Since is when it was asked for, or was due.
	Since time.Time `json:"since"`
}

// Register says how the package's steps run.
func (s *Service) Register() {
	runStep.Handle(s.Engine, s.backUp)
	verifyStep.Handle(s.Engine, s.verify)
	pruneStep.Handle(s.Engine, s.prune)
}

// claimOf keeps two jobs of one owner from working in a target at once.
func claimOf(t snapshots.Target, env store.Env) string {
	return store.Key("backups", snapshots.ScopeOf(env), t.ID)
}

var titles = map[task.Kind[work]]struct{ job, step string }{
	runStep:    {"Back up %s", "Copy to %s"},
	verifyStep: {"Verify the backups of %s", "Read back all data in %s"},
	pruneStep:  {"Prune the backups of %s", "Delete what %s no longer keeps"},
}

// request is a job with a step for each target, so that one which is down holds up no other.
func request(
	tx *store.Tx, kind task.Kind[work], env store.Env, app string, since time.Time, targets ...snapshots.Target,
) jobs.Request {
	var at target.Target = target.OfEnv(env)
	if env.ID == "" {
		at = target.LoadInfra(tx, "")
	}
	what := cmp.Or(env.Name, "the server and its apps")
	if app != "" {
		what = store.Key(env.Name, app)
	}
	root := task.Together(fmt.Sprintf(titles[kind].job, what))
	for _, t := range targets {
		step := kind.Step(fmt.Sprintf(titles[kind].step, t.Name), work{t.Ref, target.RefTo(env), app, since})
		root.Tasks = append(root.Tasks, step.Claiming(task.Claim{Key: claimOf(t, env)}))
	}
	return jobs.Request{Target: at, Tasks: root}
}

// Request names what a command works on. With no Env, that is the server and all environments in the server's targets.
type Request struct {
	Env, App, Target string
	Timeout          time.Duration
}

// Run starts a backup.
func (s *Service) Run(actor *authz.Actor, req Request) (jobs.Job, error) {
	return s.start(actor, runStep, store.Write, req)
}

// Verify starts a job that reads all data back.
func (s *Service) Verify(actor *authz.Actor, req Request) (jobs.Job, error) {
	return s.start(actor, verifyStep, store.Admin, req)
}

// Prune starts a job that deletes the backups which are no longer kept, and frees their room.
func (s *Service) Prune(actor *authz.Actor, req Request) (jobs.Job, error) {
	return s.start(actor, pruneStep, store.Admin, req)
}

func (s *Service) start(
	actor *authz.Actor, kind task.Kind[work], need store.Role, req Request,
) (job jobs.Job, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		env, err := ownerIn(tx, actor, req.Env, need)
		if err != nil {
			return err
		}
		targets, err := snapshots.Named(tx, env, req.Target)
		if err != nil {
			return err
		}
		if err := errors.Join(s.Jobs.CheckBacklog(actor), checkApp(tx, env, req.App)); err != nil {
			return err
		}
		tasks := request(tx, kind, env, req.App, time.Now().UTC(), targets...)
		if _, err := tasks.Target.Reload(tx); err != nil {
			return err
		}
		tasks.Timeout = req.Timeout
		job = s.Jobs.SubmitFor(tx, actor, tasks)
		return nil
	})
	return job, err
}

func checkApp(tx *store.Tx, env store.Env, app string) error {
	if app == "" {
		return nil
	}
	record, err := target.FindApp(tx, target.OfEnv(env), app)
	if err == nil && !isBackedUp(env, record) {
		return errs.Conflict.Errorf("%s has nothing to back up, as it is a preview or has never run", app).
			Hint("see it with: ssh dodo app status %s %s", env.Name, app)
	}
	return err
}

// isBackedUp holds too for an app that has lost its data, so that its backup fails and says so.
func isBackedUp(env store.Env, record store.App) bool {
	hasRun := record.Applied.Hash != "" || !record.DataAllows(store.DataRun)
	return env.Cluster != "" && hasRun && record.Desired.Hash != "" && apps.OwnerOf(record.Name) == record.Name
}

// step is one at work.
type step struct {
	*Service
	work
	run *task.Run
	to  snapshots.Target
	// envs are those whose repositories it works on.
	envs []store.Env
}

// begin gives back the step's worker, as it mostly waits, and as the jobs that it starts need workers too.
func (s *Service) begin(run *task.Run, w work) (*step, error) {
	run.Await("", false)
	to, err := w.To.Load(s.Store)
	if err != nil {
		return nil, err
	}
	st := &step{Service: s, work: w, run: run, to: to}
	if w.Env.ID != "" {
		env, err := target.LoadEnv(s.Store, w.Env)
		st.envs = []store.Env{env}
		return st, err
	}
	st.envs, err = target.AllEnvs(s.Store)
	st.envs = slices.DeleteFunc(st.envs, func(env store.Env) bool { return target.CheckChangeable(env) != nil })
	return st, err
}

// isWhole reports whether the step covers the server too.
func (st *step) isWhole() bool { return st.Env.ID == "" }

// write does work on an environment's repository, or on the server's.
func (st *step) write(ctx context.Context, env store.Env, work func(*snapshots.Repository) error) error {
	repository, err := st.Snapshots.Write(ctx, st.to, env)
	if err != nil {
		return err
	}
	defer repository.Close()
	for _, remark := range repository.Remarks {
		st.run.Print(remark)
	}
	return work(repository)
}

// inUse lists the owners of the repositories that the step covers and that have been made, the server first.
func (st *step) inUse() (owners []store.Env, err error) {
	if st.isWhole() {
		owners = []store.Env{{}}
	}
	err = st.Store.View(func(tx *store.Tx) error {
		for _, env := range st.envs {
			if snapshots.IsInUse(tx, st.to, env) {
				owners = append(owners, env)
			}
		}
		return nil
	})
	return owners, err
}

func nameOf(owner store.Env) string { return cmp.Or(owner.Name, "the server") }

// problemOf is what is kept of an error. It is shown to more people than the job is.
func problemOf(err error) string {
	if err == nil {
		return ""
	}
	return text.Shorten(text.FirstLine(err.Error()), 400)
}
