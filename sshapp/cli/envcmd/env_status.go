package envcmd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/appstatus"
	"dodo/provision/domains"
	"dodo/provision/envs"
	"dodo/provision/jobs"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
	"dodo/store/repo"
	"dodo/store/util/text"
)

func envStatus(c *command.Call) *cobra.Command {
	var follow bool
	cmd := command.New(command.Verb{
		Use:     "status NAME",
		About:   "Show an environment with its apps and jobs",
		Example: "env status home\nenv status home --follow",
		Run: func(args []string) error {
			if follow {
				return followEnv(c, args[0])
			}
			status, err := c.Services.Envs.Status(c.Ctx, c.Actor, args[0])
			if err != nil {
				return err
			}
			c.Result(status, func() { printEnv(c.Console, status) })
			return nil
		},
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "then show every change to its jobs and pods")
	return cmd
}

func followEnv(c *command.Call, name string) error {
	c.WatchForInterrupt()
	stream := &envStream{console: c.Console, jobs: map[string]*view.Progress{}}
	err := c.Services.Envs.Follow(c.Ctx, c.Actor, name, stream)
	if errors.Is(err, term.ErrInterrupted) {
		return nil
	}
	return err
}

func connectionsOf(env envs.Status) string {
	var parts []string
	for _, c := range env.Connections {
		part := c.Domain + " is " + c.Way.Phrase(c.Provider)
		switch {
		case c.Way == domains.NotConnected:
			part += fmt.Sprintf(": add %s at its DNS host, or see the other ways with `ssh dodo dns check %s`",
				strings.Join(c.Records, " and "), env.Name)
		case c.Problem != "":
			part += ", but " + c.Problem
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func hostsOf(env envs.Status) string {
	if len(env.Hosts) == 0 {
		return ""
	}
	first := fmt.Sprintf("%s is %s", env.Hosts[0].Name, env.Hosts[0].State)
	if len(env.Hosts) > 1 {
		first += fmt.Sprintf(", and %d more are not ready", len(env.Hosts)-1)
	}
	return first + "; see: ssh dodo dns check " + env.Name
}

func printEnv(console *term.Console, env envs.Status) {
	repair := ""
	if env.RepairPaused {
		repair = "paused"
	}
	rawSockets := ""
	if env.RawSockets {
		rawSockets = "allowed"
	}
	secondFactor := ""
	if env.NeedsSecondFactor {
		secondFactor = "required"
	}
	q := env.Quota
	console.Fields(
		"Name", env.Name,
		"State", string(env.State),
		"Repair", repair,
		"Domain", strings.Join(env.Domains, ", "),
		"DNS", connectionsOf(env),
		"Host names", hostsOf(env),
		"Certificates", strings.Join(env.CertificateWarnings, "; "),
		"Portal", strings.TrimSuffix(env.Portal+"; "+env.PortalProblem, "; "),
		"Second factor", secondFactor,
		"Owner", env.Owner,
		"Cluster", cmp.Or(env.Cluster, "none yet"),
		"Move", moveOf(env.Move),
		"Namespace", env.Namespace,
		"Range", env.Range,
		"Quota", fmt.Sprintf("%s CPU, %s memory, %s storage, %s pods", q.CPU, q.Memory, q.Storage, q.Pods),
		"Disk", text.Size(int(env.Repository.Bytes))+" of "+q.Disk,
		"Images", text.Size(int(env.Repository.ImageBytes))+" of "+q.Images,
		"Builds", fmt.Sprintf("%s memory, %s disk, %s each", q.BuildMemory, q.BuildDisk, q.BuildTime),
		"Repository", env.Repository.Problem,
		"Sources", strings.Join(env.Sources, ", "),
		"Raw sockets", rawSockets,
		"Operators", strings.Join(env.Allowed.Groups, ", "),
		"API server", map[bool]string{true: "its pods may read"}[env.Allowed.ReadAPI],
		"Revision", repo.Short(env.Revision),
	)
	console.Printf("")
	view.AppColumns(env.Name).Print(console, env.Apps)
	for _, job := range env.Jobs {
		console.Printf("\n%s", strings.Join(view.Tree{}.Job(job), "\n"))
		if job.Error != "" {
			console.Printf("%s", job.Error)
		}
	}
}

// envStream prints what happens in an environment. In JSON, each line is the
// environment, a job or a pod, and its type says which.
type envStream struct {
	console *term.Console
	// jobs are those that have not ended, by id.
	jobs map[string]*view.Progress
}

func (e *envStream) Status(status envs.Status) {
	type line struct {
		Type string `json:"type"`
		envs.Status
	}
	e.console.Result(line{"env", status}, func() {
		printEnv(e.console, status)
		e.console.Printf("")
	})
}

func (e *envStream) Job(job jobs.Job) {
	type line struct {
		Type string `json:"type"`
		jobs.Job
	}
	e.console.Result(line{"job", job}, func() {
		if e.jobs[job.ID] == nil {
			e.jobs[job.ID] = view.NewProgress(e.console.Out, fmt.Sprintf("job %s: ", job.ID), view.EveryChange())
		}
		e.jobs[job.ID].Show(job)
		if job.State.Ended() {
			delete(e.jobs, job.ID)
		}
	})
}

func (e *envStream) Pod(pod appstatus.Pod) {
	type line struct {
		Type string `json:"type"`
		appstatus.Pod
	}
	state := pod.State
	if pod.Ready {
		state += ", ready"
	} else if pod.Problem != "" {
		state += ", " + pod.Problem
	}
	e.console.Resultf(line{"pod", pod}, "pod %s: %s", pod.Name, state)
}
