package moves

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"dodo/deploy/kube"
	"dodo/provision/clusters"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/guard"
)

// move is one step's view of a move.
type move struct {
	*Service
	moveArgs
	// run is nil before there is a job.
	run      *task.Run
	env      store.Env
	ns       kube.Namespace
	from, to *clusters.Cluster
	// pause says how long that was, once it is over.
	pause string
}

func (s *Service) newMove(run *task.Run, env store.Env, args moveArgs) *move {
	return &move{
		Service: s, moveArgs: args, run: run, env: env, ns: clusters.EnvNamespace(env),
		from: s.Clusters.Get(args.From), to: s.Clusters.Get(args.To),
	}
}

func (s *Service) handle(kind task.Kind[moveArgs], step func(*move, context.Context) error) {
	kind.Handle(s.Engine, func(ctx context.Context, run *task.Run, args moveArgs) error {
		env, err := target.LoadEnv(s.Store, args.EnvRef)
		if err != nil {
			return err
		}
		m := s.newMove(run, env, args)
		if env.Move.Job != run.JobID || m.from == nil || m.to == nil {
			return errs.Conflict.Errorf("this move has been given up since").Hint("run its command again")
		}
		// A crash may have lost the news that a step is done, even of those before the switch.
		if (m.hasSwitched() || env.Move.Paused) && kind != switchStep {
			return nil
		}
		return step(m, ctx)
	})
}

func (m *move) hasSwitched() bool { return m.env.Cluster == m.To }

// edit changes the record of the move, and returns once that is on the disk.
func (m *move) edit(edit func(*store.Move)) (err error) {
	m.env, err = m.editMove(m.env, edit)
	return err
}

func (s *Service) editMove(env store.Env, edit func(*store.Move)) (store.Env, error) {
	err := s.Store.Update(func(tx *store.Tx) error {
		store.Envs.Edit(tx, env.Name, func(now *store.Env) {
			edit(&now.Move)
			env = *now
		})
		s.Rights.RecheckAfter(tx) // which ends file transfers at the pause
		return nil
	})
	return env, err
}

// inBoth does work that needs both clusters. It has the step wait while either cannot be used.
func (m *move) inBoth(ctx context.Context, work func(context.Context) error) error {
	if m.Alone {
		return m.Clusters.RunStep(ctx, m.run, m.To, func(ctx context.Context, _ *clusters.Cluster) error {
			return work(ctx)
		})
	}
	nothing := func(context.Context, *clusters.Cluster) error { return nil }
	for _, name := range []string{m.From, m.To} {
		if err := m.Clusters.RunStep(ctx, m.run, name, nothing); err != nil {
			return err
		}
	}
	return clusters.StepResult(m.from.Kube.Do(ctx, func(ctx context.Context) error { return m.to.Kube.Do(ctx, work) }))
}

// releases returns the apps that have one to move. Of any other, only the data moves.
func (s *Service) releases(env store.Env) (list []release.Subject, err error) {
	at := target.OfEnv(env)
	records, err := target.ReadApps(s.Store, at)
	for _, record := range records {
		if record.Applied.Hash != "" && record.DataAllows(store.DataRun) {
			list = append(list, release.Subject{Ref: target.RefToApp(at, record.Name), Target: at, Record: record})
		}
	}
	return list, err
}

// width is how many apps are worked on at once.
const width = 8

// each does work for some items side by side, and gives up at the first error.
func each[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(width)
	for _, item := range items {
		all.Go(func() (err error) {
			defer guard.Catch(&err)
			return work(ctx, item)
		})
	}
	return all.Wait()
}

// waiting shows what a step waits for, and remembers that for when the time is up.
type waiting struct {
	run  *task.Run
	last atomic.Pointer[string]
}

func (w *waiting) about(subject string) kube.Progress {
	return func(note string, stuck bool) {
		note = subject + ": " + note
		w.last.Store(&note)
		w.run.Await(note, stuck)
	}
}

// within bounds work. If it runs out, the error says what was waited for.
func (w *waiting) within(
	ctx context.Context, limit time.Duration, late string, work func(context.Context) error,
) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := work(bounded)
	if last := w.last.Load(); err != nil && ctx.Err() == nil && bounded.Err() != nil {
		return errs.JobFailed.Errorf("%s: %s", late, *cmp.Or(last, new("it was still at work")))
	}
	return err
}
