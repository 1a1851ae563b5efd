package command

import (
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"dodo/provision/appstatus"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/task"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
	"dodo/store/util/errs"
)

// JobFlags are those of every command that makes a job.
type JobFlags struct {
	Detach  bool
	Timeout time.Duration
}

// Add adds the flags to cmd, and returns it.
func (f *JobFlags) Add(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&f.Detach, "detach", false, "print the job's id and return at once")
	AddTimeout(cmd, &f.Timeout)
	return cmd
}

// AddTimeout adds only --timeout, for a command that cannot leave its job.
func AddTimeout(cmd *cobra.Command, to *time.Duration) {
	cmd.Flags().Var((*Duration)(to), "timeout", "fail the job if it takes longer, such as 90s or 10m")
}

// Options are what the flags ask of the job.
func (f *JobFlags) Options(c *Call) change.Options {
	return change.Options{Timeout: f.Timeout, Note: func(note string) { c.Notef("note: %s", note) }}
}

// Finish ends a command that has just made a job. It follows the job, and then calls done
// to print the result as text. With --detach it only prints the job's id.
func (f *JobFlags) Finish(c *Call, job jobs.Job, done func(jobs.Job)) error {
	if f.Detach {
		c.Resultf(job, "%s", job.ID)
		return nil
	}
	job, err := c.Follow(job, view.WhatMatters())
	if err != nil {
		return err
	}
	if !c.JSON {
		done(job)
	}
	return nil
}

// Follow shows a job until it ends, and returns it as it is then. A job that is not done is an error.
// filter chooses the steps that are shown where there is no terminal.
func (c *Call) Follow(job jobs.Job, filter view.StepFilter) (jobs.Job, error) {
	c.WatchForInterrupt()
	ended, err := c.showProgress(job, filter)
	if err != nil && c.Ctx.Err() != nil {
		code := errs.CodeOf(errs.Canceled.Default(err))
		return ended, code.Errorf("%w", err).
			Hint("job %s goes on, and you can follow it with: ssh dodo job status %[1]s --follow", job.ID)
	}
	if err != nil {
		return ended, err
	}
	if err := JobError(ended); err != nil {
		return ended, Outcome(err)
	}
	return ended, nil
}

// showProgress follows a job in the form that suits the console.
func (c *Call) showProgress(job jobs.Job, filter view.StepFilter) (jobs.Job, error) {
	switch {
	case c.JSON:
		return c.Services.Jobs.Follow(c.Ctx, c.Actor, job.ID, jsonChanges(c.Out, job.Welcome))
	case c.OnJob != nil:
		var once sync.Once
		return c.Services.Jobs.Follow(c.Ctx, c.Actor, job.ID, func(job jobs.Job) { once.Do(func() { c.OnJob(job) }) })
	case c.CanDraw():
		tree := view.StartLiveTree(c.Console)
		defer tree.Finish()
		return c.Services.Jobs.Follow(c.Ctx, c.Actor, job.ID, tree.Show)
	}
	return c.FollowInLines(job.ID, c.Err, filter)
}

// FollowInLines follows a job to its end, and writes the steps that pass filter to w.
func (c *Call) FollowInLines(id string, w io.Writer, filter view.StepFilter) (jobs.Job, error) {
	progress := view.NewProgress(w, "", filter)
	stop := progress.KeepReminding()
	defer stop()
	return c.Services.Jobs.Follow(c.Ctx, c.Actor, id, progress.Show)
}

// jsonChanges writes a line for each state of a job. The last has welcome, the one-time
// link that only the job's maker was given.
func jsonChanges(w io.Writer, welcome string) func(jobs.Job) {
	var last string
	return func(job jobs.Job) {
		if job.State.Ended() {
			job.Welcome = welcome
		}
		if line := term.JSONLine(job); line != last {
			last = line
			_, _ = io.WriteString(w, line)
		}
	}
}

// JobError is nil unless job has failed or was canceled.
func JobError(job jobs.Job) error {
	switch job.State {
	case task.Failed:
		cause := errs.JobFailed.Errorf("job %s failed: %s", job.ID, job.Error)
		return term.WithAdvice(cause, "\n", "Once the cause is fixed, go on with: ssh dodo job retry "+job.ID)
	case task.Canceled:
		cause := errs.Canceled.Errorf("job %s was %s", job.ID, job.Error)
		return term.WithAdvice(cause, "\n", "See how far it got with: ssh dodo job status "+job.ID)
	}
	return nil
}

// PrintChangedApps says where the apps that a job has changed now stand, and returns them.
func (c *Call) PrintChangedApps(job jobs.Job) []appstatus.App {
	list, _ := c.Services.AppStatus.ChangedBy(c.Ctx, c.Actor, job) // the job is done, whatever has happened since
	view.PrintAppSummaries(c.Console, job.Env, list...)
	return list
}
