package appbackup

import (
	"context"
	"errors"
	"io"
	"syscall"
	"testing"

	"dodo/deploy/kube"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var db = target.RefToApp(target.OfEnv(home), "db")

func TestDataThatDoesNotGoWithItsReleaseIsNotBackedUp(t *testing.T) {
	st := newStaging(t).Store
	s := &Service{Store: st, Releases: &release.Steps{Store: st}}
	restored := func(app *store.App) { app.FinishRestore("1", store.Revision{Hash: "backup"}, true) }
	for reason, change := range map[string]func(*store.App){
		"its data is not in this cluster":              (*store.App).LoseData,
		"a restore has replaced only part of its data": (*store.App).BeginSwap,
		"db has restored data":                         restored,
	} {
		record := store.App{Name: "db", Applied: store.Revision{Hash: "old"}}
		change(&record)
		expect.Must(t, st.Update(func(tx *store.Tx) error {
			store.Envs.Put(tx, home.Name, home)
			store.Apps.Put(tx, db.Key(), record)
			return nil
		}))
		expect.Refused(t, s.backUp(t.Context(), nil, backupArgs{AppRef: db}), errs.Conflict, reason)
	}
}

func TestAStagedBackupStaysForARetryUntilItIsInPlace(t *testing.T) {
	s := &Service{Staging: newStaging(t)}
	for state, stays := range map[task.State]bool{task.Failed: true, task.Canceled: true, task.Done: false} {
		staged := s.Staging.stage(t)
		step := RestoreTask(db, staged)
		step.State = state
		expect.Must(t, s.Staging.Store.Update(func(tx *store.Tx) error {
			s.dropRestored(tx, task.Job{Task: *task.Sequence("Restore db", step)})
			return nil
		}))
		if s.Staging.has(staged) != stays {
			t.Errorf("after a step that is %s, the backup stays: %t", state, !stays)
		}
	}
}

func TestABackupEndsWhenItsReaderIsGone(t *testing.T) {
	expect.Refused(t, new(Service).copyOut(t.Context(), running{}, "gone"),
		errs.Canceled, "asked for the backup is gone")

	for cause, want := range map[error]error{io.ErrClosedPipe: errNoReader, syscall.ENOSPC: ErrNoRoom} {
		r, w := io.Pipe()
		_ = r.CloseWithError(cause)
		_, err := WithStallTimeout(t.Context(), w).Write([]byte("data"))
		expect.Refused(t, err, errs.CodeOf(want), want.Error())
	}

	r, w := io.Pipe()
	defer func() { _ = r.Close() }()
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errNoReader)
	_, err := WithStallTimeout(ctx, w).Write([]byte("nobody reads this"))
	expect.Refused(t, err, errs.Canceled, "asked for the backup is gone")
}

func TestALaterAttemptAtABackupRepeatsTheResultOfTheFirst(t *testing.T) {
	again := func() error { return errors.New("it has been written twice") }
	var whole, cut stream
	expect.Must(t, whole.writeOnce(func() error { return nil }))
	expect.Must(t, whole.writeOnce(again))

	cause := kube.TransientError{Err: errors.New("the pod has gone")}
	expect.Refused(t, cut.writeOnce(func() error { return cause }), errs.Unavailable, "the pod has gone")
	err := cut.writeOnce(again)
	expect.Refused(t, err, errs.Unavailable, "the backup was cut off: the pod has gone")
	if errors.As(err, new(kube.TransientError)) {
		t.Error("the step would be tried once more")
	}
}
