package provision

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// Task is a task as users see it.
type Task struct {
	Title   string     `json:"title"`
	State   task.State `json:"state"`
	Error   string     `json:"error"`
	Note    string     `json:"note,omitempty"`
	Started time.Time  `json:"started,omitzero"`
	Ended   time.Time  `json:"ended,omitzero"`
	Tasks   []Task     `json:"tasks"`
}

// Job is a job as users see it.
type Job struct {
	ID       string    `json:"id"`
	Env      string    `json:"env"`
	User     string    `json:"user"`
	Revision string    `json:"revision,omitempty"`
	Created  time.Time `json:"created"`
	Task
	// Welcome is the owner's one-time link. Only the caller who creates an environment is given it.
	Welcome string `json:"welcome,omitempty"`
}

// podLogLines are how deploy quotes a pod's log, which readers may not see.
var podLogLines = regexp.MustCompile(`\n  \| .*`)

func censor(role store.Role) func(string) string {
	if role.Includes(store.Write) {
		return func(s string) string { return s }
	}
	return func(s string) string { return podLogLines.ReplaceAllString(s, "") }
}

func jobView(job task.Job, role store.Role) Job {
	return Job{ID: job.ID, Env: job.Subject, User: job.Author, Revision: job.Ref, Created: job.Created, Task: taskView(&job.Task, censor(role))}
}

func taskView(t *task.Task, allowed func(string) string) Task {
	view := Task{Title: t.Title, State: t.State, Error: allowed(t.Error), Note: allowed(t.Note), Started: t.Started, Ended: t.Ended, Tasks: []Task{}}
	for _, child := range t.Tasks {
		view.Tasks = append(view.Tasks, taskView(child, allowed))
	}
	return view
}

// viewerRole is how much the actor sees of an environment that they may read.
func (a *Actor) viewerRole(env string) store.Role {
	if _, err := a.env(env, store.Write); err == nil {
		return store.Write
	}
	return store.Read
}

// jobViewer shows an environment's jobs as far as the actor may see them.
func (a *Actor) jobViewer(env string) func(task.Job) Job {
	role := a.viewerRole(env)
	return func(job task.Job) Job { return jobView(job, role) }
}

// awaitRepository gives an environment that was created a moment ago, with
// --detach, the time to get its repository.
func (s *Service) awaitRepository(ctx context.Context, env store.Env) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, _ = s.engine.Follow(ctx, env.Job, func(task.Job) bool { // the caller looks again
		now, err := s.loadEnv(refTo(env))
		return err == nil && now.Revision == ""
	})
}

// jobRole is what the actor may do with a job. The jobs of a deleted
// environment stay visible to whoever started them.
func (a *Actor) jobRole(tx *store.Tx, job task.Job) store.Role {
	env, _ := store.Envs.Get(tx, job.Subject)
	if env.ID == job.Scope && job.ID != "" {
		role := a.role(tx, env.Name)
		// Someone with no access must not find its name in their own audit entry.
		if role != "" {
			a.about(refTo(env))
			a.rely(reliance{env: refTo(env), role: store.Read})
		}
		if role.Includes(store.Write) {
			a.rely(reliance{env: refTo(env), role: store.Write})
		}
		return role
	}
	if a.needAdmin(tx) == nil {
		return store.Admin
	}
	if a.visit == nil && job.Author == a.user.Name && job.Created.After(a.user.Created) {
		return store.Read
	}
	return ""
}

// job returns a job that the actor may see or, to steer it, cancel and retry.
func (a *Actor) job(id string, steer bool) (job task.Job, role store.Role, err error) {
	if job, err = a.engine.Get(id); err != nil && !errors.Is(err, task.ErrNotFound) {
		return job, role, err
	}
	err = a.store.View(func(tx *store.Tx) error {
		if role = a.jobRole(tx, job); job.ID == "" || role == "" {
			return fmt.Errorf("there is no job %q; list yours with: ssh dodo job list", text.Shorten(id, 30))
		}
		if !steer || job.Scope == InfraName {
			return nil
		}
		if env, _ := store.Envs.Get(tx, job.Subject); env.ID != job.Scope {
			return fmt.Errorf("job %s belongs to an environment that has been deleted, so there is nothing left to do", job.ID)
		}
		// Creating and deleting hold the whole environment, and are its admins' business.
		need := store.Write
		if slices.ContainsFunc(job.Claims, func(c task.Claim) bool { return c.Key == envClaim(store.Env{ID: job.Scope}) && !c.Shared }) {
			need = store.Admin
		}
		_, err := a.envIn(tx, job.Subject, need)
		return err
	})
	return job, role, err
}

// Job returns one job.
func (a *Actor) Job(id string) (Job, error) {
	job, role, err := a.job(id, false)
	return jobView(job, role), err
}

// FollowJob calls show with a job at each change, and returns its final state.
func (a *Actor) FollowJob(ctx context.Context, id string, show func(Job)) (Job, error) {
	job, role, err := a.job(id, false)
	if err == nil {
		job, err = a.engine.Follow(ctx, job.ID, func(job task.Job) bool {
			show(jobView(job, role))
			return true
		})
	}
	return jobView(job, role), err
}

// Jobs lists the latest jobs of one environment, or of all that the actor may see.
func (a *Actor) Jobs(envName string, limit int) ([]Job, error) {
	roles := map[string]store.Role{}
	err := a.store.View(func(tx *store.Tx) error {
		names := []string{envName}
		if envName == "" && a.user.Admin {
			roles[""], names = store.Admin, nil
		} else if envName == "" {
			names = a.visibleEnvs(tx)
		}
		for _, name := range names {
			env, err := a.envIn(tx, name, store.Read)
			if err != nil {
				return err
			}
			roles[env.ID] = a.role(tx, name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	list := []Job{}
	for scope, role := range roles {
		jobs, err := a.engine.List(scope, limit)
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			list = append(list, jobView(job, role))
		}
	}
	slices.SortStableFunc(list, func(a, b Job) int { return b.Created.Compare(a.Created) })
	return list[:min(len(list), limit)], nil
}

// JobLogs returns what has happened in a job.
func (a *Actor) JobLogs(id string) ([]task.LogLine, error) {
	job, role, err := a.job(id, false)
	if err != nil {
		return nil, err
	}
	lines, err := a.engine.Logs(job.ID)
	for i := range lines {
		lines[i].Text = censor(role)(lines[i].Text)
	}
	return append([]task.LogLine{}, lines...), err
}

// CancelJob stops a job, and returns it once it has ended.
func (a *Actor) CancelJob(ctx context.Context, id string) (Job, error) {
	job, _, err := a.job(id, true)
	if err != nil {
		return Job{}, err
	}
	err = a.update(func(*store.Tx) error {
		if a.engine.Cancel(job.ID, a.user.Name) != nil {
			return fmt.Errorf("job %s has already ended; see how with: ssh dodo job status %[1]s", job.ID)
		}
		return nil
	})
	if err != nil {
		return Job{}, err
	}
	return a.FollowJob(ctx, id, func(Job) {})
}
