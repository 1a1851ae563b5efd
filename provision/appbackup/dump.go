package appbackup

import (
	"context"
	"errors"
	"io"
	"time"

	"dodo/apps/backupfile"
	"dodo/deploy/volume"
	"dodo/deploy/workload"
	"dodo/provision/redact"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Apps are backed up in turn, so a dump that hangs or has no end would keep all others from their backups.
const (
	dumpSilence = 10 * time.Minute
	dumpTimeout = 6 * time.Hour
	// A dump may have dumpFactor times the size of the app's volumes, and dumpAllowance more.
	dumpFactor, dumpAllowance = 10, 10 << 30
)

// dumpWriter counts a dump, and ends one that is too large.
type dumpWriter struct {
	to             io.Writer
	written, limit int64
	silence        *time.Timer
	fail           context.CancelCauseFunc
}

func (w *dumpWriter) Write(p []byte) (int, error) {
	if w.written += int64(len(p)); w.written > w.limit {
		err := errs.Limit.Errorf("its dump is larger than the limit of %s", text.Bytes(w.limit)).
			Hint("that follows from the size of its volumes, so make them larger")
		w.fail(err)
		return 0, err
	}
	w.silence.Stop() // the target has limits of its own
	defer w.silence.Reset(dumpSilence)
	return w.to.Write(p)
}

func dumpLimit(volumes []backupfile.Volume) int64 {
	limit := int64(dumpAllowance)
	for _, v := range volumes {
		limit += dumpFactor * volume.Volume(v).Bytes()
	}
	return limit
}

// dump writes what the hook of a backup prints.
func dump(ctx context.Context, r running, of backupfile.Backup, hide redact.Redactor, to io.Writer) error {
	const what = "the command that dumps its data"
	ctx, cancel := context.WithTimeoutCause(ctx, dumpTimeout,
		errs.Limit.Errorf("%s has run for the limit of %s", what, text.Duration(dumpTimeout)))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	out := &dumpWriter{to: to, limit: dumpLimit(of.Volumes), fail: fail, silence: time.AfterFunc(dumpSilence, func() {
		fail(errs.JobFailed.Errorf("%s has printed nothing for %s", what, text.Duration(dumpSilence)).
			Hint("look for a lock that it waits for"))
	})}
	defer out.silence.Stop()
	var complaint text.Head
	command := hookCommand(of.Hook.Dump, &complaint)
	command.Stdout = out
	in := workload.Target{Process: of.Hook.Service}
	code, err := r.cluster.Workloads.Exec(ctx, r.Namespace(), r.Ref.App, in, command)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil && code == 0 && out.written == 0:
		return errs.JobFailed.Errorf("%s has printed nothing", what).Hint("have it write the dump to standard output")
	}
	return errors.Join(err, hookError("dumps its data", code, complaint, hide))
}
