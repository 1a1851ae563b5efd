package offsite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dodo/provision/appbackup"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/provision/snapshots"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// maxTries is for an app whose backup gives way to a change.
	maxTries = 3
	// busyPatience outlasts a usual update, and does not wait out one that is stuck.
	busyPatience = 15 * time.Minute
)

// backUp gives each app a job of its own, one at a time, so that a change waits for no other app's backup. The server
// comes last, so that its backup knows those of the apps.
func (s *Service) backUp(ctx context.Context, run *task.Run, w work) error {
	st, err := s.begin(run, w)
	if err != nil {
		return err
	}
	if !st.isWhole() {
		return st.backUpEnv(ctx, st.envs[0])
	}
	// A target that is down then fails once, and not for every app.
	err = st.write(ctx, store.Env{}, func(*snapshots.Repository) error { return nil })
	var failures []error
	if err == nil {
		for _, env := range st.envs {
			failures = append(failures, st.backUpEnv(ctx, env))
		}
		err = st.backUpServer(ctx)
	}
	if task.Interrupted(ctx) {
		return context.Cause(ctx)
	}
	recorded := s.Store.Update(func(tx *store.Tx) error {
		snapshots.EditState(tx, st.to, snapshots.Server, func(state *snapshots.State) {
			maps.DeleteFunc(state.Backups.Problems, func(env, _ string) bool { return !store.Envs.Has(tx, env) })
			state.Backups.Note("", problemOf(err))
			state.Backups.End(w.Since)
		})
		return nil
	})
	run.Note("")
	return errors.Join(err, errors.Join(failures...), recorded)
}

func (st *step) backUpEnv(ctx context.Context, env store.Env) error {
	records, err := target.ReadApps(st.Store, target.OfEnv(env))
	if err != nil || ctx.Err() != nil {
		return err
	}
	records = slices.DeleteFunc(records, func(record store.App) bool {
		return !isBackedUp(env, record) || st.App != "" && st.App != record.Name
	})
	problems := map[string]string{}
	if len(records) > 0 {
		problems[""] = problemOf(st.backUpApps(ctx, env, records, problems))
	}
	if task.Interrupted(ctx) {
		return context.Cause(ctx)
	}
	err = st.Store.Update(func(tx *store.Tx) error {
		if _, err := target.OfEnv(env).Reload(tx); err != nil {
			clear(problems) // it is being deleted
		} else {
			st.recordEnv(tx, env, problems)
		}
		return nil
	})
	maps.DeleteFunc(problems, func(_, problem string) bool { return problem == "" })
	if len(problems) > 0 {
		return errs.JobFailed.Errorf("%s: %s", env.Name, summarize(problems))
	}
	return err
}

// backUpApps notes each app's problem, and returns that of the repository.
func (st *step) backUpApps(ctx context.Context, env store.Env, records []store.App, problems map[string]string) error {
	if err := st.write(ctx, env, func(*snapshots.Repository) error { return nil }); err != nil {
		return err
	}
	for _, record := range records {
		st.run.Note("backing up " + store.Key(env.Name, record.Name))
		line, err := st.backUpApp(ctx, env, record.Name)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if problems[record.Name] = problemOf(err); err != nil {
			line = err.Error()
		}
		for line := range strings.Lines(store.Key(env.Name, record.Name) + ": " + line) {
			st.run.Print(strings.TrimSuffix(line, "\n"))
		}
	}
	st.run.Note("deleting the old backups of " + env.Name)
	defer st.run.Note("")
	return st.write(ctx, env, func(r *snapshots.Repository) error { return expire(ctx, r) })
}

// expire leaves its work to the next backup, if a restore is under way.
func expire(ctx context.Context, r *snapshots.Repository) error {
	if err := r.Expire(ctx, false); !errors.Is(err, snapshots.ErrBeingRead) {
		return err
	}
	return nil
}

func (st *step) recordEnv(tx *store.Tx, env store.Env, problems map[string]string) {
	summary := ""
	snapshots.EditState(tx, st.to, env.ID, func(state *snapshots.State) {
		if st.App == "" {
			state.Backups.Problems = nil
		}
		for part, problem := range problems {
			state.Backups.Note(part, problem)
		}
		if st.App == "" {
			state.Backups.End(st.Since)
		}
		summary = summarize(state.Backups.Problems)
	})
	if st.to.Scope == snapshots.Server {
		snapshots.EditState(tx, st.to, snapshots.Server, func(state *snapshots.State) {
			state.Backups.Note(env.Name, summary)
		})
	}
}

// summarize puts some problems on one line, each after the name of what has it.
func summarize(problems map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		parts = append(parts, strings.TrimPrefix(name+": "+problems[name], ": "))
	}
	return text.Shorten(strings.Join(parts, ". "), 900)
}

// backUpApp returns how it has gone, in a line.
func (st *step) backUpApp(ctx context.Context, env store.Env, app string) (string, error) {
	var job task.Job
	for try := 1; ; try++ {
		var made snapshots.Backup
		var record store.App
		err := st.Store.View(func(tx *store.Tx) error {
			made, _ = snapshots.Pick(snapshots.List(tx, env, st.to), app, snapshots.Latest)
			record, _ = store.Apps.Get(tx, store.Key(env.Name, app))
			return nil
		})
		switch {
		case err != nil:
			return "", err
		case made.Time.After(st.Since) && len(job.Tasks) > 0 && job.Tasks[0].Note != "":
			return describeBackup(made) + ", " + job.Tasks[0].Note, nil
		case made.Time.After(st.Since):
			return describeBackup(made), nil
		case !isBackedUp(env, record):
			return "it has been removed", nil
		case job.State == task.Failed || try > maxTries:
			return "", fmt.Errorf("job %s: %s", job.ID, job.Error)
		}
		job, err = st.runJob(ctx, env, app)
		if err != nil {
			return "", err
		}
	}
}

func describeBackup(b snapshots.Backup) string {
	return fmt.Sprintf("backup %s of %s, of which %s is new", b.ID, text.Bytes(b.Size), text.Bytes(b.Added))
}

// runJob backs one app up. It does not wait for a cluster that is away, as the other environments' turn would not come.
func (st *step) runJob(ctx context.Context, env store.Env, app string) (task.Job, error) {
	at, cluster := target.OfEnv(env), st.Clusters.Get(env.Cluster)
	if cluster == nil || !cluster.IsUsable() {
		return task.Job{}, errs.Unavailable.Errorf("cluster %s cannot be used now", env.Cluster)
	}
	var id string
	err := st.Store.Update(func(tx *store.Tx) error {
		if _, err := at.Reload(tx); err != nil {
			return err
		}
		tasks := appbackup.SnapshotTasks(at, app, st.to, st.Since, st.App == "")
		id = st.Jobs.Submit(tx, st.run.Author, jobs.Request{Target: at, Tasks: tasks}).ID
		return nil
	})
	if err != nil {
		return task.Job{}, err
	}
	job, err := st.follow(ctx, id, store.Key(env.Name, app), cluster)
	// A job that waits for its cluster stays, as it may have paused the app and is the one to start it again.
	if err != nil && !task.Interrupted(ctx) && cluster.Kube.Unreachable() == nil {
		_ = st.Engine.Cancel(id, st.run.Author) // it may just have ended
	}
	return job, err
}

func (st *step) follow(ctx context.Context, id, app string, cluster *clusters.Cluster) (task.Job, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	busy := time.AfterFunc(busyPatience, func() {
		giveUp(errs.Conflict.Errorf("it has been busy with another job for %s", text.Duration(busyPatience)))
	})
	defer busy.Stop()
	return st.Engine.Follow(ctx, id, func(job task.Job) bool {
		if job.State != task.Queued {
			busy.Stop()
		}
		if err := cluster.Kube.Unreachable(); err != nil {
			giveUp(err)
		}
		if note := cmp.Or(job.Tasks[0].Note, job.Note); note != "" && !job.State.Ended() {
			st.run.Note(app + ": " + note)
		}
		return true
	})
}

func (st *step) backUpServer(ctx context.Context) error {
	st.run.Note("backing up the server")
	return st.write(ctx, store.Env{}, func(r *snapshots.Repository) error {
		made, lacks, err := st.Archives.Snapshot(ctx, r, st.Since)
		if err != nil {
			return err
		}
		st.run.Print("the server: " + describeBackup(made))
		if err := expire(ctx, r); err != nil || lacks == "" {
			return err
		}
		return errs.Damaged.Errorf("the server's backup lacks %s", lacks).
			Hint("see how to repair it with: ssh dodo doctor")
	})
}
