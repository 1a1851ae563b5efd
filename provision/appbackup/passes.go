package appbackup

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"dodo/deploy/manifest"
	"dodo/deploy/volume"
	"dodo/provision/release"
	"dodo/provision/snapshots"
	"dodo/store/restic"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// A live pass that takes longPass leaves much that has changed meanwhile, so another follows, up to maxLivePasses.
	longPass      = 30 * time.Second
	maxLivePasses = 3
)

// passes copy an app's volumes: while it runs, and then, with the app paused, what has changed since.
type passes struct {
	*capture
	release *manifest.Manifest
	claims  []string
	// emptied are folders that a dump stands for.
	emptied []string

	mover *volume.Mover
	// drafts are those of the latest pass, one for each of the mover's groups.
	drafts []restic.Snapshot
}

func (p *passes) copy(ctx context.Context, needsPause bool) error {
	if len(p.claims) == 0 {
		return nil
	}
	if !needsPause {
		return p.startAndPass(ctx)
	}
	// Only one pod at a time can mount such a claim, so all is copied in the pause.
	isExclusive, err := p.cluster.Volumes.HasExclusive(ctx, p.Namespace(), p.Ref.App)
	if err != nil {
		return err
	}
	if isExclusive {
		return p.whilePaused(ctx, p.startAndPass)
	}
	if err := p.start(ctx); err != nil {
		return err
	}
	for range maxLivePasses {
		began := time.Now()
		if err := p.pass(ctx, "copying while it runs", true); err != nil && !restic.IsIncomplete(err) {
			return err
		}
		if time.Since(began) < longPass {
			break
		}
	}
	return p.whilePaused(ctx, func(ctx context.Context) error { return p.pass(ctx, "copying what has changed", false) })
}

func (p *passes) start(ctx context.Context) (err error) {
	ctx, cancel := release.WithReadyTimeout(ctx, p.run)
	defer cancel()
	p.mover, err = p.startMover(ctx, p.release, p.claims)
	return err
}

func (p *passes) startAndPass(ctx context.Context) error {
	if err := p.start(ctx); err != nil {
		return err
	}
	return p.pass(ctx, "copying its volumes", false)
}

// whilePaused gives up on work that would keep the app down for too long, as with a target that is slow.
func (p *passes) whilePaused(ctx context.Context, work func(context.Context) error) error {
	p.paused = time.Now()
	stopping, cancel := release.WithReadyTimeout(ctx, p.run)
	defer cancel()
	if err := p.pause(stopping); err != nil {
		return err
	}
	to := p.to.Target
	tooSlow := errs.Unavailable.
		Errorf("%s is too slow: %s was paused for the limit of %s, and runs again",
			p.to.Name, p.Ref.App, text.Duration(to.MaxPause)).
		Hint("give the app a backup hook, or raise --max-pause of the target")
	ctx, cancel = context.WithTimeoutCause(ctx, to.MaxPause, tooSlow)
	defer cancel()
	return work(ctx)
}

// pass takes a draft of each group. precedesAnother means that the app goes on writing.
func (p *passes) pass(ctx context.Context, doing string, precedesAnother bool) error {
	groups, progress := p.mover.Groups(), p.showProgress(doing)
	if p.drafts == nil {
		p.drafts = make([]restic.Snapshot, len(groups))
	}
	var all errgroup.Group
	for i, claims := range groups {
		var paths []string
		for _, claim := range claims {
			paths = append(paths, snapshots.VolumeFolder+claim)
		}
		before, options := p.drafts[i], p.draft.PartOptions()
		options.Parent, options.Emptied, options.Progress = before.ID, p.emptied, progress
		if earlier, ok := p.last.Holding(paths[0]); ok && before.ID == "" {
			options.Parent = earlier.ID
		}
		all.Go(func() (err error) {
			p.drafts[i], err = p.to.BackUpRemote(ctx, p.mover.Pass(claims[0], precedesAnother), paths, options)
			p.drafts[i].Added += before.Added
			return err
		})
	}
	return all.Wait()
}
