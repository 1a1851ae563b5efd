package moves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/relocate"
	"dodo/deploy/volume"
	"dodo/deploy/volume/rsync"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// Live passes go on until one is quick, or no quicker than the one before, as the last will then take as long.
	quickPass     = time.Second
	maxLivePasses = 6
	// clockSkew is how far a node's clock may be behind dodo's.
	clockSkew = 10 * time.Minute
	// spareRoom is left free on each disk that takes a copy.
	spareRoom    = 64 << 20
	moverTimeout = 10 * time.Minute
)

// copier has the pods at both ends of a move, through which its volumes are copied.
type copier struct {
	*move
	holdings []relocate.Holding
	// everything has all of the environment's releases, as a shared volume goes where its users may.
	everything *manifest.Manifest
	sent       atomic.Int64

	mu    sync.Mutex
	pairs map[string]*rsync.Pair // by claim
}

func (m *move) copyInJob(ctx context.Context) error {
	return m.inBoth(ctx, func(ctx context.Context) error {
		c, err := m.startCopier(ctx)
		if err != nil {
			return err
		}
		if err := c.checkRoom(ctx); err != nil {
			return err
		}
		if err := c.pass(ctx, "copying", true); err != nil {
			return err
		}
		m.run.Note(text.Count(len(c.pairs), "volume") + ", " + text.Bytes(c.sent.Load()) + " sent")
		return nil
	})
}

// startCopier leaves out the sending end of volumes that only one pod can mount. Those are copied in the pause.
func (m *move) startCopier(ctx context.Context) (_ *copier, err error) {
	if err := m.prepare(ctx); err != nil {
		return nil, err
	}
	c := &copier{move: m, everything: manifest.New(m.ns, nil), pairs: map[string]*rsync.Pair{}}
	if m.Back {
		return c, nil
	}
	if c.holdings, err = m.from.Moves.Holdings(ctx, m.ns); err != nil {
		return nil, err
	}
	together, err := c.readReleases(ctx)
	if err != nil {
		return nil, err
	}
	m.run.Await("starting the pods that copy", false)
	// Apps that share volumes must find them all on one node, so one of them goes first.
	rest, anchor := slices.Clone(c.holdings), ""
	if i := slices.IndexFunc(rest, func(h relocate.Holding) bool { return together[h.App] }); i >= 0 {
		if err := c.startEnds(ctx, rest[i], ""); err != nil {
			return nil, err
		}
		anchor, rest = rest[i].App, slices.Delete(rest, i, i+1)
	}
	return c, each(ctx, rest, func(ctx context.Context, h relocate.Holding) error {
		if together[h.App] {
			return c.startEnds(ctx, h, anchor)
		}
		return c.startEnds(ctx, h, "")
	})
}

// readReleases returns the apps that are, or mount, a shared volume.
func (c *copier) readReleases(ctx context.Context) (together map[string]bool, err error) {
	apps, err := c.releases(c.env)
	if err != nil {
		return nil, err
	}
	together = map[string]bool{}
	for _, app := range apps {
		deployed, err := c.to.Helm.Deployed(ctx, c.ns, app.Record.Name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", app.Record.Name, err)
		}
		c.everything.Objects = append(c.everything.Objects, deployed.Objects...)
		for _, shared := range app.Record.Applied.Mounts {
			together[shared], together[app.Record.Name] = true, true
		}
	}
	return together, nil
}

func (c *copier) startEnds(ctx context.Context, h relocate.Holding, near string) error {
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return c.startEnd(ctx, c.to, h, near) })
	if !h.Exclusive {
		both.Go(func() error { return c.startEnd(ctx, c.from, h, "") })
	}
	return both.Wait()
}

func (c *copier) startEnd(ctx context.Context, in *clusters.Cluster, h relocate.Holding, near string) error {
	var mover *volume.Mover
	w, what := waiting{run: c.run}, fmt.Sprintf("the pod that copies %s on %s", h.App, in.Name)
	err := w.within(ctx, moverTimeout, "it has not started", func(ctx context.Context) (err error) {
		req := volume.MoverRequest{Release: c.everything, App: h.App, Claims: h.Claims, RsyncImage: c.Image, Near: near}
		mover, err = in.Volumes.StartMover(ctx, req, w.about(what))
		return err
	})
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, claim := range h.Claims {
		if c.pairs[claim] == nil {
			c.pairs[claim] = &rsync.Pair{Since: c.env.Move.Since.Add(-clockSkew), Sent: &c.sent}
		}
		if in == c.to {
			c.pairs[claim].To = mover.Shell(claim)
		} else {
			c.pairs[claim].From = mover.Shell(claim)
		}
	}
	return nil
}

// eachPair works on the apps side by side, and on one app's volumes in turn, as they share a pod's memory.
func (c *copier) eachPair(ctx context.Context, work func(context.Context, *rsync.Pair) error) error {
	return each(ctx, c.holdings, func(ctx context.Context, h relocate.Holding) error {
		for _, claim := range h.Claims {
			if c.pairs[claim].From == nil {
				continue
			}
			err := work(ctx, c.pairs[claim])
			if errors.Is(err, rsync.ErrCutOff) {
				err = kube.TransientError{Err: errors.New(text.Line(err.Error()))}
			}
			if err != nil {
				return fmt.Errorf("volume %s: %w", claim, err)
			}
		}
		return nil
	})
}

// checkRoom asks the disks themselves, as a storage class need not know how much it can hold.
func (c *copier) checkRoom(ctx context.Context) error {
	c.run.Await("measuring the volumes", false)
	need, free := map[string]int64{}, map[string]int64{}
	err := c.eachPair(ctx, func(ctx context.Context, pair *rsync.Pair) error {
		here, hereErr := rsync.Measure(ctx, pair.From)
		there, thereErr := rsync.Measure(ctx, pair.To)
		c.mu.Lock()
		defer c.mu.Unlock()
		need[there.Disk], free[there.Disk] = need[there.Disk]+here.Used-there.Used, there.Free
		return cmp.Or(hereErr, thereErr)
	})
	for disk := range need {
		if err == nil && need[disk] > 0 && need[disk]+spareRoom > free[disk] {
			return errs.Limit.Errorf("the volumes need %s on a disk of %s that has %s free, so nothing was copied",
				text.Bytes(need[disk]+spareRoom), c.To, text.Bytes(free[disk])).
				Hint("free some room there, or give the move up with: %s", EndCommand(c.env))
		}
	}
	return err
}

// pass brings all copies up to date. With isLive, the apps write meanwhile.
func (c *copier) pass(ctx context.Context, doing string, isLive bool) error {
	if c.env.Move.HasLeft() && !c.env.Move.Overwritten && len(c.pairs) > 0 {
		if err := c.edit(func(record *store.Move) { record.Overwritten = true }); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	defer showing.Wait()
	defer cancel()
	c.run.Await(doing, false)
	showing.Go(func() {
		for began := time.Now(); background.Sleep(ctx, background.Patience(began, time.Minute)); {
			c.run.Note(doing + ": " + text.Bytes(c.sent.Load()) + " sent")
		}
	})
	return c.eachPair(ctx, func(ctx context.Context, pair *rsync.Pair) error { return pair.Pass(ctx, isLive) })
}

// catchUp copies while the apps run, until little is left for the pause.
func (c *copier) catchUp(ctx context.Context) error {
	before := time.Duration(math.MaxInt64)
	for count := 1; count <= maxLivePasses && len(c.pairs) > 0; count++ {
		began := time.Now()
		if err := c.pass(ctx, "copying what has changed", true); err != nil {
			return err
		}
		took := time.Since(began)
		if took < quickPass || took > before/4*3 {
			break
		}
		before = took
	}
	return nil
}

// copyRest is for apps that are paused.
func (c *copier) copyRest(ctx context.Context) error {
	exclusive := slices.DeleteFunc(slices.Clone(c.holdings), func(h relocate.Holding) bool { return !h.Exclusive })
	err := each(ctx, exclusive, func(ctx context.Context, h relocate.Holding) error {
		return c.startEnd(ctx, c.from, h, "")
	})
	if err != nil {
		return err
	}
	// A claim may have got its volume only now, as a cron job's does at its first run.
	now, err := c.from.Moves.Holdings(ctx, c.ns)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(now, c.holdings) {
		return kube.TransientError{Err: errors.New("an app has got a new volume during the copy")}
	}
	return c.pass(ctx, "paused, copying the rest", false)
}
