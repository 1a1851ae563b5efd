package gitops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sys/unix"

	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
)

// open reads the path that git sends, such as home, /home or home.git, and readies that repository for git.
func (s *Service) open(
	ctx context.Context, actor *authz.Actor, path string, need store.Role, warnings io.Writer,
) (target.Target, error) {
	at, err := findRepository(actor, actor.Repository(strings.TrimSuffix(strings.Trim(path, "/"), ".git")), need)
	if err != nil {
		return nil, err
	}
	if _, err := s.Changes.Repair(ctx, at); err != nil {
		return nil, err
	}
	err = s.Changes.CheckMain(at)
	// git goes on, as it may be what ends the hold. But nobody should take this main for what runs.
	if errors.As(err, new(change.HeldError)) {
		_, _ = fmt.Fprintf(warnings, "warning: %v\n", err) // the client may have left
		return at, nil
	}
	return at, transferError(at, err)
}

// transferError tells an environment that was deleted from a repository that is damaged.
func transferError(at target.Target, err error) error {
	if errors.Is(err, repo.ErrRemoved) || errors.Is(err, repo.ErrDamaged) && !at.HasRepository() {
		return target.ErrEnvGone
	}
	return err
}

// Fetch serves a clone or fetch.
func (s *Service) Fetch(ctx context.Context, actor *authz.Actor, path string, client repo.Client) error {
	at, err := s.open(ctx, actor, path, store.Read, client.Stderr)
	if err != nil {
		return err
	}
	return transferError(at, s.Repos.Get(at.Repository()).UploadPack(ctx, client))
}

// Push serves a push. One to main is checked, and becomes a job, with which follow is called unless the client has
// asked not to wait.
func (s *Service) Push(
	ctx context.Context, actor *authz.Actor, path string, client repo.Client, follow func(jobs.Job, io.Writer),
) error {
	at, err := s.open(ctx, actor, path, store.Write, client.Stderr)
	if err != nil {
		return err
	}
	warnOfFullDisk(s.Store.Dir(), client.Stderr)
	s.Background.Go(s.Renderer.Warm)
	r := s.Repos.Get(at.Repository())
	p := &pusher{service: s, ctx: ctx, actor: actor, at: at, follow: follow}
	defer func() {
		p.release()
		// The client's next push may need the room that this one gives back.
		if r.HasGarbage() {
			s.Changes.Pack(ctx, at)
		}
		s.Changes.PackLater(at)
	}()
	return transferError(at, r.ReceivePack(ctx, client, p))
}

// warnOfFullDisk is needed as git leaves that cause out of some of its errors.
func warnOfFullDisk(dir string, warnings io.Writer) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < 1<<20 {
		// The client may have left.
		_, _ = fmt.Fprintf(warnings, "warning: next to %v; %s\n", unix.ENOSPC, store.FullAdvice)
	}
}
