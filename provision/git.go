package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"golang.org/x/sys/unix"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// GitClient is the far end of a git connection.
type GitClient = repo.Client

// repository reads the path that git sends, such as home, /home or home.git, and readies that repository for git.
func (a *Actor) repository(ctx context.Context, path string, need store.Role, warnings io.Writer) (store.Env, error) {
	name := strings.TrimSuffix(strings.Trim(path, "/"), ".git")
	a.infra = name == InfraName && a.user.Admin
	env, err := a.envWithRepo(name, need)
	if err != nil {
		return env, err
	}
	r := a.repos.Get(env.Name)
	if _, err := repairRepository(ctx, r, env); err != nil {
		return env, err
	}
	err = checkMain(r, env)
	// git goes on, as it may be what ends the hold. But nobody should take this main for what runs.
	if errors.As(err, new(heldMainError)) {
		_, _ = fmt.Fprintf(warnings, "warning: %v\n", err) // the client may have left
		return env, nil
	}
	return env, transferError(env, err)
}

// transferError tells an environment that was deleted from a repository that is damaged.
func transferError(env store.Env, err error) error {
	if errors.Is(err, repo.ErrRemoved) || errors.Is(err, repo.ErrDamaged) && env.State == store.EnvDeleting {
		return errEnvGone
	}
	return err
}

func (a *Actor) envWithRepo(name string, need store.Role) (store.Env, error) {
	env, err := a.env(name, need)
	if err == nil && env.Revision == "" {
		err = notYet(env, "repository")
	}
	return env, err
}

// Fetch serves a clone or fetch.
func (a *Actor) Fetch(ctx context.Context, path string, client GitClient) error {
	env, err := a.repository(ctx, path, store.Read, client.Stderr)
	if err != nil {
		return err
	}
	return transferError(env, a.repos.Get(env.Name).UploadPack(ctx, client))
}

// Push serves a push. One to main is checked, and becomes a job, with which
// follow is called unless the client has asked not to wait.
func (a *Actor) Push(ctx context.Context, path string, client GitClient, follow func(job Job, remote io.Writer)) error {
	env, err := a.repository(ctx, path, store.Write, client.Stderr)
	if err != nil {
		return err
	}
	// git leaves the cause out of some of its errors.
	if disk := new(unix.Statfs_t); unix.Statfs(a.store.Dir(), disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < 1<<20 {
		_, _ = fmt.Fprintf(client.Stderr, "warning: next to %v; %s\n", unix.ENOSPC, store.FullAdvice) // the client may have left
	}
	a.background.Go(a.renderer.Warm)
	r := a.repos.Get(env.Name)
	p := &pusher{Actor: a, ctx: ctx, env: env, follow: follow}
	defer func() {
		p.release()
		// The client's next push may need the room that this one gives back.
		if r.HasGarbage() {
			packRepository(ctx, r, env)
		}
		a.tidy(env)
	}()
	return transferError(env, r.ReceivePack(ctx, client, p))
}

// pusher takes one push from its check to its job. It holds the workspace in
// between, so that no command can slip in.
type pusher struct {
	*Actor
	ctx    context.Context
	env    store.Env
	follow func(Job, io.Writer)
	ws     *workspace
	change change
}

func say(push *repo.Push, format string, args ...any) {
	_, _ = fmt.Fprintln(push.Remote, text.Plain(fmt.Sprintf(format, args...))) // the client may have left
}

func (p *pusher) Check(push *repo.Push) error {
	p.caller.Action = "git push " + p.env.Name
	for _, ref := range push.Refs[:min(len(push.Refs), 5)] {
		p.caller.Action += fmt.Sprintf(" %s:%s", repo.Short(ref.New), strings.TrimPrefix(ref.Name, "refs/heads/"))
	}
	err := p.check(push)
	if err != nil {
		if p.ws != nil {
			p.ws.unlock()
		}
		p.ws = nil
		p.Refused(err)
		say(push, "error: %v\nNothing was changed.", strings.ReplaceAll(err.Error(), "\n", "\nerror: "))
	}
	return err
}

func (p *pusher) check(push *repo.Push) (err error) {
	if err := checkRefs(push); err != nil {
		return err
	}
	if push.IsShallow() {
		return repo.ErrShallow
	}
	main, ok := push.Main()
	if !ok {
		env, err := p.Actor.env(p.env.Name, store.Write)
		if err != nil {
			return err
		}
		return p.diskOf(env).checkRoom(push.Size(), 0)
	}
	if p.ws, err = p.lockEnv(p.ctx, p.env.Name, store.Write); err != nil {
		return err
	}
	if err := p.checkBacklog(); err != nil {
		return err
	}
	if err := checkMove(p.ws, push, main); err != nil {
		return err
	}
	if p.ws.held != nil {
		if p.ws.head, err = push.At(p.ws.site.env.Revision); err != nil {
			return err
		}
	}
	tree, err := push.Tree(main.New, p.ws.head)
	if err != nil {
		return err
	}
	p.ws.staged = new(stagedCharts)
	if p.change, err = p.checkChange(p.ctx, p.ws, tree, push.Size()); err != nil {
		return err
	}
	p.change.commit = main.New
	return p.ws.staged.keep(p.store)
}

// checkMove lets main move only forward. One that is held must get back the commit that dodo last applied.
func checkMove(ws *workspace, push *repo.Push, main repo.RefUpdate) error {
	env := ws.site.env
	if main.New == "" {
		return errors.New("main cannot be deleted; to remove the environment: ssh dodo env delete " + env.Name)
	}
	if main.Old != ws.head.Commit {
		return errors.New("main has moved since your push began; run git pull --rebase, then push again")
	}
	isCommit, err := push.IsCommit(main.New)
	if err != nil {
		return err
	}
	if !isCommit {
		return errors.New("main must be a commit; push that of a tag with: git push origin 'TAG^{commit}:main'")
	}
	for _, earlier := range []string{main.Old, env.Revision} {
		switch continues, err := push.Continues(main.New, earlier); {
		case err != nil:
			return err
		case !continues && ws.held != nil:
			return ws.held
		case !continues:
			return fmt.Errorf("main takes no force push; run git pull --rebase, or go back with: ssh dodo env rollback %s REV",
				env.Name)
		}
	}
	return nil
}

func checkRefs(push *repo.Push) error {
	if push.OtherOption {
		return errors.New("unknown push option; the only one is -o detach")
	}
	mains := 0
	for _, ref := range push.Refs {
		if strings.EqualFold(ref.Name, repo.Main) {
			mains++
		}
		ordinary := strings.HasPrefix(ref.Name, "refs/heads/") || strings.HasPrefix(ref.Name, "refs/tags/") || strings.HasPrefix(ref.Name, "refs/notes/")
		if !ordinary || mains > 1 || ref.Name != repo.Main && strings.EqualFold(ref.Name, repo.Main) {
			return fmt.Errorf("the ref %q is not accepted; push main, other branches, tags or notes. "+
				"In place of --mirror, use: git push --all && git push --tags", text.Shorten(ref.Name, 80))
		}
	}
	return nil
}

func (p *pusher) Received(push *repo.Push) {
	if _, moved := push.Main(); !moved || p.ws == nil {
		p.release()
		if err := p.auditOnly(); err != nil {
			say(push, "error: %v", err)
		}
		sayStored(push)
		return
	}
	job, err := p.accepted()
	if err == nil && p.change.tree.Unsaved() {
		say(push, "dodo has generated the app's secrets, in a commit after yours; get it with: git pull")
	}
	switch {
	case err != nil:
		say(push, "error: main has moved, but its job could not start: %v\nStart it with: ssh dodo env sync %s", err, p.env.Name)
	case push.Detach:
		say(push, "job %s: %s\nFollow it with: ssh dodo job status %[1]s --follow", job.ID, job.Title)
	default:
		p.follow(job, push.Remote)
	}
}

// sayStored tells whoever has pushed a branch, perhaps master, that nothing comes of it.
func sayStored(push *repo.Push) {
	for _, ref := range push.Refs {
		if branch, ok := strings.CutPrefix(ref.Name, "refs/heads/"); ok && ref.New != "" {
			say(push, "Stored and not applied: only main is. To apply it: git push origin %s:main", branch)
			return
		}
	}
}

func (p *pusher) accepted() (Job, error) {
	ws := p.ws
	p.ws = nil
	defer ws.unlock()
	if err := p.commitGenerated(ws, &p.change, p.user.Name); err != nil {
		p.adoptLater(p.env, err)
		return Job{}, err
	}
	return p.acceptAs(p.change)
}

// release unlocks the workspace. If git was cut off after it had moved main,
// the commit still gets its job.
func (p *pusher) release() {
	if p.ws == nil {
		return
	}
	if head, _ := p.ws.repo.Head(); head != p.change.commit {
		p.ws.unlock()
		p.ws = nil
	} else if _, err := p.accepted(); err != nil {
		slog.Error("a push has no job yet", "env", p.env.Name, "error", err)
	}
}
