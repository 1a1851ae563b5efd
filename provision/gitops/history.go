package gitops

import (
	"cmp"
	"context"
	"time"

	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
)

// Commit is one step of a repository's history.
type Commit struct {
	Revision string    `json:"revision"`
	Time     time.Time `json:"time"`
	// User is who dodo knows to have made or pushed it; Author is what git says.
	User    string `json:"user"`
	Author  string `json:"author"`
	Message string `json:"message"`
	// Job and State are empty for a commit that was pushed below a later one.
	Job   string `json:"job"`
	State string `json:"state"`
}

// History lists the latest commits of a repository, newest first.
func (s *Service) History(actor *authz.Actor, name target.Name, limit int) (list []Commit, err error) {
	at, err := findRepository(actor, name, store.Read)
	if err != nil {
		return nil, err
	}
	pusher := ""
	for entry, err := range s.Repos.Get(at.Repository()).Log(at.Revision()) {
		if err != nil || len(list) == limit {
			return list, err
		}
		outcome, _, err := store.Outcomes.Read(s.Store, store.Key(at.Repository(), entry.Commit))
		if err != nil {
			return nil, err
		}
		if job, err := s.Jobs.Engine.Get(outcome.Job); err == nil {
			outcome.State = string(job.State)
		}
		pusher = cmp.Or(outcome.User, pusher)
		list = append(list, Commit{
			Revision: entry.Commit, Time: entry.Time, User: pusher, Author: entry.Author, Message: entry.Subject,
			Job: outcome.Job, State: outcome.State,
		})
	}
	return list, nil
}

// Rollback brings back the files of an earlier commit, as a new commit.
func (s *Service) Rollback(
	ctx context.Context, actor *authz.Actor, name target.Name, revision string, opts change.Options,
) (jobs.Job, error) {
	edit := func(draft *change.Draft) error {
		earlier, err := draft.TreeAt(revision)
		if err != nil {
			return err
		}
		draft.Tree.Restore(earlier)
		draft.Message, draft.Intent = "Roll back to "+repo.Short(earlier.Commit), plan.RollBack{}
		return s.Data.KeepPasswords(ctx, draft.Snapshot, draft.Tree)
	}
	return s.Changes.Apply(ctx, actor, change.Command{Target: name, Options: opts, Edit: edit})
}
