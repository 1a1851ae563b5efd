package jobs

import (
	"time"

	"dodo/provision/redact"
	"dodo/provision/task"
	"dodo/store"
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
	// Output is what its programs have printed since it was last shown to a follower.
	Output []string `json:"output,omitempty"`
	// Welcome is the owner's one-time link. Only the caller who creates an environment is given it.
	Welcome string `json:"welcome,omitempty"`
}

// View shows a job to someone who has a role in its environment.
func View(job task.Job, role store.Role) Job {
	return Job{
		ID: job.ID, Env: job.Subject, User: job.Author, Revision: job.Ref, Created: job.Created,
		Task: taskView(&job.Task, role),
	}
}

func taskView(t *task.Task, role store.Role) Task {
	view := Task{
		Title: t.Title, State: t.State, Error: redact.ForRole(role, t.Error), Note: redact.ForRole(role, t.Note),
		Started: t.Started, Ended: t.Ended, Tasks: []Task{},
	}
	for _, child := range t.Tasks {
		view.Tasks = append(view.Tasks, taskView(child, role))
	}
	return view
}
