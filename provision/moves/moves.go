// Package moves takes a running environment to another cluster, with its data. It copies while the apps run, pauses
// them, copies the rest, starts them at the other end, checks them, and only then switches. One record in the store
// says which side has the routes, and store.Move what may have to be put in order after a failure or a crash.
package moves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"dodo/provision/authz"
	"dodo/provision/certificates"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/isolation"
	"dodo/provision/jobs"
	"dodo/provision/relay"
	"dodo/provision/release"
	"dodo/provision/sleep"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

// DefaultMaxPause leaves a slow app the time to start, and keeps one that never will from holding up the rest for long.
const DefaultMaxPause = 5 * time.Minute

const (
	checkStep   task.Kind[moveArgs]      = "move.check"
	prepareStep task.Kind[moveArgs]      = "move.prepare"
	copyStep    task.Kind[moveArgs]      = "move.copy"
	switchStep  task.Kind[moveArgs]      = "move.switch"
	leaveStep   task.Kind[target.EnvRef] = "move.leave"
	resumeStep  task.Kind[target.EnvRef] = "move.resume"
	discardStep task.Kind[target.EnvRef] = "move.discard"
	cachesStep  task.Kind[target.EnvRef] = "move.await-dns"
	forgetStep  task.Kind[forgetArgs]    = "move.forget"
)

// Service has the command and its steps.
type Service struct {
	Store        *store.Store
	Engine       *task.Engine
	Rights       authz.Rechecker
	Jobs         *jobs.Service
	Clusters     *clusters.Registry
	Domains      *domains.Service
	Relay        *relay.Service
	Isolation    *isolation.Service
	Certificates *certificates.Service
	Releases     *release.Steps
	// Image has rsync.
	Image string
}

// Register says how the package's steps run.
func (s *Service) Register() {
	s.handle(checkStep, (*move).checkInJob)
	s.handle(prepareStep, (*move).prepareInJob)
	s.handle(copyStep, (*move).copyInJob)
	s.handle(switchStep, (*move).switchOver)
	target.HandleEnvStep(s.Engine, s.Store, leaveStep, s.leave)
	target.HandleEnvStep(s.Engine, s.Store, resumeStep, s.resume)
	target.HandleEnvStep(s.Engine, s.Store, discardStep, s.discard)
	target.HandleEnvStep(s.Engine, s.Store, cachesStep, s.awaitCaches)
	forgetStep.Handle(s.Engine, s.forget)
	s.Engine.OnEnd(s.jobEnded)
}

type moveArgs struct {
	target.EnvRef
	From     string        `json:"from"`
	To       string        `json:"to"`
	MaxPause time.Duration `json:"maxPause"`
	// Back copies nothing, and starts the apps on the data that To has kept. With Alone, From is not asked at all.
	Back  bool `json:"back,omitempty"`
	Alone bool `json:"alone,omitempty"`
}

// moveClaim is held by all jobs that work on an environment's second cluster.
func moveClaim(env store.Env) task.Claim { return task.Claim{Key: "move/" + env.ID} }

// commandClaim also ends a tidying-up that waits for a cluster, and the right to retry an earlier move.
func commandClaim(env store.Env) task.Claim {
	return task.Claim{Key: moveClaim(env).Key, Supersede: true}
}

// moveTasks hold the whole environment, so that what they have copied stays what runs.
func moveTasks(tx *store.Tx, env store.Env, args moveArgs) *task.Task {
	at := target.OfEnv(env)
	root := task.Sequence(fmt.Sprintf("Move %s to %s", env.Name, args.To), checkStep.Step("Check room and quota", args))
	for _, app := range target.Apps(tx, at) {
		if app.InForce().SleepAfter != 0 && !args.Back {
			root.Tasks = append(root.Tasks, sleep.WakeStep(at, app.Name))
		}
	}
	root.Tasks = append(root.Tasks, prepareStep.Step("Install the apps there, stopped, and fetch their images", args))
	title := "Pause, start on the kept data, check and switch"
	if !args.Back {
		root.Tasks = append(root.Tasks, copyStep.Step("Copy the data while the apps run", args))
		title = "Pause, copy the rest, start, check and switch"
	}
	root.Tasks = append(root.Tasks, switchStep.Step(title, args))
	if !args.Alone {
		root.Tasks = append(root.Tasks, leaveStep.Step("Have "+args.From+" forward its visitors", args.EnvRef))
	}
	return root.Claiming(task.Claim{Key: target.EnvClaim(env.ID)}, target.IsolationClaim(env), commandClaim(env))
}

// Request asks for a move: to a Cluster or, with Back, to the one before, as that has kept the environment.
type Request struct {
	Env, Cluster      string
	Back, Force       bool
	MaxPause, Timeout time.Duration
}

// Move checks that an environment fits another cluster, and starts the job that takes it there.
func (s *Service) Move(ctx context.Context, actor *authz.Actor, req Request) (job jobs.Job, err error) {
	var m *move
	err = actor.ViewEnv(req.Env, store.Admin, func(tx *store.Tx, env store.Env) error {
		args, err := s.plan(tx, actor, env, req)
		m = s.newMove(nil, env, args)
		return err
	})
	if err != nil {
		return job, err
	}
	if err := m.checkNow(ctx); err != nil {
		return job, err
	}
	err = actor.UpdateEnv(req.Env, store.Admin, func(tx *store.Tx, env store.Env) error {
		req.Cluster = m.To
		args, err := s.plan(tx, actor, env, req)
		if err := errors.Join(err, s.Jobs.CheckBacklog(actor)); err != nil {
			return err
		}
		tasks := moveTasks(tx, env, args)
		job = s.Jobs.SubmitFor(tx, actor, jobs.Request{Target: target.OfEnv(env), Tasks: tasks, Timeout: req.Timeout})
		if env.Move.Cluster == "" {
			env.Move.Cluster, env.Move.Since = args.To, time.Now().UTC()
		}
		env.Move.Job = job.ID
		store.Envs.Put(tx, env.Name, env)
		return nil
	})
	return job, err
}

// plan refuses what the store alone shows to be wrong.
func (s *Service) plan(tx *store.Tx, actor *authz.Actor, env store.Env, req Request) (args moveArgs, err error) {
	args = moveArgs{
		EnvRef: target.RefTo(env), From: env.Cluster, Back: req.Back, MaxPause: cmp.Or(req.MaxPause, DefaultMaxPause),
	}
	if err := s.checkIdle(env); err != nil {
		return args, err
	}
	if id, isEnding := s.endingJob(env); isEnding {
		return args, errs.Conflict.Errorf("the copy of %s on %s is being deleted", env.Name, env.Move.Cluster).
			Hint("wait for that with: ssh dodo job status %s --follow", id)
	}
	if req.Back {
		args.To, args.Alone = env.Move.Cluster, req.Force
		return args, s.checkBack(tx, actor, env, req.Force)
	}
	if args.To, err = s.Clusters.Choose(tx, req.Cluster); err != nil {
		return args, err
	}
	switch other := env.Move.Cluster; {
	case args.To == env.Cluster:
		return args, errs.Conflict.Errorf("%s is on %s already", env.Name, args.To).Hint("name another cluster")
	case other != "" && other != args.To:
		return args, errs.Conflict.Errorf("%s has a copy of %s, and there can be only one", other, env.Name).
			Hint("delete that first with: %s", EndCommand(env))
	}
	return args, nil
}

func (s *Service) checkIdle(env store.Env) error {
	switch {
	case env.State != store.EnvReady:
		return cmp.Or(target.CheckChangeable(env), target.NotYet(env, "apps to move"))
	case env.Cluster == "":
		return errs.Conflict.Errorf("%s is on no cluster yet", env.Name).Hint("it goes to the first one that is added")
	case s.Engine.IsUnfinished(env.Move.Job):
		return errs.Conflict.Errorf("job %s is at work on the move of %s", env.Move.Job, env.Name).
			Hint("wait for it, or end it with: ssh dodo job cancel %s", env.Move.Job)
	}
	return nil
}

func (s *Service) checkBack(tx *store.Tx, actor *authz.Actor, env store.Env, force bool) error {
	switch own := s.Clusters.Get(env.Cluster); {
	case !env.Move.HasLeft():
		return errs.Conflict.Errorf("no other cluster keeps the data of %s", env.Name).
			Hint("to move it with its data, give --cluster")
	case env.Move.Overwritten:
		return errs.Conflict.Errorf("the data that %s has kept is no longer whole", env.Move.Cluster).
			Hint("copy today's there with: ssh dodo env move %s --cluster %s", env.Name, env.Move.Cluster)
	case !force:
		return nil
	case own != nil && own.Kube.Unreachable() == nil:
		return errs.Conflict.Errorf("--force is for a cluster that is unreachable, which %s is not", env.Cluster).
			Hint("leave it out")
	}
	return actor.NeedAdminIn(tx)
}

// EndCommand is the one that deletes an environment's copy in a second cluster.
func EndCommand(env store.Env) string {
	if env.Move.HasLeft() {
		return "ssh dodo env move " + env.Name + " --confirm " + env.Name
	}
	return "ssh dodo env move " + env.Name + " --abandon"
}
