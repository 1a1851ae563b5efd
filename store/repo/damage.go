package repo

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// ErrDamaged means that a repository lacks something that it once had, or cannot be read.
var ErrDamaged = errors.New("the repository is damaged")

// DamageError is ErrDamaged with its cause.
type DamageError struct{ Cause string }

func (e DamageError) Error() string {
	return fmt.Sprintf("%v (%s); %s", ErrDamaged, e.Cause, e.ShellHint())
}

func (DamageError) Unwrap() error   { return ErrDamaged }
func (DamageError) Code() errs.Code { return errs.Damaged }

func (DamageError) ShellHint() string {
	return "a server admin can see how to repair it with: ssh dodo doctor"
}

func (r *Repo) checkFolder() error {
	if r.isMissing(".") {
		return DamageError{"its folder is missing"}
	}
	return nil
}

// Check returns the damage that git finds in the repository.
func (r *Repo) Check(ctx context.Context) error {
	if !r.isMissing("shallow") {
		return DamageError{"it is a shallow copy, which lacks the older commits"}
	}
	return r.fsck(ctx)
}

func (r *Repo) fsck(ctx context.Context) error {
	fsck := func() error { return r.verify(ctx, "fsck", "--no-dangling", "--no-progress") }
	if err := fsck(); !errors.Is(err, ErrDamaged) {
		return err
	}
	// Objects that Pack moves meanwhile can look lost, so the verdict is taken with the Lock held.
	unlock, err := r.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return fsck()
}

// verifyObjects reads every object that some revisions lead to.
func (r *Repo) verifyObjects(ctx context.Context, revisions ...string) error {
	return r.verify(ctx, append([]string{"rev-list", "--objects", "--verify-objects", "--quiet"}, revisions...)...)
}

// verify runs a git command that fails if it finds damage.
func (r *Repo) verify(ctx context.Context, args ...string) error {
	if err := r.checkFolder(); err != nil {
		return err
	}
	var output text.Head
	cmd := r.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	err := cmd.Run()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return DamageError{text.FirstLine(strings.TrimSpace(string(output)))}
	}
	return err
}
