package provisiontest

import (
	"context"

	"dodo/provision/envs"
	"dodo/provision/jobs"
	"dodo/provision/secrets"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/expect"
)

// CreateEnv creates an environment of the admin's, with the domain NAME.dodo.test, and waits until it is ready.
func (s *Server) CreateEnv(name string) store.Env {
	s.t.Helper()
	s.Done(s.Envs.Create(s.t.Context(), s.Admin, envs.Create{Name: name}))
	return s.Env(name)
}

// Env returns an environment's record.
func (s *Server) Env(name string) store.Env {
	s.t.Helper()
	env, err := s.Admin.Env(name, store.Read)
	expect.Must(s.t, err)
	return env
}

// Wait takes what a command returns, which must be a job, and returns that job once it has ended.
func (s *Server) Wait(job jobs.Job, err error) jobs.Job {
	s.t.Helper()
	expect.Must(s.t, err)
	ctx, cancel := context.WithTimeout(s.t.Context(), expect.Patience)
	defer cancel()
	job, err = s.Jobs.Follow(ctx, s.Admin, job.ID, func(jobs.Job) {})
	if err != nil {
		s.t.Fatalf("%v, while waiting for %+v", err, job)
	}
	return job
}

// Done is Wait for a job that must succeed.
func (s *Server) Done(job jobs.Job, err error) jobs.Job {
	s.t.Helper()
	job = s.Wait(job, err)
	if job.State != task.Done {
		s.t.Fatalf("the job is not done: %+v", job)
	}
	return job
}

// Main returns the files on a repository's main.
func (s *Server) Main(repository string) *repo.Tree {
	s.t.Helper()
	tree, err := target.HeadTree(s.Repos.Get(repository))
	expect.Must(s.t, err)
	return tree
}

// File returns the text of a file on a repository's main.
func (s *Server) File(repository, path string) string {
	s.t.Helper()
	data, err := s.Main(repository).Read(path)
	expect.Must(s.t, err)
	return string(data)
}

// Secret returns the value of one of an environment's secrets.
func (s *Server) Secret(env, name string) string {
	s.t.Helper()
	value, err := s.Secrets.Get(s.Admin, target.EnvNamed(env), name)
	expect.Must(s.t, err)
	return string(value)
}

// SetSecret sets one of an environment's secrets, and waits until that job is done.
func (s *Server) SetSecret(env, name, value string) {
	s.t.Helper()
	req := secrets.Request{Target: target.EnvNamed(env), Name: name}
	s.Done(s.Secrets.Set(s.t.Context(), s.Admin, req, []byte(value)))
}
