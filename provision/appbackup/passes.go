package appbackup

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dodo/deploy/kube"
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

func (p *passes) copy(ctx context.Context, isDumped bool) error {
	if len(p.claims) == 0 {
		return nil
	}
	if p.Record.Applied.Stopped || !p.objects.HasWorkloads() {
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
	if isDumped {
		return p.startAndPass(ctx)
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
	if err := p.awaitCronJobs(ctx); err != nil {
		return err
	}
	p.paused = time.Now()
	limit := p.to.Target.MaxPause
	within := func(cause string, work func(context.Context) error) error {
		ctx, cancel := context.WithDeadlineCause(ctx, p.paused.Add(limit), errs.Unavailable.
			Errorf("%s: %s was paused for the limit of %s, and runs again", cause, p.Ref.App, text.Duration(limit)).
			Hint("give the app a backup hook, or raise --max-pause of the target"))
		defer cancel()
		return work(ctx)
	}
	if err := within("its pods are slow to stop", p.pause); err != nil {
		return err
	}
	return within(p.to.Name+" is too slow", work)
}

// awaitCronJobs lets the app serve meanwhile, as a pause would wait for them too.
func (p *passes) awaitCronJobs(ctx context.Context) error {
	ctx, cancel := release.WithReadyTimeout(ctx, p.run)
	defer cancel()
	return p.cluster.Kube.AwaitPods(ctx, p.Namespace(), p.Ref.App, func(pods []*kube.Summary) (bool, error) {
		i := slices.IndexFunc(pods, func(s *kube.Summary) bool { return s.Pod.OfJob && !s.Finished })
		if i >= 0 {
			p.run.Await("waiting for its job's pod "+pods[i].Name+" to end", false)
		}
		return i < 0, nil
	})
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
