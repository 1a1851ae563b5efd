package jobs

import (
	"context"
	"errors"
	"slices"

	"dodo/provision/authz"
	"dodo/provision/redact"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// roleIn is what the actor may do with a job. The jobs of a deleted environment stay visible to whoever started them.
func roleIn(tx *store.Tx, actor *authz.Actor, job task.Job) store.Role {
	env, _ := store.Envs.Get(tx, job.Subject)
	if env.ID == job.Scope && job.ID != "" {
		actor = forJob(actor, env, job)
		role := actor.Role(tx, env.Name)
		// A change that has found nothing to do is about no app.
		if role == "" && job.Kind == "" && len(job.Tasks) == 0 && !actor.IsMember() &&
			actor.Did(job.Author, job.Created) {
			return store.Read
		}
		// Someone with no access must not find its name in their own audit entry.
		if role != "" {
			actor.About(target.RefTo(env))
			actor.RelyOnRole(env, store.Read)
		}
		if role.Includes(store.Logs) {
			actor.RelyOnRole(env, store.Logs)
		}
		return role
	}
	if actor.NeedAdminIn(tx) == nil {
		return store.Admin
	}
	if !actor.IsMember() && actor.Did(job.Author, job.Created) {
		return store.Read
	}
	return ""
}

// forJob gives an actor the rights that they have for a job's app.
func forJob(actor *authz.Actor, env store.Env, job task.Job) *authz.Actor {
	return actor.ForApp(target.OfEnv(env).Ref().AppOfJob(job))
}

// find returns a job that the actor may see, and their role there.
func (s *Service) find(actor *authz.Actor, id string) (job task.Job, role store.Role, err error) {
	job, err = s.Engine.Get(id)
	if err != nil && !errors.Is(err, task.ErrNotFound) {
		return job, role, err
	}
	err = s.Store.View(func(tx *store.Tx) error {
		role = roleIn(tx, actor, job)
		if job.ID == "" || role == "" {
			return errs.NotFound.Errorf("there is no job %q", text.Shorten(id, 30)).
				Hint("list yours with: ssh dodo job list")
		}
		return nil
	})
	return job, role, err
}

// Get returns one job.
func (s *Service) Get(actor *authz.Actor, id string) (Job, error) {
	job, role, err := s.find(actor, id)
	if err != nil {
		return Job{}, err
	}
	return View(job, role), nil
}

// Follow calls show with a job at each change, and returns it as it was last shown.
func (s *Service) Follow(ctx context.Context, actor *authz.Actor, id string, show func(Job)) (Job, error) {
	job, role, err := s.find(actor, id)
	if err != nil {
		return Job{}, err
	}
	newOutput := s.Engine.OutputReader(job.ID)
	job, err = s.Engine.Follow(ctx, job.ID, func(job task.Job) bool {
		view := View(job, role)
		if role.Includes(store.Logs) {
			view.Output = newOutput()
		}
		show(view)
		return true
	})
	return View(job, role), err
}

// List returns the latest jobs of one environment, or of all that the actor may see.
func (s *Service) List(actor *authz.Actor, envName string, limit int) ([]Job, error) {
	roles, err := s.visibleScopes(actor, envName)
	if err != nil {
		return nil, err
	}
	list := []Job{}
	for scope, role := range roles {
		found, err := s.Engine.List(scope, limit)
		if err != nil {
			return nil, err
		}
		for _, job := range found {
			list = append(list, View(job, role))
		}
	}
	slices.SortStableFunc(list, func(a, b Job) int { return b.Created.Compare(a.Created) })
	return list[:min(len(list), limit)], nil
}

// visibleScopes returns the actor's role in each. The empty scope holds all jobs.
func (s *Service) visibleScopes(actor *authz.Actor, envName string) (map[string]store.Role, error) {
	if envName == "" && actor.Whoami().Admin {
		return map[string]store.Role{"": store.Admin}, nil
	}
	roles := map[string]store.Role{}
	err := s.Store.View(func(tx *store.Tx) error {
		envs, err := actor.ReadableEnvs(tx, envName)
		for _, env := range envs {
			roles[env.ID] = actor.Role(tx, env.Name)
		}
		return err
	})
	return roles, err
}

// Logs returns what has happened in a job.
func (s *Service) Logs(actor *authz.Actor, id string) ([]task.LogLine, error) {
	job, role, err := s.find(actor, id)
	if err != nil {
		return nil, err
	}
	lines, err := s.Engine.Logs(job.ID)
	if err != nil {
		return nil, err
	}
	lines = slices.DeleteFunc(lines, func(line task.LogLine) bool { return line.Output && !role.Includes(store.Logs) })
	for i := range lines {
		lines[i].Text = redact.ForRole(role, lines[i].Text)
	}
	return append([]task.LogLine{}, lines...), nil
}
