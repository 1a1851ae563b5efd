package envcmd

import (
	"errors"
	"io"
	"os/exec"

	"github.com/spf13/cobra"

	"dodo/provision/authz"
	"dodo/provision/builds"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// Git returns the commands that git runs over SSH.
func Git(c *command.Call) []*cobra.Command {
	// Git LFS tries its two in turn, and shows what the last one prints.
	return []*cobra.Command{gitFetch(c), gitPush(c), refuseLFS("git-lfs-transfer"), refuseLFS("git-lfs-authenticate")}
}

func gitFetch(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     authz.FetchCommand + " REPOSITORY",
		About:   "Serve git clone and git fetch",
		Example: "git-upload-pack home",
		Hidden:  true,
		Run: func(args []string) error {
			if env, app, isCode := builds.SplitPath(args[0]); isCode {
				return gitError(c.Services.Builds.Fetch(c.Ctx, c.Actor, env, app, gitClient(c.Console)))
			}
			return gitError(c.Services.Git.Fetch(c.Ctx, c.Actor, args[0], gitClient(c.Console)))
		},
	})
}

func gitPush(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:         authz.PushCommand + " REPOSITORY",
		About:       "Serve git push",
		Example:     "git-receive-pack home",
		Hidden:      true,
		BinaryInput: "a push",
		Run: func(args []string) error {
			if env, app, isCode := builds.SplitPath(args[0]); isCode {
				return gitError(c.Services.Builds.Push(c.Ctx, c.Actor, env, app, gitClient(c.Console), followDeploy(c)))
			}
			follow := func(job jobs.Job, remote io.Writer) {
				// main has moved by now, so git reports success however the job ends.
				if err := followPush(c, job, remote); err != nil {
					term.WriteLine(remote, "error: %v", err)
				}
			}
			return gitError(c.Services.Git.Push(c.Ctx, c.Actor, args[0], gitClient(c.Console), follow))
		},
	})
}

func refuseLFS(name string) *cobra.Command {
	return command.New(command.Verb{
		Use:     name + " [ARGUMENT...]",
		About:   "Refuse Git LFS",
		Example: name + " home upload",
		Hidden:  true,
		Run: func([]string) error {
			return errs.Invalid.Errorf("dodo has no Git LFS").
				Hint("put the files themselves into your new commits with: git lfs migrate export --include='*'")
		},
	})
}

// gitError tells a transfer that broke off from a refusal.
func gitError(err error) error {
	if errors.As(err, new(*exec.ExitError)) {
		return command.Outcome(errs.Failed.Errorf("git ended with an error"))
	}
	return err
}

func gitClient(console *term.Console) repo.Client {
	return repo.Client{
		Stdin:    console.Raw,
		Stdout:   console.Raw,
		Stderr:   console.Err,
		Protocol: console.Getenv("GIT_PROTOCOL"),
	}
}

// followPush shows a push's job, and then its apps, among the lines that git prints as the remote's.
func followPush(c *command.Call, job jobs.Job, remote io.Writer) error {
	job, err := c.FollowInLines(job.ID, remote, view.EachApp())
	if err != nil {
		return err
	}
	if err := command.JobError(job); err != nil {
		return err
	}
	list, _ := c.Services.AppStatus.ChangedBy(c.Ctx, c.Actor, job) // the job is done, whatever has happened since
	for _, app := range list {
		term.WriteLine(remote, "%s", view.AppSummary(app))
	}
	return nil
}

// followDeploy shows the job of a push of code, which ends with where the app is.
func followDeploy(c *command.Call) builds.Follow {
	return func(job jobs.Job, name string, remote io.Writer) error {
		job, err := c.FollowInLines(job.ID, remote, view.WhatMatters())
		if err != nil {
			return err
		}
		if err := command.JobError(job); err != nil || name == "" {
			return err
		}
		app, err := c.Services.AppStatus.Get(c.Ctx, c.Actor, target.EnvNamed(job.Env), name)
		if err == nil { // the job is done, whatever has happened since
			view.PrintAppSummaries(c.Redirected(remote, remote), job.Env, app)
		}
		return nil
	}
}
