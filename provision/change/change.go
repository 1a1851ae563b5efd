// Package change is the one way from a command or a push to a job: lock the repository, have the new files planned,
// commit them, and start the job in the transaction that records the commit.
package change

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/yamldoc"
)

// Service makes changes to repositories.
type Service struct {
	Store      *store.Store
	Repos      *repo.Repos
	Jobs       *jobs.Service
	Planner    *plan.Planner
	Sources    *source.Service
	Domains    *domains.Service
	Background *background.Group

	// adopting names the repositories whose head waits for room on the disk to get its job.
	adopting sync.Map
	// removing is held while a repository is removed, and shared by those that need all to stay.
	removing sync.RWMutex
}

// Options are what every command that changes a repository takes.
type Options struct {
	Timeout time.Duration
	// DryRun, if it is set, is shown the change, which is then not made.
	DryRun func(DryRun)
	// Note, if it is set, is told what the user may not expect of the change.
	Note func(string)
}

// Notef passes a remark to Note.
func (o Options) Notef(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

// DryRun is a change that has been checked and not made.
type DryRun struct {
	Message string `json:"message"`
	// Files are the changed paths, and Apps the new text of the apps' files.
	Files []string          `json:"files"`
	Apps  map[string]string `json:"apps"`
	// Objects are what each changed app would put in the cluster.
	Objects map[string][]string `json:"objects"`
	// Services are what becomes of those of each compose file, and Costs what each app takes of the quota.
	Services map[string][]plan.Service `json:"services"`
	Costs    map[string]plan.Cost      `json:"costs"`
}

// Command is a change that a user asks for.
type Command struct {
	Target target.Name
	Options
	// Resolve, if it is set, gets charts from their sources before the repository is locked, so that a slow source
	// holds up no other change.
	Resolve func(source.Finder)
	// Edit changes the files, under the lock.
	Edit func(*Draft) error
}

// Apply edits a target's files, checks the result as a push would be checked, commits it, and starts its job.
func (s *Service) Apply(ctx context.Context, actor *authz.Actor, cmd Command) (jobs.Job, error) {
	charts := new(source.Session)
	if cmd.Resolve != nil {
		s.Prefetch(actor, cmd.Target, charts, func(now target.Snapshot) {
			cmd.Resolve(s.Sources.Finder(now.Target, now.Head, charts))
		})
	}
	ws, err := s.LockFor(ctx, actor, cmd.Target, store.Write, charts)
	if err != nil {
		return jobs.Job{}, err
	}
	defer ws.Unlock()
	if ws.Held != nil {
		return jobs.Job{}, ws.Held
	}
	if cmd.DryRun == nil {
		if err := s.Jobs.CheckBacklog(actor); err != nil {
			return jobs.Job{}, err
		}
	}
	return s.applyIn(ctx, ws, actor.Name(), cmd, func(c Change) (jobs.Job, error) { return s.Accept(actor, c) })
}

// ApplyFor is Apply for an edit that dodo makes in the name of an author whose rights have been checked, as when it
// records the image that their push has built.
func (s *Service) ApplyFor(
	ctx context.Context, at target.Env, author string, edit func(*Draft) error,
) (jobs.Job, error) {
	ws, err := s.Open(ctx, at)
	if err != nil {
		return jobs.Job{}, err
	}
	defer ws.Unlock()
	ws.role, ws.charts = store.Write, new(source.Session)
	cmd := Command{Target: target.EnvNamed(at.Repository()), Edit: edit}
	return s.applyIn(ctx, ws, author, cmd, func(c Change) (job jobs.Job, err error) {
		err = s.Store.Update(func(tx *store.Tx) error {
			job, err = s.accept(tx, author, c)
			return err
		})
		return job, err
	})
}

func (s *Service) applyIn(
	ctx context.Context, ws *Workspace, author string, cmd Command, accept func(Change) (jobs.Job, error),
) (jobs.Job, error) {
	draft := ws.Draft(cmd.Options)
	ws.isDryRun = cmd.DryRun != nil
	if err := cmd.Edit(draft); err != nil {
		return jobs.Job{}, yamldoc.WithoutPlaces(err)
	}
	planned, err := s.Check(ctx, ws, draft.Tree, draft.Intent, 0)
	if err != nil {
		return jobs.Job{}, yamldoc.WithoutPlaces(err)
	}
	for _, note := range planned.Notes() {
		cmd.Notef("%s", note)
	}
	if cmd.DryRun != nil {
		cmd.DryRun(draft.dryRun(planned))
		return jobs.Job{}, nil
	}

	defer s.PackLater(ws.Target)
	commit, err := s.commit(ws, draft, author)
	if err != nil {
		return jobs.Job{}, err
	}
	title := draft.Message
	if cmd.Target != target.AllInfra {
		title += " in " + cmd.Target.Text
	}
	return accept(Change{Plan: planned, Commit: commit, Title: title, Timeout: cmd.Timeout, Extra: draft.Extra})
}

// commit puts a checked draft on main, if it differs, and returns the commit that main is then at.
func (s *Service) commit(ws *Workspace, draft *Draft, user string) (string, error) {
	if err := ws.KeepCharts(); err != nil {
		return "", err
	}
	if len(draft.Tree.Changed(ws.Head)) == 0 {
		return draft.Tree.Commit, nil
	}
	if pending, ok := plan.PendingOf(draft.Intent); ok {
		if err := ws.Target.SetPending(s.Store, pending); err != nil {
			return "", err
		}
	}
	return ws.Repo.Commit(draft.Tree, s.Author(user), draft.Message)
}

// Author is how git names a user.
func (s *Service) Author(user string) repo.Author {
	// A member is NAME@ENV.
	if strings.Contains(user, "@") {
		return repo.Author{Name: user, Email: user + "." + s.Domains.Base}
	}
	return repo.Author{Name: user, Email: user + "@" + s.Domains.Base}
}
