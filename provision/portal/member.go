package portal

import (
	"dodo/apps/builtin/auth"
	"dodo/provision/appops"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/store"
)

// member is whom one request is from. Each of the types that embed it implements a part of pages.Operations.
type member struct {
	backend *Backend
	actor   *authz.Actor
	env     store.Env
	// who is the member as they were when the request began.
	who auth.Identity
}

func (m member) target() target.Name { return target.EnvNamed(m.env.Name) }

func (m member) app(name string) appops.Request { return appops.Request{Target: m.target(), App: name} }

// audited runs an operation under the name of the command that does the same.
func (m member) audited(command, subject string, run func() error) error {
	m.actor.Describe(command, m.env.Name, subject)
	err := run()
	if err != nil {
		m.actor.Refused(err)
	}
	return err
}

// auditedJob is audited for one that starts a job, and returns its ID.
func (m member) auditedJob(command, subject string, run func() (jobs.Job, error)) (string, error) {
	var job jobs.Job
	err := m.audited(command, subject, func() (err error) {
		job, err = run()
		return err
	})
	return job.ID, err
}

func errorOf(_ any, err error) error { return err }
