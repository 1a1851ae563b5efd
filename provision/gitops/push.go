package gitops

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// maxAuditedRefs is as many of a push's refs as the audit log names.
const maxAuditedRefs = 5

// pusher takes one push from its check to its job. It holds the workspace in between, so that no command can slip in.
type pusher struct {
	service *Service
	ctx     context.Context
	actor   *authz.Actor
	at      target.Target
	follow  func(jobs.Job, io.Writer)

	ws     *change.Workspace
	change change.Change
}

// Say shows a line to whoever pushes.
func Say(push *repo.Push, format string, args ...any) {
	_, _ = fmt.Fprintln(push.Remote, text.Plain(fmt.Sprintf(format, args...))) // the client may have left
}

// SayDetached tells of a job that the push does not wait for.
func SayDetached(push *repo.Push, job jobs.Job) {
	Say(push, "job %s: %s\nFollow it with: ssh dodo job status %[1]s --follow", job.ID, job.Title)
}

// DescribePush words a push for the audit log.
func DescribePush(actor *authz.Actor, repository string, push *repo.Push) {
	actor.Describe("git push", repository)
	for _, ref := range push.Refs[:min(len(push.Refs), maxAuditedRefs)] {
		actor.DescribeMore(repo.Short(ref.New) + ":" + strings.TrimPrefix(ref.Name, "refs/heads/"))
	}
}

// Check is called when git has the pushed objects, and has moved no ref yet.
func (p *pusher) Check(push *repo.Push) error {
	DescribePush(p.actor, p.at.Repository(), push)
	err := p.check(push)
	if err != nil {
		p.unlock()
		p.actor.Refused(err)
		Say(push, "error: %v\nNothing was changed.", strings.ReplaceAll(err.Error(), "\n", "\nerror: "))
	}
	return err
}

func (p *pusher) check(push *repo.Push) error {
	if err := checkRefs(push); err != nil {
		return err
	}
	if push.IsShallow() {
		return repo.ErrShallow
	}
	at, err := p.actor.Target(p.actor.Repository(p.at.Repository()), store.Write)
	if err != nil {
		return err
	}
	if main, ok := push.Main(); ok {
		return p.checkMain(push, main, p.resolve(push, main))
	}
	return p.service.Changes.DiskOf(at).CheckRoom(push.Size(), 0)
}

// resolve gets the charts that a push needs, before the repository is locked. Its errors are for checkMain to find.
func (p *pusher) resolve(push *repo.Push, main repo.RefUpdate) *source.Session {
	changes, charts := p.service.Changes, new(source.Session)
	changes.Prefetch(p.actor, p.actor.Repository(p.at.Repository()), charts, func(now target.Snapshot) {
		if checkMove(now, nil, push, main) != nil {
			return
		}
		tree, err := push.Tree(main.New, now.Head)
		if err == nil {
			changes.Planner.Prefetch(p.ctx, now.Target, now.Head, tree, charts)
		}
	})
	return charts
}

func (p *pusher) checkMain(push *repo.Push, main repo.RefUpdate, charts *source.Session) (err error) {
	changes := p.service.Changes
	p.ws, err = changes.LockFor(p.ctx, p.actor, p.actor.Repository(p.at.Repository()), store.Write, charts)
	if err != nil {
		return err
	}
	if err := p.service.Jobs.CheckBacklog(p.actor); err != nil {
		return err
	}
	if err := checkMove(p.ws.Snapshot, p.ws.Held, push, main); err != nil {
		return err
	}
	if p.ws.Held != nil {
		p.ws.Head, err = push.At(p.ws.Target.Revision())
		if err != nil {
			return err
		}
	}
	tree, err := push.Tree(main.New, p.ws.Head)
	if err != nil {
		return err
	}
	planned, err := changes.Check(p.ctx, p.ws, tree, nil, push.Size())
	if err != nil {
		return err
	}
	for _, note := range planned.Notes() {
		Say(push, "note: %s", note)
	}
	p.change = change.Change{Plan: planned, Commit: main.New}
	return p.ws.KeepCharts()
}

// Received is called when git has moved the refs.
func (p *pusher) Received(push *repo.Push) {
	if _, moved := push.Main(); !moved || p.ws == nil {
		p.release()
		if err := p.actor.Record(); err != nil {
			Say(push, "error: %v", err)
		}
		sayStored(push)
		return
	}
	job, err := p.accept()
	if err != nil {
		Say(push, "error: main has moved, but its job could not start: %v\nStart it with: ssh dodo env sync %s",
			err, p.at.Repository())
		return
	}
	if p.change.Tree.Unsaved() {
		Say(push, "dodo has generated the app's secrets, in a commit after yours; get it with: git pull")
	}
	if push.Detach {
		SayDetached(push, job)
		return
	}
	p.follow(job, push.Remote)
}

// sayStored tells whoever has pushed a branch, perhaps master, that nothing comes of it.
func sayStored(push *repo.Push) {
	for _, ref := range push.Refs {
		if branch, ok := strings.CutPrefix(ref.Name, "refs/heads/"); ok && ref.New != "" {
			Say(push, "Stored and not applied: only main is. To apply it: git push origin %s:main", branch)
			return
		}
	}
}

// accept starts the job of a push that has moved main, and unlocks the workspace.
func (p *pusher) accept() (job jobs.Job, err error) {
	defer p.unlock()
	changes := p.service.Changes
	p.change.Commit, err = changes.CommitGenerated(p.ws, p.change.Tree, p.actor.Name())
	if err != nil {
		changes.AdoptLater(p.at, err)
		return job, err
	}
	return changes.Accept(p.actor, p.change)
}

// release unlocks the workspace. If git was cut off after it had moved main, the commit still gets its job.
func (p *pusher) release() {
	if p.ws == nil {
		return
	}
	if head, _ := p.ws.Repo.Head(); head != p.change.Commit {
		p.unlock()
		return
	}
	if _, err := p.accept(); err != nil {
		slog.Error("a push has no job yet", "env", p.at.Repository(), "error", err)
	}
}

func (p *pusher) unlock() {
	if p.ws != nil {
		p.ws.Unlock()
		p.ws = nil
	}
}
