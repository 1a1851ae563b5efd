package sshapp

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store/repo"
	"dodo/store/util/text"
)

func (s *session) envStatus() *cobra.Command {
	var follow bool
	cmd := verb("status NAME", "Show an environment with its apps and jobs", "env status home\nenv status home --follow", func(args []string) error {
		if !follow {
			status, err := s.actor.EnvStatus(s.ctx, args[0])
			return s.result(status, err, func() { s.showEnv(status) })
		}
		s.watchForInterrupt()
		err := s.actor.FollowEnv(s.ctx, args[0], &envStream{s: s, jobs: map[string]func(provision.Job){}})
		if errors.Is(err, errInterrupted) {
			return nil
		}
		return err
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "then show every change to its jobs and pods")
	return cmd
}

func delegationOf(env provision.EnvStatus) string {
	var parts []string
	if len(env.Undelegated) == 0 && len(env.Reserved) < len(env.Domains) {
		parts = append(parts, "done")
	}
	if len(env.Reserved) > 0 {
		parts = append(parts, fmt.Sprintf("not needed for %s (a reserved name)", strings.Join(env.Reserved, ", ")))
	}
	if len(env.Undelegated) > 0 {
		domains := strings.Join(env.Undelegated, ", ")
		parts = append(parts, fmt.Sprintf("outstanding for %s; see: ssh dodo dns check %s", domains, env.Name))
	}
	return strings.Join(parts, "; ")
}

func (s *session) showEnv(env provision.EnvStatus) {
	repair := ""
	if env.RepairPaused {
		repair = "paused"
	}
	s.fields("Name", env.Name, "State", string(env.State), "Repair", repair,
		"Domain", strings.Join(env.Domains, ", "), "Delegation", delegationOf(env),
		"Portal", strings.TrimSuffix(env.Portal+"; "+env.PortalProblem, "; "), "Owner", env.Owner,
		"Cluster", cmp.Or(env.Cluster, "none yet"), "Namespace", env.Namespace, "Range", env.Range,
		"Quota", fmt.Sprintf("%s CPU, %s memory, %s storage, %s pods", env.Quota.CPU, env.Quota.Memory, env.Quota.Storage, env.Quota.Pods),
		"Disk", text.Size(int(env.Repository.Bytes))+" of "+env.Quota.Disk, "Repository", env.Repository.Problem,
		"Sources", strings.Join(env.Sources, ", "), "Revision", repo.Short(env.Revision))
	s.printf("")
	appColumns(env.Name).show(s, env.Apps)
	for _, job := range env.Jobs {
		if s.printf("\n%s", strings.Join(treeStyle{}.lines(job), "\n")); job.Error != "" {
			s.printf("%s", job.Error)
		}
	}
}

// envStream prints what happens in an environment. In JSON, each line is the
// environment, a job or a pod, and its type says which.
type envStream struct {
	s    *session
	jobs map[string]func(provision.Job)
}

func (e *envStream) Status(status provision.EnvStatus) {
	_ = e.s.result(struct {
		Type string `json:"type"`
		provision.EnvStatus
	}{"env", status}, nil, func() {
		e.s.showEnv(status)
		e.s.printf("")
	})
}

func (e *envStream) Job(job provision.Job) {
	_ = e.s.result(struct {
		Type string `json:"type"`
		provision.Job
	}{"job", job}, nil, func() {
		if e.jobs[job.ID] == nil {
			progress := newPlainProgress(e.s.out)
			progress.prefix = fmt.Sprintf("job %s: ", job.ID)
			e.jobs[job.ID] = progress.show
		}
		if e.jobs[job.ID](job); job.State.Ended() {
			delete(e.jobs, job.ID)
		}
	})
}

func (e *envStream) Pod(pod provision.Pod) {
	_ = e.s.result(struct {
		Type string `json:"type"`
		provision.Pod
	}{"pod", pod}, nil, func() {
		line := fmt.Sprintf("pod %s: %s", pod.Name, pod.State)
		if pod.Ready {
			line += ", ready"
		} else if pod.Problem != "" {
			line += ", " + pod.Problem
		}
		e.s.printf("%s", line)
	})
}
